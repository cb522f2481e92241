"""Public recordings, in their authors' layouts and as evaluation tasks."""

import json
import shutil

import pytest

from gsmloc_core import Site

FOREIGN = [
    (
        "ujiindoorloc_validation.csv.gz",
        "--channels WAP* --zone-column BUILDINGID --zone-column FLOOR",
        "--not-heard 100",
        "1,111 scans, 13 zones, 520 channels",
    ),
    (
        "gsm_7_floors.xlsx",
        "--channels CID* --zone-column FLOOR --device-column PHONEID",
        "--not-heard 0",
        "19,600 scans, 7 zones, 37 channels, 4 devices",
    ),
    (
        "ble_long_form.csv",
        "--zone-column localisation",
        "--channel-column gateway --level-column mean_rssi",
        "484 scans, 4 zones, 4 channels",
    ),
    ("wifi_localization.txt", "--no-header", "--zone-column 8", "2,000 scans, 4 zones, 7 channels"),
]


@pytest.mark.parametrize(("name", "options", "needed", "result"), FOREIGN)
def test_a_foreign_file_names_the_option_that_it_needs(
    gsmloc, shared, tmp_path, name, options, needed, result
):
    Site.create(tmp_path)
    words = ["import", tmp_path, shared / "foreign" / name, *options.split()]
    assert needed.split()[0] in gsmloc(*words, check=False).error
    assert result in gsmloc(*words, *needed.split()).out


@pytest.mark.parametrize(("task", "least"), [("home-day", 0.96), ("sim-walk", 0.79)])
def test_the_2015_paper_reaches_its_figures(gsmloc, shared, tmp_path, task, least):
    folder = shared / "tasks" / task
    shutil.copyfile(folder / "site.yaml", tmp_path / "site.yaml")
    gsmloc("import", tmp_path, folder / "train.csv.gz")
    gsmloc("train", tmp_path, "--preset", "tian2015")
    figures = json.loads(gsmloc("evaluate", tmp_path, folder / "test.csv.gz", "--json").out)
    assert figures["accuracy"]["tracked"] >= least
