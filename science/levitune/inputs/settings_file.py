"""Settings files, and errors of one line that name the key."""

import difflib
import re
import tomllib
import typing
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from levitune.base.errors import InputError
from levitune.inputs.text import read_text

Model = TypeVar("Model", bound=BaseModel)
Location = Sequence[str | int]

MAX_SETTINGS_BYTES = 1_000_000
MAX_NESTING = 16

# TOML's parser takes quadratic time over a key with thousands of parts.
_DEEP_KEY = re.compile(rf"(?:^|[{{,])[ \t\[]*+(?:[\w\"' -]++\.){{{MAX_NESTING}}}", re.MULTILINE)
# A Windows path in double quotes is either invalid or, as in "C:\temp\new", silently mangled.
_CONTROL = re.compile(r"[\b\t\f\r]|^[A-Za-z]:\n|\n\w+\.\w+$")
_PATH_ADVICE = "write a path in single quotes or with forward slashes"
_SYNTAX_ADVICE = [
    (r'=\s*"[^"]*\\', _PATH_ADVICE),
    (r"[“”‘’„]", "use straight quotes"),
    (r"\xa0", "it holds a no-break space; type a plain space"),
    (r"=\s*[-+]?\d+,\d", "write numbers with a decimal point and no commas"),
    (r"=[^\"'#]*\d\s*(?![eE][-+]?\d)[^\W\d_]", "write numbers without units, 3.5 MHz as 3.5e6"),
    (r"(?:[=\[,]\s*-?\.\d|\d\.(?!\d))", "a decimal point needs a digit on both sides"),
    (r"=\s*(?:True|False|TRUE|FALSE)", "write true and false in lower case"),
    (r"=\s*[^\W\d]", "put text in quotes"),
    (r"=\s*(?:#|$)", "give a value or delete the line"),
]


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path, MAX_SETTINGS_BYTES) + "\n"  # so that an error has a line number
    too_deep = InputError(f"{path} nests deeper than the limit of {MAX_NESTING} levels")
    if _DEEP_KEY.search(text):
        raise too_deep
    try:
        data = tomllib.loads(text)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise InputError(_syntax_message(path, text, str(error))) from None
    for location, value in _leaves(data):
        if len(location) > MAX_NESTING:
            raise too_deep
        if isinstance(value, str) and _CONTROL.search(value):
            raise InputError(
                f"{path}: {_dotted(location)} = {value!r} holds a backslash escape; {_PATH_ADVICE}"
            )
    return data


def validate(model: type[Model], data: Any, source: str | Path, *, section: str = "") -> Model:
    """`section` is where `data` stands in the file, if it is not the whole of it."""
    prefix = [section] if section else []
    try:
        value = model.model_validate(data)
    except ValidationError as error:
        # A misspelt key also shows up as a missing one; the misspelling is the cause.
        first, *others = sorted(error.errors(), key=lambda e: e["type"] != "extra_forbidden")
        more = {_dotted([*prefix, *e["loc"]][:2]) for e in others}
        more -= {_dotted([*prefix, *first["loc"]][:2])}
        also = f" (also check {', '.join(sorted(more)[:5])})" if more else ""
        raise InputError(f"{source}: {_explain(model, first, prefix)}{also}") from None
    _refuse_truth_as_number(value, data, source, prefix)
    return value


def reject_unknown(keys: Iterable[str], known: Collection[str], source: str | Path) -> None:
    for key in keys:
        if key not in known:
            raise InputError(f"{source}: {_unknown([key], [(name,) for name in known])}")


def _syntax_message(path: Path, text: str, problem: str) -> str:
    place = re.search(r" \(at line (\d+), column \d+\)", problem)
    if place is None:
        return f"{path} is not valid TOML: {problem}"
    line = text.split("\n")[int(place[1]) - 1].strip()[:80]
    advice = next((f"; {tip}" for sign, tip in _SYNTAX_ADVICE if re.search(sign, line)), "")
    if "overwrite" in problem or "twice" in problem:
        advice = "; it is given twice"
    return f"{path}, line {place[1]}: `{line}` is not valid TOML{advice or ': ' + problem}"


def _leaves(data: Any, location: Location = ()) -> Iterator[tuple[Location, Any]]:
    if isinstance(data, dict | list) and data and len(location) <= MAX_NESTING:
        for key, value in data.items() if isinstance(data, dict) else enumerate(data):
            yield from _leaves(value, [*location, key])
    else:
        yield location, data


def _refuse_truth_as_number(value: Any, data: Any, source: str | Path, prefix: Location) -> None:
    for location, given in _leaves(data):
        if isinstance(given, bool):
            taken = value
            for key in location:
                listed = isinstance(key, int) and isinstance(taken, tuple | list)
                taken = taken[key] if listed else getattr(taken, str(key), None)
            if type(taken) in (int, float):
                key = _dotted([*prefix, *location])
                raise InputError(f"{source}: {key} must be a number, not {str(given).lower()}")


def _explain(model: type[BaseModel], error: ErrorDetails, prefix: Location) -> str:
    location = [*prefix, *error["loc"]]
    key, kind = _dotted(location), error["type"]
    if kind == "extra_forbidden":
        return _unknown(location, [(*prefix, *known) for known in known_keys(model)])
    if kind == "missing":
        short = isinstance(location[-1], int)
        return f"{_dotted(location[:-1])} has too few values" if short else f"{key} is missing"
    problem = error["msg"].removeprefix("Value error, ")
    if kind in ("value_error", "assertion_error"):
        return f"{key}: {problem}" if key else problem
    if kind in ("model_type", "dict_type"):
        inner = [str(known[-1]) for known in known_keys(model) if known[:-1] == error["loc"]]
        problem = f"should be a table of {', '.join(inner) or 'keys and values'}"
    elif kind in ("tuple_type", "list_type"):
        problem = "should be a list in square brackets"
    problem = re.sub(r"^(Input|String|Tuple|List) | after validation|, unable to .*", "", problem)
    return f"{key} = {error['input']!r:.60} {problem}"


def _unknown(location: Location, known: Sequence[Location]) -> str:
    """A key that is spelt rightly but is in the wrong section, or lacks its unit, is nearest."""
    name = str(location[-1]).lower().replace("-", "_")
    siblings = [key for key in known if list(key[:-1]) == list(location[:-1])]

    def likeness(key: Location) -> float:
        ratio = difflib.SequenceMatcher(None, name[:100], str(key[-1])).ratio()
        begins = 0.8 * str(key[-1]).startswith(name) + 0.15 * str(key[-1]).startswith(f"{name}_")
        return max(ratio, begins) + 0.1 * (key in siblings)

    nearest = max(known, key=likeness, default=None)
    message = f"unknown key {_dotted(location)!r:.80}"
    if nearest is not None and likeness(nearest) >= 0.7:
        return f"{message}; did you mean '{_dotted(nearest)}'?"
    return f"{message}; known here: {', '.join(str(key[-1]) for key in siblings) or 'none'}"


def known_keys(annotation: Any, above: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """The path to every key of a model, at any depth."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            location = (*above, field.alias or name)
            yield location
            if len(location) < MAX_NESTING:
                yield from known_keys(field.annotation, location)
    for argument in typing.get_args(annotation):
        yield from known_keys(argument, above)


def _dotted(location: Location) -> str:
    parts = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in location)
    return "".join(parts).removeprefix(".")
