import csv
import io
import json
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from gsmloc_core import Site, open_scanner, read_table
from gsmloc_core.data.coverage import Coverage
from gsmloc_core.launcher.spectrum import draw_spectrum
from launching import LAUNCHER, posix, until
from rooms import ROOMS, START, assert_same, saved, survey, trained_site, walk

NOISY = walk([*ROOMS, "hall"], 20, noise=25, seed=5)


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trained_site(tmp_path / "flat")
    saved(NOISY, tmp_path / "walk.csv")
    return tmp_path


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_from_a_file_to_a_tracked_room_with_no_options(gsmloc, here):
    gsmloc("init", "lab")
    saved(survey(), here / "survey.csv.gz")
    assert "180 scans, 3 zones, 12 channels" in gsmloc("import", "lab", "survey.csv.gz").out
    assert "already imported" in gsmloc("import", "lab", "survey.csv.gz").out
    assert "180 labelled scans" in gsmloc("train", "lab").out
    found = rows(gsmloc("track", "lab", saved(walk(seed=7), here / "test.csv")).out)
    assert list(found[0]) == ["time", "device", "zone", "confidence"]
    assert found[0]["time"] == "2026-01-10T12:00:00.000Z"
    assert np.mean([row["zone"] for row in found] == walk().zones) > 0.9
    assert json.loads(gsmloc("info", "lab", "--json").out)["model"]["zones"] == sorted(ROOMS)


def test_the_python_loop_gives_the_zones_that_track_writes(gsmloc, here):
    gsmloc("track", "flat", "walk.csv", "--output", "out.csv")
    engine = Site.open("flat").engine()
    with open_scanner("replay:walk.csv") as scanner:
        zones = [engine.update(scan).zone for scan in scanner]
    assert zones == [row["zone"] for row in rows((here / "out.csv").read_text())]


def test_evaluate_agrees_with_counting_tracks_answers(gsmloc, here):
    figures = json.loads(gsmloc("evaluate", "flat", "walk.csv", "--json").out)
    for name, options in (("tracked", []), ("raw", ["--tracker", "none"])):
        zones = [row["zone"] for row in rows(gsmloc("track", "flat", "walk.csv", *options).out)]
        assert figures["accuracy"][name] == np.mean(zones == NOISY.zones)


def test_evaluate_without_a_file_holds_out_days(gsmloc, here):
    out = gsmloc("evaluate", "flat").out
    assert "held-out days of the surveys: 180 labelled scans" in out
    assert all(word in out for word in ("false switches an hour", "2026-01-11", "truth \\ tracked"))


def test_naming_stages_replaces_the_preset(gsmloc, here):
    assert "Pipeline: classifier knn\n" in gsmloc("train", "flat", "--classifier", "knn").out
    assert "classifier knn, tracker hmm\n" in gsmloc("train", "flat", "--tracker", "hmm").out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["import", "flat", "empty.csv"], "empty.csv is empty"),
        (["import", "flat", "text.csv"], "text.csv, line 3: 'loud' in column 'a'"),
        (["import", "flat", "walk.csv", "--zone", "attic"], "labelled 'hall', not 'attic'"),
        (["import", "office", "walk.csv"], "read-only"),
        (["train", "single"], "one zone only, 'hall'"),
        (["train", "flat", "--preset", "tian"], "did you mean 'tian2015'"),
        (["train", "flat", "--classifier", "svm?cc=1"], "no option 'cc'"),
        (["info", "loose"], "site.yaml, line 3: edges[0]: this edge names one zone only"),
        (["track", "damaged", "walk.csv"], "model.zip: the model is damaged"),
        (["track", "single", "walk.csv"], "run `gsmloc train single`"),
        (["track", "flt", "walk.csv"], "did you mean 'flat'"),
        (["track", "flat", "nowhere.csv"], "nowhere.csv: no such file"),
        (["track", "flat", "walk.csv", "--output", "walk.csv"], "would overwrite the recording"),
        (["track", "flat", "walk.csv", "--output", "no/out.csv"], "no such file or directory"),
        (["track", "flat", "walk.csv", "--output", "copy.csv"], "would overwrite the recording"),
        (["import", "flat", "answers.csv"], "the answers of `track`"),
        (["evaluate", "office"], "give a labelled SOURCE"),
        (["track", "flat"], "see `gsmloc track --help`"),
        (["scan", "walk.csv", "--output", "text.csv"], "name a new file"),
        (["init", "flat"], "a site already"),
        (["trak"], "did you mean 'track'"),
    ],
)
def test_an_expected_failure_is_one_line(gsmloc, here, words, message):
    (here / "empty.csv").touch()
    (here / "answers.csv").write_text("time,device,zone,confidence\n1,,hall,0.5\n")
    saved(NOISY, here / "copy.csv")
    (here / "text.csv").write_text("zone,a\nx,-70\nx,loud\n")
    Site.create("single").surveys.add([("hall.csv", walk(["hall"]), None)])
    Site.create("loose").folder.joinpath("site.yaml").write_text("name: a\nedges:\n- [hall]\n")
    model = Site.create("damaged", like=Site.open("flat")).folder / "model.zip"
    model.write_bytes(model.read_bytes().replace(b"kitchen", b"kitchem"))
    assert message in gsmloc(*words, check=False).error


def test_evaluate_says_when_its_figures_mislead(gsmloc, here):
    assert gsmloc("evaluate", "flat", "walk.csv").err == ""
    assert "flatter" in gsmloc("evaluate", "flat", saved(survey(), here / "seen.csv")).err
    strange = saved(NOISY.with_zones("attic"), here / "attic.csv")
    assert "no zone attic" in gsmloc("evaluate", "flat", strange).err


