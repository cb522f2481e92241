"""Retraining keeps the old model if the new one is clearly worse, and only then."""

import json
import shutil

import numpy as np
import pytest

from gsmloc_core import ScanTable, Site, SiteError, read_table, train
from gsmloc_core.training import WorseModelError, run_training
from rooms import ROOMS, START, TIAN, trained_site, walk

DAY = 86_400
LATER = START + 5 * DAY


@pytest.fixture
def site(tmp_path):
    return trained_site(tmp_path / "flat")


@pytest.fixture
def deployed(site, tmp_path):
    """A model of 360 scans a zone, without its surveys."""
    add(site, walk(stay=300, start=START + 2 * DAY, seed=3))
    train(site)
    return Site.create(tmp_path / "deployed", like=site)


def add(site, scans):
    return site.surveys.add([("more", scans, None)])[0]


def mislabel(site):
    add(site, walk(["kitchen"], 400, start=LATER).with_zones("hall"))


def test_wrong_labels_are_refused_with_the_figures_unless_forced(gsmloc, site):
    mislabel(site)
    result = gsmloc("train", site.folder, check=False)
    assert "kept model 1" in result.error
    assert "right against 100.0% in 'kitchen'" in result.error
    assert "old right" in result.out
    report = json.loads(gsmloc("train", site.folder, "--json", check=False).out)
    zones = {each["zone"]: each for each in report["comparison"]["zones"]}
    assert zones["kitchen"]["new_accuracy"] < 0.5 < zones["study"]["new_accuracy"]
    assert site.model().spectra.counts.sum() == 180
    assert "This is model 2" in gsmloc("train", site.folder, "--force").err


def test_a_flood_of_wrong_labels_is_no_gain(site):
    add(site, walk(["kitchen"], 1000, start=LATER).with_zones("hall"))
    with pytest.raises(WorseModelError, match="in 'kitchen'") as refusal:
        train(site)
    assert refusal.value.comparison.new_accuracy > refusal.value.comparison.old_accuracy + 0.05


def test_a_recipe_that_is_named_is_applied(gsmloc, site):
    mislabel(site)
    gsmloc("train", site.folder, "--tracker", "bayes")
    assert site.model().provenance.recipe == TIAN
    assert site.models.current().number == 2


def test_a_preset_named_in_site_yaml_is_applied_only_by_a_person(deployed):
    add(deployed, walk(stay=1, start=LATER))
    with (deployed.folder / "site.yaml").open("a") as file:
        file.write("preset: {classifier: knn}\n")
    edited = Site.open(deployed.folder)
    with pytest.raises(WorseModelError):
        run_training(edited, automatic=True)
    assert train(edited).provenance.recipe.classifier.name == "knn"


def test_channels_may_be_masked_at_any_cost(site):
    training = run_training(site, masked=site.model().channels[1:])
    assert training.comparison.new_accuracy < training.comparison.old_accuracy - 0.1


@pytest.mark.parametrize("stay", [1, 20])
@pytest.mark.parametrize("masked", [None, ["gsm900:1"]])
def test_a_few_scans_do_not_replace_a_deployed_model(deployed, stay, masked):
    add(deployed, walk(stay=stay, start=LATER))
    with pytest.raises(WorseModelError, match=rf"too few scans .*\({stay}, down from 360\)"):
        train(deployed, masked=masked)


def slow_walk(start):
    scans = walk(stay=70, start=start, seed=4)
    scans.times = start + 2 * (scans.times - start)
    return scans


def test_a_smaller_survey_replaces_a_deployed_model_once_it_has_two_days(deployed):
    add(deployed, slow_walk(LATER))
    with pytest.raises(WorseModelError):
        train(deployed)
    add(deployed, walk(stay=10, start=LATER + DAY))
    assert run_training(deployed).comparison.compared == 240


def test_one_day_replaces_a_deployed_model_whose_network_is_gone(deployed):
    scans = slow_walk(LATER)
    channels = [f"gsm900:{50 + n}" for n in range(12)]
    add(deployed, ScanTable.of(channels, scans.levels, scans.times, "phone", scans.zones))
    assert run_training(deployed, automatic=True).comparison.old_accuracy < 0.5


