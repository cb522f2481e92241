import re

import pytest

from gsmloc_core import Site
from rooms import START, trained_site, walk

YAML = """\
# The flat
name: flat   # as on the door
edges:
    - [kitchen, hall]  # a swing door
    # the long way
    - [Hall, study]
zones:
    hall:   # narrow
        stay: 5
    study: {floor: 1}
# The end
"""


@pytest.fixture
def folder(tmp_path):
    site = trained_site(tmp_path / "flat")
    (site.folder / "site.yaml").write_text(YAML)
    return site.folder


def comments(text):
    return [line.partition("#")[2] for line in text.splitlines() if "#" in line]


def edited(gsmloc, folder, *words):
    gsmloc("zones", words[0], folder, *words[1:])
    assert comments((folder / "site.yaml").read_text()) == comments(YAML)
    return Site.open(folder)


def test_rename_reaches_the_file_the_surveys_and_the_model(gsmloc, folder):
    site = edited(gsmloc, folder, "rename", "HALL", "way: in")
    expected = YAML.replace("hall", '"way: in"').replace("Hall", '"way: in"')
    assert (folder / "site.yaml").read_text() == expected
    assert set(site.scans().zones) == {"kitchen", "way: in", "study"}
    assert set(site.engine().track(walk(["hall"])).zones) == {"way: in"}
    assert site.staleness() is None


def test_an_old_name_can_be_used_again(gsmloc, folder):
    edited(gsmloc, folder, "rename", "hall", "x")
    edited(gsmloc, folder, "rename", "study", "hall")
    zones = edited(gsmloc, folder, "rename", "x", "study").scans().zones
    assert list(zones[:90:30]) == ["kitchen", "study", "hall"]


def test_merge(gsmloc, folder):
    site = edited(gsmloc, folder, "merge", "hall", "kitchen")
    assert (site.graph.edges, set(site.graph.names)) == (
        (("kitchen", "study"),),
        {"kitchen", "study"},
    )
    assert list(site.scans().zones).count("kitchen") == 120
    assert site.staleness()


def test_remove(gsmloc, folder):
    site = edited(gsmloc, folder, "remove", "hall")
    assert (site.graph.edges, site.graph.names) == ((), ("study",))
    assert len(site.scans()) == 120
    assert len(edited(gsmloc, folder, "restore", "Hall").scans()) == 180
    assert edited(gsmloc, folder, "link", "study", "kitchen").graph.edges == (("study", "kitchen"),)


@pytest.mark.parametrize(
    "edges",
    [
        "",
        "edges:",
        "edges: []  # none",
        "edges: [[kitchen, hall]]",
        "edges: [[kitchen, hall],]",
        "edges:\n- - kitchen\n  - hall\npreset: tian2015",
    ],
)
def test_link_and_unlink_in_any_layout(gsmloc, folder, edges):
    (folder / "site.yaml").write_bytes(f"name: flat\n{edges}".replace("\n", "\r\n").encode())
    before = Site.open(folder).graph.edges
    for _ in range(2):
        gsmloc("zones", "link", folder, "study", "-1")
    assert Site.open(folder).graph.edges == (*before, ("study", "-1"))
    gsmloc("zones", "unlink", folder, "-1", "study")
    assert Site.open(folder).graph.edges == before


def test_one_survey_can_be_relabelled_and_removed(gsmloc, folder):
    (survey,) = Site.open(folder).surveys.add([("oops", walk(["hall"], start=START + 999), None)])
    assert survey.id in gsmloc("zones", folder).out
    zones = edited(gsmloc, folder, "label-survey", survey.id, "attic").scans().zones
    assert (list(zones).count("attic"), list(zones).count("hall")) == (30, 60)
    assert len(edited(gsmloc, folder, "remove-survey", "oops").scans()) == 180
    assert not (folder / "surveys" / survey.file).exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["rename", "hal", "x"], "did you mean 'hall'"),
        (["rename", "hall", "Study"], "zones merge"),
        (["merge", "hall", "HALL"], "two different zones"),
        (["unlink", "kitchen", "study"], "not linked"),
        (["remove-survey", "nope"], "no survey 'nope'"),
    ],
)
def test_a_refused_edit_changes_nothing(gsmloc, folder, words, message):
    assert message in gsmloc("zones", words[0], folder, *words[1:], check=False).error
    assert (folder / "site.yaml").read_text() == YAML


@pytest.mark.parametrize(("edit", "name", "count"), [("rename", "x", 60), ("merge", "hall", 120)])
def test_restore_brings_back_all_that_the_zone_had(gsmloc, folder, edit, name, count):
    site = edited(gsmloc, folder, edit, "kitchen", name)
    before, inputs = list(site.scans().zones), site.inputs()
    gsmloc("zones", "remove", folder, name)
    assert f"Restored {count} scans of {name}" in gsmloc("zones", "restore", folder, name).out
    assert (list(site.scans().zones), site.inputs()) == (before, inputs)


@pytest.mark.parametrize(
    "fill",
    [
        lambda text: re.sub(r"(?m)^( +)# ", r"\1", text),
        lambda text: text + "edges:\n  - [kitchen, hall]\nzones:\n  hall: {stay: 5}\n",
    ],
)
def test_the_template_can_be_filled_in_any_obvious_way(gsmloc, tmp_path, fill):
    gsmloc("init", tmp_path)
    gsmloc("zones", "link", tmp_path, "hall", "loft")
    (tmp_path / "site.yaml").write_text(fill((tmp_path / "site.yaml").read_text()))
    gsmloc("zones", "rename", tmp_path, "hall", "lobby")
    graph = Site.open(tmp_path).graph
    assert {("lobby", "loft"), ("kitchen", "lobby")} <= set(graph.edges)
    assert (graph["lobby"].stay, "hall" in graph) == (5, False)
