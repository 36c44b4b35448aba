import sys

import pytest

from levitune.cli.main import main


@pytest.fixture
def levitune(tmp_path, monkeypatch, capsys):
    def levitune(*arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", ["levitune", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, *capsys.readouterr()

    return levitune
