import numpy as np
import pandas as pd
import pytest

import accuracy
import constants
import resurvey
import upsets
from accuracy_tables import STAGES
from gsmloc_core import ScanTable
from peers import PEERS, Answers, paper_filter
from tasks import Score, Task


def make_task(folder, site, rng):
    """Three zones, each loud on one channel. Some test labels are wrong or missing."""
    folder.mkdir()
    (folder / "site.yaml").write_text(site)
    for name, day in (("train", 0), ("test", 1)):
        zones = np.repeat([0, 1, 2, 1, 0, 1, 2], 30)
        levels = (-85 + 35 * np.eye(3)[zones] + rng.normal(0, 2, (len(zones), 3))).round()
        table = pd.DataFrame(levels, columns=["x", "y", "z"])
        table.insert(0, "zone", np.array(["01", "no", "NA room"])[zones])
        table.insert(0, "time", 1_800_000_000 + 86_400 * day + np.arange(len(zones)))
        if name == "test":
            table.loc[:9, "zone"] = ""
            table.loc[10:11, "zone"] = "no"
        table.to_csv(folder / f"{name}.csv.gz", index=False)
    return Task(folder)


@pytest.fixture
def tasks(tmp_path):
    rng = np.random.default_rng(0)
    walk = make_task(tmp_path / "flat", "name: flat\nedges: [[01, no], [no, NA room]]\n", rng)
    return walk, make_task(tmp_path / "sim-spots", "name: spots\n", rng)


def test_scoring_skips_unlabelled_scans_and_counts_unknown_as_wrong(tasks):
    answers = tasks[0].truth.copy()
    answers[:10] = ["01", "no"] * 5
    answers[100:104] = ""
    confidence = np.where(np.arange(210) < 110, 0.9, 0.89)
    assert tasks[0].score(answers, confidence) == Score(98, 9, 2, 50, 96)


@pytest.mark.parametrize("peer", PEERS)
def test_every_peer_solves_an_easy_task(tasks, peer):
    scores = accuracy.score_peer(tasks[0], peer)
    assert scores[peer] == Score(99, 6, 0)
    assert scores[peer + " + filter"].accuracy > 95


@pytest.mark.parametrize("edges", [[["a", "b"]], []])
def test_the_papers_filter_holds_out_against_a_stray_answer(edges):
    truth = np.repeat(["a", "b"], 10)
    held_out = np.array(list("aaaaaaaabb" + "bbbbbbbbaa"))
    answers = Answers(np.array(list("aaabaaabbbbb")), truth, held_out)
    assert "".join(paper_filter(answers, np.zeros(12), edges)) == "aaaaaaaaabbb"
    two_devices = answers._replace(test=np.array(list("abababab")))
    assert "".join(paper_filter(two_devices, np.arange(8) % 2, edges)) == "abababab"


def test_a_peers_answers_are_kept(tasks, tmp_path):
    first = accuracy.score_peer(tasks[0], "knn", tmp_path / "cache")
    tasks[0].train.unlink()
    assert accuracy.score_peer(tasks[0], "knn", tmp_path / "cache") == first


def test_a_run_fills_the_page_with_real_and_simulated_data_apart(
    tasks, tmp_path, capfd, monkeypatch, gsmloc
):
    monkeypatch.setattr(accuracy, "gsmloc", gsmloc)  # the same launcher, without a process each
    page = tmp_path / "page.md"
    blocks = (
        "<!-- Real data -->\nstale\n<!-- end -->\nkept\n<!-- Simulated data -->\n<!-- end -->\n"
    )
    page.write_text(blocks)
    methods = ["--method", "knn", "tian2015"]
    accuracy.main([str(tmp_path), *methods, "--jobs", "1", "--update", str(page)])
    real, simulated = page.read_text().split("kept")
    assert "| `flat` | knn | 99.0 (6) | 9" in real
    assert "stale" not in real
    assert "| `sim-spots` | knn | 99.0 | 9" in simulated
    assert "sim-spots" not in real
    assert "## Peers" in capfd.readouterr().out