def test_ctrl_c_ends_a_live_recording_that_is_to_be_smoothed(gsmloc, here, monkeypatch):
    def interrupt(seconds):
        raise KeyboardInterrupt

    gsmloc("track", "flat", "walk.csv", "--output", "out.csv")
    monkeypatch.setattr(time, "sleep", interrupt)
    gsmloc("track", "flat", "walk.csv?realtime", "--smooth", "--output", "out.csv")
    assert len(rows((here / "out.csv").read_text())) == len(NOISY) + 1


def test_a_copy_has_its_own_name_and_says_what_training_loses(gsmloc, here):
    gsmloc("init", "lab", "--like", "flat")
    assert Site.open("lab").name == "lab"
    gsmloc("import", "lab", saved(walk(ROOMS[:2]), here / "two.csv"))
    assert "the earlier model knew study" in gsmloc("train", "lab", "--force").err


def test_training_mends_a_damaged_model(gsmloc, here):
    (here / "flat/model.zip").write_bytes(b"rubbish")
    gsmloc("train", "flat", "--preset", "tian2015")
    assert len(rows(gsmloc("track", "flat", "walk.csv").out)) == len(NOISY)


@pytest.mark.parametrize(
    ("content", "reason"),
    [("wifi:a\n-50\n", "share no channel"), ("gsm900:1,gsm900:2\n-3.5,8.2\n", "another scale")],
)
def test_another_kind_of_receiver_is_explained(gsmloc, here, content, reason):
    (here / "other.csv").write_text(content)
    result = gsmloc("track", "flat", "other.csv")
    assert reason in result.err
    assert [row["zone"] for row in rows(result.out)] == [""]


def test_scan_records_what_it_is_asked_to(gsmloc, here):
    gsmloc("scan", "walk.csv", "--count", 5, "--output", "five.parquet")
    assert_same(read_table("five.parquet"), NOISY[:5])


def test_replay_keeps_recorded_time(here, monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    monkeypatch.setattr(time, "sleep", lambda seconds: clock.append(clock.pop() + seconds))
    (here / "timed.csv").write_text("time,a\n0,-70\n1,-70\n4,-70\n90000,-70\n90002,-70\n")
    assert [clock[0] for _ in open_scanner("timed.csv?speed=2")] == [0, 0.5, 2, 2, 3]


def test_a_survey_stops_when_it_has_enough_and_says_what_is_lacking(gsmloc, here):
    saved(walk(["hall"], 500).with_zones(""), here / "long.csv")
    gsmloc("init", "lab", "--like", "flat")
    out = gsmloc("survey", "lab", "long.csv?speed=1e6", "--zone", "Hall").out
    assert "Stored 119 scans of Hall: enough" in out
    assert "Needs another day: hall" in out
    assert "Needs a survey: kitchen, study" in out
    assert "5 scans, unlabelled" in gsmloc("survey", "lab", "walk.csv", "--count", 5).out
    assert list(Site.open("lab").scans().zones[-6:]) == ["hall", *[""] * 5]


@pytest.mark.parametrize(
    ("starts", "step", "count", "need"),
    [
        ([0], 0.3, 100, "more scans"),
        ([0], 150, 10, "another day"),
        ([0, 86_400], 1, 100, "another time of day"),
        ([0, 86_400 + 6 * 3600], 1, 100, None),
    ],
)
def test_what_a_zone_needs(starts, step, count, need):
    times = np.add.outer(starts, START + step * np.arange(count)).ravel()
    assert Coverage.of(times).need == need


@posix
@pytest.mark.parametrize(("name", "status"), [("SIGKILL", -9), ("SIGINT", 0)])
def test_an_interrupted_survey_keeps_its_scans(here, name, status):
    site = Site.create("lab")
    with subprocess.Popen([*LAUNCHER, "survey", "lab", "-", "--zone", "x"], stdin=-1) as child:
        child.stdin.write(b"time,a\n1,-70\n2,-71\n")
        child.stdin.flush()
        until(lambda: len(site.scans()) == 2 or child.poll() is not None)
        child.send_signal(getattr(signal, name))
        child.wait()
    assert child.returncode == status
    assert site.scans().levels.tolist() == [[-70], [-71]]


def test_a_closed_pipe_ends_quietly(here):
    saved(walk(stay=3000), here / "long.csv")
    with subprocess.Popen([*LAUNCHER, "track", "flat", "long.csv"], stdout=-1, stderr=-1) as child:
        child.stdout.close()
        assert child.stderr.read() == b""


@pytest.mark.parametrize(
    ("words", "unwanted"),
    [
        (["--help"], {"numpy", "polars", "rich"}),
        (["track", "flat", "walk.csv"], {"sklearn", "scipy", "rich"}),
        (["track", "office", "walk.csv"], {"sklearn", "scipy", "rich"}),
    ],
)
def test_heavy_libraries_stay_unloaded(here, words, unwanted):
    code = (
        f"import gsmloc_core.launcher.main as m; assert not m.run({words}); print(*m.sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()[-1]
    assert not unwanted & set(loaded.split())


def test_the_spectrum_is_tallest_at_the_strongest_channel():
    scans = walk(["hall"], 1)
    scans.levels[:], scans.levels[0, -1] = -100, -40
    top, *_, footer = draw_spectrum(scans, 20).plain.splitlines()
    assert top.split("│")[1].startswith(" " * 11)
    assert footer == "12 channels heard; strongest gsm900:12 at -40"
