import numpy as np
import pytest

from gsmloc_core import ScanTable, write_table

DAY = 86_400
MONDAY = 1_767_571_200


@pytest.fixture
def blobs():
    """Makes levels in dBm and labels: a cloud for each zone, the same zones for any seed."""

    def make(count=120, zones=3, channels=8, noise=6.0, seed=0):
        centres = np.random.default_rng(zones).uniform(-90, -70, (zones, channels))
        labels = np.arange(count) % zones
        scatter = np.random.default_rng(seed).normal(0, noise, (count, channels))
        return centres[labels] + scatter, labels

    return make


@pytest.fixture
def survey(blobs):
    """Makes a table in which every zone is visited once a day."""

    def make(days=5, zones=("hall", "kitchen", "study"), each=6, first_day=0, **options):
        levels, labels = blobs(days * len(zones) * each, len(zones), **options)
        row = np.arange(len(labels))
        times = MONDAY + (first_day + row // (len(zones) * each)) * DAY + labels * 1000 + row
        channels = [f"gsm900:{number}" for number in range(1, levels.shape[1] + 1)]
        names = np.array(zones, dtype=object)[labels]
        return ScanTable.of(channels, levels.round(), times, "phone", names).sorted_by_time()

    return make


@pytest.fixture
def site_of(gsmloc, tmp_path):
    """Makes a site that has imported a table."""

    def make(scans, config="name: flat\n"):
        folder = tmp_path / "flat"
        folder.mkdir()
        (folder / "site.yaml").write_text(config, "utf-8")
        write_table(scans, tmp_path / "survey.csv")
        gsmloc("import", folder, tmp_path / "survey.csv")
        return folder

    return make
