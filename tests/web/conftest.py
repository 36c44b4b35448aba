import os

import pytest
from tests.web.browser import CHROMIUM, chromium


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        if os.environ.get("CI"):
            pytest.fail("the browser tests must run in CI, and chromium is not on PATH")
        pytest.skip("chromium is not on PATH")
    with chromium() as launched:
        yield launched
