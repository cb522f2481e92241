"""The numbered models of a site, and going back to one."""

import hashlib
import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from gsmloc_core import Site, SiteError, Stage, pack, train
from gsmloc_core.site import history
from gsmloc_core.training import run_training
from rooms import START, TIAN, trained_site, walk

KEPT = Path(__file__).parents[1] / "bundles" / "kept"


@pytest.fixture
def site(tmp_path):
    return trained_site(tmp_path / "flat")


def in_use(site):
    return (site.folder / "model.zip").read_bytes()


def numbers(site):
    return [each.number for each in site.models.all()]


def survey_again(site):
    day = len(list(site.surveys)) + 2
    site.surveys.add([(f"day{day}", walk(start=START + day * 86_400, seed=day), None)])


def retrained(site, **options):
    survey_again(site)
    return run_training(site, **options).number


def test_each_training_is_listed_with_its_digest_and_figures(gsmloc, site):
    assert retrained(site) == 2
    first, second = json.loads(gsmloc("models", site.folder, "--json").out)
    assert (first["current"], second["current"]) == (False, True)
    assert second["digest"] == hashlib.sha256(in_use(site)).hexdigest()
    assert second["held_out_accuracy"] == site.model().calibration.accuracy
    assert [zone["scans"] for zone in first["zones"] + second["zones"]] == [60] * 3 + [90] * 3
    assert json.loads(gsmloc("info", site.folder, "--json").out)["models"] == [first, second]
    for command in ("models", "info"):
        assert f"2 (in use)  {second['date'][:10]}" in gsmloc(command, site.folder).out


def test_the_same_inputs_give_the_same_bytes_and_no_new_number(site):
    before = in_use(site)
    train(site)
    assert (in_use(site), numbers(site)) == (before, [1])


def test_a_rollback_restores_the_bytes_and_changes_the_stamp(gsmloc, site):
    before, stamp = in_use(site), site.stamp()
    survey_again(site)
    assert site.stamp() == stamp
    train(site)
    after, stamp = in_use(site), site.stamp()
    assert "now uses model 1" in gsmloc("rollback", site.folder).out
    assert in_use(site) == before
    assert site.stamp() != stamp
    assert "no earlier model" in gsmloc("rollback", site.folder, check=False).error
    assert "no model 7" in gsmloc("rollback", site.folder, 7, check=False).error
    gsmloc("rollback", site.folder, 2)
    assert in_use(site) == after


def test_a_rollback_passes_over_a_model_that_was_rejected(site):
    retrained(site)
    site.models.rollback()
    assert retrained(site) == 3
    assert site.models.rollback().number == 1


def test_a_rollback_pauses_automatic_training_until_somebody_trains(site):
    retrained(site)
    site.models.rollback()
    survey_again(site)
    assert not site.training_due()
    with pytest.raises(SiteError, match="was rolled back"):
        run_training(site, automatic=True)
    assert site.models.current().number == 1
    train(site)
    assert not site.training_due()
    survey_again(site)
    assert site.training_due()


def test_an_earlier_model_comes_back_under_todays_names(gsmloc, site):
    retrained(site)
    gsmloc("zones", "rename", site.folder, "hall", "lobby")
    assert numbers(site) == [1, 2]
    gsmloc("train", site.folder, "--classifier", "knn")
    gsmloc("zones", "rename", site.folder, "study", "hall")
    for number in (1, 2, 3):
        gsmloc("rollback", site.folder, number)
        answers = Site.open(site.folder).engine(tracker="none").track(walk()).zones
        assert list(answers[::30]) == ["kitchen", "lobby", "hall"]
        assert (site.models.current().number, numbers(site)) == (number, [1, 2, 3])


def test_a_model_without_a_history_becomes_number_1(tmp_path):
    site = Site.open(shutil.copytree(KEPT / "format1-tian2015" / "site", tmp_path / "old"))
    before = in_use(site)
    assert numbers(site) == [1]
    assert not (site.folder / "models").exists()
    assert run_training(site).number == 2
    site.models.rollback()
    assert in_use(site) == before


def test_a_history_of_format_1_still_rolls_back(tmp_path):
    site = Site.open(shutil.copytree(KEPT / "models-format1", tmp_path / "old"))
    assert [each.current for each in site.models.all()] == [False, True]
    assert site.models.rollback().number == 1
    assert site.model().spectra.counts.tolist() == [60, 60, 60]


def test_a_bundle_has_the_current_model_only(site, tmp_path):
    retrained(site)
    bundle = Site.open(pack(site, tmp_path, with_surveys=True).path)
    assert [each.digest for each in bundle.models.all()] == [site.models.current().digest]
    with pytest.raises(SiteError, match="read-only"):
        bundle.models.rollback()


@pytest.mark.parametrize(("limit", "value"), [("MOST_MODELS", 3), ("MOST_BYTES", 1)])
def test_the_oldest_go_but_not_the_last_that_somebody_trained(site, monkeypatch, limit, value):
    monkeypatch.setattr(history, limit, value)
    retrained(site)
    for _ in range(4):
        retrained(site, automatic=True)
    assert numbers(site) == [2, 5, 6]
    assert len(list(site.folder.glob("models/*.zip"))) == 3


def test_a_damaged_copy_or_index_changes_nothing(gsmloc, site):
    (copy,) = site.folder.glob("models/*.zip")
    retrained(site)
    before = in_use(site)
    copy.write_bytes(copy.read_bytes()[:-1])
    assert "missing or damaged" in gsmloc("rollback", site.folder, check=False).error
    (site.folder / "models" / "index.json").write_text("[")
    assert "index.json is damaged" in gsmloc("train", site.folder, check=False).error
    assert in_use(site) == before


def test_a_rollback_mends_a_damaged_model(site):
    before = in_use(site)
    (site.folder / "model.zip").write_bytes(b"junk")
    site.models.rollback()
    assert in_use(site) == before


@pytest.mark.parametrize(
    "change",
    [lambda site: train(site, replace(TIAN, tracker=Stage("hmm"))), lambda s: s.models.rollback()],
    ids=["train", "rollback"],
)
def test_a_kill_at_any_step_leaves_one_model_or_the_other(site, tmp_path, monkeypatch, change):
    """A copy of the folder is what a kill at that moment would leave."""
    first = in_use(site)
    retrained(site)
    copies, before, replace_file = [], in_use(site), os.replace

    def copy_around(*paths):
        copies.append(shutil.copytree(site.folder, tmp_path / f"killed{len(copies)}"))
        replace_file(*paths)
        copies.append(shutil.copytree(site.folder, tmp_path / f"killed{len(copies)}"))

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", copy_around)
        change(site)
    states = []
    for copy in map(Site.open, copies):
        states.append([before, in_use(site)].index(in_use(copy)))
        assert copy.models.current().number == [2, site.models.current().number][states[-1]]
        train(copy)
        assert not list(copy.folder.rglob("*.part.*"))
        copy.models.rollback(1)
        assert in_use(copy) == first
    assert states == sorted(states)
    assert set(states) == {0, 1}
