"""The two kinds of failure that users see as one line, without a traceback."""


class InputError(ValueError):
    """Bad settings, files or arguments. Commands exit with status 2."""


class RunError(RuntimeError):
    """A run or an instrument failed. Commands exit with status 1."""