def test_an_ablation_scores_each_stage(tasks, monkeypatch, gsmloc):
    monkeypatch.setattr(accuracy, "gsmloc", gsmloc)
    monkeypatch.setattr(accuracy, "CLASSIFIERS", {"linear": "auto?members=lda"})
    scores = accuracy.score_preset(tasks[0], "auto", ablation=True)
    assert set(scores) == {"auto", "linear", *STAGES}
    assert scores["linear"].accuracy == scores["`--smooth`"].accuracy == 99
    assert scores["auto"].accuracy > 95


def test_a_failed_run_keeps_the_other_scores_but_leaves_the_page(tasks, tmp_path, capfd):
    (tasks[1].folder / "site.yaml").write_text("name: spots\nno_such_field: 1\n")
    options = ["--task", "sim-spots", "--method", "knn", "auto", "--jobs", "1"]
    with pytest.raises(SystemExit, match="some runs failed"):
        accuracy.main([str(tmp_path), *options, "--update", str(tmp_path / "absent.md")])
    printed = capfd.readouterr()
    assert "| `sim-spots` | knn | 99.0 |" in printed.out
    assert "no_such_field" in printed.err


nan = np.nan


@pytest.mark.parametrize(
    ("upset", "levels"),
    [
        ("11 dB lower", [[-61, -71, nan], [nan, -66, nan]]),
        ("8 dB higher", [[-42, -52, nan], [-72, -47, -67]]),
        ("In and out", [[-50, -60, nan], [nan, -66, nan]]),
        ("Busiest dead", [[-50, nan, nan], [-80, nan, -75]]),
        ("Busiest 8 dB lower", [[-50, -68, nan], [-80, -63, -75]]),
    ],
)
def test_an_upset_changes_the_levels_as_its_name_says(upset, levels):
    scans = ScanTable.of("abc", [[-50, -60, nan], [-80, -55, -75]], [30, 95])
    np.testing.assert_array_equal(upsets.UPSETS[upset].change(scans).levels, levels)


def test_each_one_off_channel_is_heard_once():
    scans = ScanTable.concat(upsets.with_one_offs(ScanTable.of("a", [[-50]] * 5), block=2))
    heard = np.isfinite(scans.levels)
    assert heard.sum(axis=1).tolist() == [21] * 5
    assert heard.sum(axis=0).tolist() == [5] + [1] * 100


def test_upsets_count_only_the_scans_that_hear_something(tasks):
    table = pd.read_csv(tasks[0].test, dtype={"zone": str}, keep_default_na=False)
    table.loc[10:11, ["x", "y", "z"]] = nan  # the two whose labels are wrong
    table.to_csv(tasks[0].test, index=False)
    outcomes = upsets.run(tasks[0])
    assert outcomes["None"].no_tracker == 100
    assert outcomes["None"].default == outcomes["Dates only"].undisturbed
    behind = outcomes | {"Dates only": upsets.Outcome(80, 70, 83, 90)}
    summary = upsets.tables({tasks[0]: behind})["Upsets"]
    assert "| Dates only | 80.0 | 10.0 | 70.0 | 83.0 | `flat` -3.0 |" in summary


def test_a_resurvey_takes_the_first_halves_of_the_worst_zones(tasks):
    truth, right = np.array(list("aabbccccd")), np.array([1, 1, 0, 1, 0, 0, 1, 1, 0], bool)
    assert resurvey.worst_zones("abce", truth, right) == ["c", "b"]
    result = resurvey.run(tasks[0])
    assert result.zones[0] == "no"
    assert result.scans == sum(np.sum(tasks[0].truth == zone) // 2 for zone in result.zones)


def test_constants_are_chosen_without_any_task_of_the_source():
    errors = np.array([[1, 50], [1, 50], [20, 10]])
    assert constants.chosen_elsewhere(errors, ["a", "a", "b"]).tolist() == [1, 1, 0]


def test_replayed_probabilities_score_as_the_product_does(tasks):
    drawn = constants.draw(np.random.default_rng(0))
    deaf = drawn | {"hmm.MOST_WEIGHT": 0.0}
    changed, shipped = constants.accuracies(tasks[0], [deaf, {}])
    assert changed < 60
    assert shipped == upsets.run(tasks[0])["None"].default
