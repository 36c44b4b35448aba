import pkgutil
import re
from pathlib import Path

import pytest
import typer

from levitune.bayes.progress import Result
from levitune.cli.main import build_app
from levitune.experiments.registry import KINDS
from levitune.inputs.settings_file import known_keys

DOCS = Path(__file__).resolve().parents[2] / "docs"


def page(name):
    return (DOCS / name).read_text(encoding="utf-8")


def named(text):
    return set(re.findall(r"`\[?([\w-]+)", text))


@pytest.mark.parametrize("experiment", KINDS)
def test_the_settings_page_names_every_key_under_its_section(experiment):
    kind, text = pkgutil.resolve_name(KINDS[experiment]), page("settings.md")
    keys = list(known_keys(kind.Settings))
    if kind.simulation_model:
        keys += known_keys(pkgutil.resolve_name(kind.simulation_model), ("simulation",))
    parts = re.split(r"\n#+ ", text)

    def section(name):
        return "".join(part for part in parts if f"`[{name}]`" in part.split("\n")[0])

    missing = [key for key in keys if key[-1] not in named(section(key[0]) if key[1:] else text)]
    assert len(keys) > 10
    assert not missing


def test_the_commands_page_names_every_command_with_just_its_options():
    rows = {
        match[1]: set(re.findall(r"`(--[a-z-]+)", match[2]))
        for match in re.finditer(r"^\| `(\w+)[^|]*\|[^|]*\|(.*)\|$", page("commands.md"), re.M)
    }
    options = {
        name: {o for p in command.params for o in (*p.opts, *p.secondary_opts) if o[:2] == "--"}
        for name, command in typer.main.get_command(build_app()).commands.items()
    }
    assert rows == options


def test_the_commands_page_names_every_field_of_the_result():
    fields = {key[-1] for key in known_keys(Result)} - {"median", "sd", "q05", "q95"}
    assert fields <= named(page("commands.md"))