def test_scans_that_the_old_model_knows_by_heart_do_not_favour_it(tmp_path):
    site = Site.create(tmp_path / "noisy")
    add(site, walk(stay=200, noise=40))
    with (site.folder / "site.yaml").open("a") as file:
        file.write("preset: {classifier: 'knn?k=1'}\n")
    site = Site.open(site.folder)
    assert train(site).calibration.accuracy < 0.8
    shutil.rmtree(site.folder / "models")
    add(site, walk(stay=200, noise=40, start=START - DAY, seed=2))
    comparison = run_training(site).comparison
    assert comparison.compared == 1200
    assert comparison.new_accuracy == comparison.old_accuracy < 0.9


@pytest.mark.parametrize(
    "edit", [["merge", "hall", "study"], ["remove", "hall"], ["rename", "hall", "lobby"]]
)
def test_zones_may_be_edited(gsmloc, site, edit):
    gsmloc("zones", edit[0], site.folder, *edit[1:])
    training = run_training(Site.open(site.folder), automatic=True)
    assert "hall" not in training.model.zones
    assert training.comparison.old_accuracy > 0.95


def test_most_of_the_scans_may_be_removed(site):
    large = add(site, walk(stay=300, start=LATER))
    train(site)
    site.surveys.remove(large.id)
    assert train(site).spectra.counts.sum() == 180


def test_a_stray_label_becomes_a_zone_only_when_a_person_trains(gsmloc, site):
    add(site, walk(["kitchen"], 1, start=LATER).with_zones("kitchn"))
    training = run_training(site, automatic=True)
    assert (training.waiting, set(training.model.zones)) == (("kitchn",), set(ROOMS))
    assert not site.training_due()
    assert "too few scans: kitchn" in gsmloc("models", site.folder).out
    assert "kitchn" in train(site).zones


@pytest.mark.parametrize("automatic", [False, True])
def test_a_thin_first_survey_trains(tmp_path, automatic):
    add(site := Site.create(tmp_path / "new"), walk(stay=1))
    assert set(run_training(site, automatic=automatic).model.zones) == set(ROOMS)


def test_a_stray_label_is_no_second_zone(tmp_path):
    add(site := Site.create(tmp_path / "new"), walk(["kitchen"]))
    add(site, walk(["kitchen"], 1, start=LATER).with_zones("kitchn"))
    with pytest.raises(SiteError, match="'kitchn' has too few scans"):
        run_training(site, automatic=True)


def test_training_says_which_channels_a_partial_resurvey_leaves_out(gsmloc, site):
    def resurvey(rooms, start):
        scans = walk(rooms, start=start)
        levels = np.column_stack([scans.levels, np.full(len(scans), -70)])
        add(site, ScanTable.of([*scans.channels, "new"], levels, scans.times, "phone", scans.zones))
        return gsmloc("train", site.folder).err

    assert "Left out 1 channel (such as new)" in resurvey(["hall"], LATER)
    assert "Left out" not in resurvey(ROOMS, LATER + DAY)
    assert "new" in site.model().channels


def test_real_surveys_improve_a_model_and_one_scan_a_zone_does_not(shared, tmp_path):
    task, site = shared / "tasks" / "home-day", Site.create(tmp_path / "home")
    first, later = (read_table(task / f"{name}.csv.gz") for name in ("train", "test"))
    zones, firsts = np.unique(first.zones, return_index=True)
    again = np.isin(later.zones, zones[-2:])
    for scans in (first[first.zones != zones[-1]], first[first.zones == zones[-1]], later[again]):
        add(site, scans)
        train(site)
    add(copy := Site.create(tmp_path / "copy", like=site), first[firsts])
    with pytest.raises(WorseModelError, match="too few scans"):
        run_training(copy, automatic=True)


def test_one_zone_may_fall_where_the_whole_gains(shared, tmp_path):
    task, site = shared / "tasks" / "house-outage", Site.create(tmp_path / "house")
    first, later = (read_table(task / f"{name}.csv.gz") for name in ("train", "test"))
    rows = [np.flatnonzero(first.zones == zone)[:30] for zone in set(first.zones) - {""}]
    add(site, first[np.sort(np.concatenate(rows))])
    train(site)
    add(site, later[later.zones != ""])
    comparison = run_training(site).comparison
    assert comparison.new_accuracy > comparison.old_accuracy
    assert any(zone.new_accuracy < 0.6 * zone.old_accuracy for zone in comparison.zones)
