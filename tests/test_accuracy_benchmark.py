import numpy as np
import pandas as pd
import pytest

import accuracy
from accuracy_tables import STAGES
from peers import PEERS, paper_filter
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
    confidence = np.where(np.arange(210) < 110, 0.95, 0.9)
    assert tasks[0].score(answers, confidence) == Score(98, 9, 2, 50, 96)


@pytest.mark.parametrize("peer", PEERS)
def test_every_peer_solves_an_easy_task(tasks, peer):
    scores = accuracy.run_peer(tasks[0], peer)
    assert scores[peer] == Score(99, 6, 0)
    assert scores[peer + " + filter"].accuracy > 95


def test_the_papers_filter_holds_out_against_a_stray_answer():
    truth = np.repeat(["a", "b"], 10)
    held_out = np.array(list("aaaaaaaabb" + "bbbbbbbbaa"))
    filtered = paper_filter(np.array(list("aaabaaabbbbb")), truth, held_out, [["a", "b"]])
    assert "".join(filtered) == "aaaaaaaaabbb"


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
    assert "| `sim-spots` | knn | 99.0 | 99.0 |" in simulated
    assert "sim-spots" not in real
    assert "## Real data by peer" in capfd.readouterr().out


def test_an_ablation_scores_each_stage(tasks, monkeypatch, gsmloc):
    monkeypatch.setattr(accuracy, "gsmloc", gsmloc)
    monkeypatch.setattr(accuracy, "CLASSIFIERS", {"linear": "auto?members=lda"})
    scores = accuracy.run_preset(tasks[0], "auto", ablation=True)
    assert set(scores) == {"auto", "linear", *STAGES}
    assert scores["linear"].accuracy == scores["both, smoothed"].accuracy == 99
    assert scores["auto"].accuracy > 95


def test_a_failed_run_keeps_the_other_scores_but_leaves_the_page(tasks, tmp_path, capfd):
    (tasks[1].folder / "site.yaml").write_text("name: spots\nno_such_field: 1\n")
    options = ["--task", "sim-spots", "--method", "knn", "auto", "--jobs", "1"]
    with pytest.raises(SystemExit, match="some runs failed"):
        accuracy.main([str(tmp_path), *options, "--update", str(tmp_path / "absent.md")])
    printed = capfd.readouterr()
    assert "| `sim-spots` | knn | 99.0 |" in printed.out
    assert "no_such_field" in printed.err
