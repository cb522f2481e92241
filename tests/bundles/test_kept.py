"""Sites and bundles that earlier releases wrote. If one fails, mend the reader, never the files."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from gsmloc_core import Site, read_table, train

KEPT = sorted(path.parent for path in Path(__file__).parent.glob("kept/*/answers.txt"))


@pytest.fixture(params=KEPT, ids=lambda path: path.name)
def kept(request):
    return request.param


@pytest.mark.parametrize("pattern", ["site", "*.whl"])
def test_it_answers_as_it_did_when_it_was_written(kept, pattern):
    (path,) = kept.glob(pattern)
    site, walk = Site.open(path), read_table(kept / "walk.csv.gz")
    answers = site.engine(tracker="none", adapter="none").track(walk).zones
    assert list(answers) == (kept / "answers.txt").read_text().splitlines()
    assert np.mean(site.engine().track(walk).zones == walk.zones) > 0.6
    assert [Path(survey.file).suffix for survey in site.surveys] == [".parquet", ".jsonl"]
    assert len(site.scans()) == 240
    assert site.staleness() is None


def test_its_surveys_still_train(kept, tmp_path):
    site = Site.open(shutil.copytree(kept / "site", tmp_path / "site"))
    model = train(site)
    assert model.zones == ("bedroom", "hall", "kitchen")
    assert model.spectra.counts.tolist() == [80, 80, 80]
