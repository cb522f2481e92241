"""Sites and bundles that earlier releases wrote. If one fails, mend the reader, never the files."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from gsmloc_core import Registry, Site, read_table, train

KEPT = sorted(path.parent for path in Path(__file__).parent.glob("kept/*/answers.txt"))


@pytest.fixture(params=KEPT, ids=lambda path: path.name)
def kept(request):
    return request.param


@pytest.fixture
def keep(monkeypatch):
    """The script that writes kept sites."""
    monkeypatch.syspath_prepend(Path(__file__).parent)
    import keep

    return keep


@pytest.fixture
def opened(keep):
    return lambda path: Site.open(path, Registry({"stranger": keep.stranger}))


def assert_same_probabilities(keep, model, kept):
    found = keep.probabilities(model, read_table(kept / "walk.csv.gz"))
    with np.load(kept / "probabilities.npz") as recorded:
        for name, expected in recorded.items():
            # Masking may fit weights again, in single precision, which differs between processors.
            tolerance = 0.02 if name == "masked" else 1e-5
            np.testing.assert_allclose(found[name], expected, atol=tolerance, err_msg=name)


@pytest.mark.parametrize("pattern", ["site", "*.whl"])
def test_it_answers_as_it_did_when_it_was_written(kept, keep, opened, pattern):
    (path,) = kept.glob(pattern)
    site, walk = opened(path), read_table(kept / "walk.csv.gz")
    answers = site.engine(tracker="none", adapter="none").track(walk).zones
    assert list(answers) == (kept / "answers.txt").read_text().splitlines()
    assert_same_probabilities(keep, site.model(), kept)
    assert np.mean(site.engine().track(walk).zones == walk.zones) > 0.6
    assert [Path(survey.file).suffix for survey in site.surveys] == [".parquet", ".jsonl"]
    assert len(site.scans()) == 240
    assert site.staleness() is None


def test_its_model_is_the_same_in_todays_format(kept, keep, opened, tmp_path):
    site = opened(shutil.copytree(kept / "site", tmp_path / "site"))
    site.save_model(site.model())
    assert_same_probabilities(keep, site.model(), kept)


def test_its_surveys_still_train(kept, opened, tmp_path):
    site = opened(shutil.copytree(kept / "site", tmp_path / "site"))
    counts = site.model().spectra.counts.tolist()
    model = train(site)
    assert model.zones == ("bedroom", "hall", "kitchen")
    assert model.spectra.counts.tolist() == counts
