import json

import numpy as np
import pytest

from gsmloc_core import Scan, Site, write_table
from gsmloc_core.tables.write import TableWriter

SVM_SITE = "name: flat\npreset: tian2015\n"


def test_each_window_is_tested_on_later_days_only(gsmloc, site_of, survey):
    scans = survey(days=10, noise=1)
    first_day = np.arange(len(scans)) < 18
    site = site_of(scans[~(first_day & (scans.zones == "study"))], SVM_SITE)
    one, two, eight = json.loads(gsmloc("ageing", site, "--json").out)["windows"]
    assert [w["training_scans"] for w in (one, two, eight)] == [12, 30, 138]
    assert list(eight["by_day"]) == ["2026-01-13", "2026-01-14"]
    # One day's model has never seen the study.
    assert [day["accuracy"] for day in one["by_day"].values()] == [2 / 3] * 9
    assert [day["accuracy"] for day in two["by_day"].values()] == [1] * 8
    assert Site.open(site).provenance() is None


def test_later_scans_from_a_file_and_a_plot(gsmloc, site_of, survey, tmp_path):
    pytest.importorskip("matplotlib")
    site = site_of(survey(days=2, noise=1), SVM_SITE.replace("flat", "$^^$"))
    later = survey(days=1, zones=("HALL", "Kitchen", "study"), first_day=30, noise=1)
    write_table(later, tmp_path / "later.csv")
    result = gsmloc("ageing", site, tmp_path / "later.csv", "--plot", tmp_path / "figure.png")
    assert [line.split() for line in result.out.splitlines()[-2:]] == [
        ["2026-01-06", "18", "100.0%", "-"],
        ["2026-02-04", "18", "100.0%", "100.0%"],
    ]
    assert "no window of 8 days: the surveys cover 2 days" in result.err
    assert (tmp_path / "figure.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("ending", ["png", "svg", "pdf"])
def test_a_plot_replaces_only_an_earlier_one(gsmloc, site_of, survey, tmp_path, ending):
    figure = pytest.importorskip("matplotlib.figure")
    site, path = site_of(survey(days=2, noise=1), SVM_SITE), tmp_path / f"figure.{ending}"
    figure.Figure().savefig(path)
    theirs = path.read_bytes()
    assert "name a new file" in gsmloc("ageing", site, "--plot", path, check=False).error
    assert path.read_bytes() == theirs
    path.unlink()
    for _ in range(2):
        assert "Wrote" in gsmloc("ageing", site, "--plot", path).err


def test_later_scans_may_hear_more_addresses_than_a_table_holds(gsmloc, site_of, survey, tmp_path):
    site = site_of(survey(days=2, noise=1), SVM_SITE)
    with TableWriter(tmp_path / "later.csv") as writer:
        for row, scan in enumerate(survey(days=1, first_day=30, noise=1)):
            passing = {f"ble:{row}-{each}": -80 for each in range(3_000)}
            writer.write(Scan({**scan.levels, **passing}, scan.time, zone=scan.zone).as_table())
    last = gsmloc("ageing", site, tmp_path / "later.csv").out.splitlines()[-1]
    assert last.split() == ["2026-02-04", "18", "100.0%", "100.0%"]


def test_one_day_is_not_enough(gsmloc, site_of, survey):
    assert "survey more days" in gsmloc("ageing", site_of(survey(days=1)), check=False).error


def test_it_needs_times(gsmloc, site_of, survey):
    scans = survey()
    scans.times[:] = np.nan
    assert "have no times" in gsmloc("ageing", site_of(scans), check=False).error
