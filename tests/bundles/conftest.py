import shutil
from pathlib import Path

import pytest

KEPT = Path(__file__).parent / "kept" / "format1-tian2015"


@pytest.fixture
def site(tmp_path):
    """The folder of a trained site called flat, with two surveys."""
    return shutil.copytree(KEPT / "site", tmp_path / "site")


@pytest.fixture
def walk():
    return KEPT / "walk.csv.gz"


@pytest.fixture
def pack(gsmloc, tmp_path):
    def packed(site, *options, output="out"):
        return Path(gsmloc("pack", site, "--output", tmp_path / output, *options).out.strip())

    return packed
