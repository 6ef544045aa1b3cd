import os
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def folder():
    given = Path(os.environ.get("GPUCLUSTER_REAL_CHARTS") or "/nonexistent")
    if not given.is_dir():
        pytest.fail("Give a folder of the real charts: make real-charts CHARTS=folder", pytrace=False)
    return given.absolute()
