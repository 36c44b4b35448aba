from contextlib import closing

import pytest
from tests.runtime.harness import Lab


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.setenv("LEVITUNE_KEYS", str(tmp_path / "keys"))
    with closing(Lab(tmp_path)) as lab:
        lab.configure_toy()
        yield lab
