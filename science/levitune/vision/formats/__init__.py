"""One reader for each kind of footage. Each is a context manager that gives a ``Source``."""
