import io
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console

from gsmloc_core import Site, ZoneGraph
from gsmloc_core.data.zones import Zone
from gsmloc_sim.demo.floor_plan import FloorPlan
from gsmloc_sim.demo.view import TrackedWalk
from gsmloc_sim.samples import SAMPLES

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module", params=SAMPLES)
def site(request):
    return Site.open(ROOT / "sites" / request.param)


@pytest.fixture(scope="module")
def walk(site):
    return TrackedWalk(site)


def test_a_sample_site_is_small_and_says_that_it_is_simulated(site):
    assert "simulated" in site.config.description
    assert sorted(path.name for path in site.folder.iterdir()) == ["model.zip", "site.yaml"]
    assert (site.folder / "model.zip").stat().st_size < 1_500_000
    assert site.provenance().recipe == site.registry.load("preset", site.config.preset)


def test_the_tracker_improves_on_single_scans(walk):
    trace = walk.trace
    assert 0.75 < np.mean(trace.raw == trace.truth) < np.mean(trace.tracked == trace.truth)


@pytest.mark.parametrize(("width", "height"), [(80, 24), (200, 60), (40, 12)])
def test_a_frame_fits_the_terminal(walk, width, height):
    console = Console(file=io.StringIO(), width=width, height=height)
    console.print(walk.frame(500, width, height))
    lines = console.file.getvalue().splitlines()
    assert len(lines) < height
    assert "".join(lines[:-3]).count("●") == 1
    if width >= 80:
        assert all(zone.title in "".join(lines[:-3]) for zone in walk.graph)
        right = np.mean(walk.trace.tracked[:501] == walk.trace.truth[:501])
        assert f"{right:.0%} right" in lines[-1]


def test_the_plan_shows_the_walker_and_both_answers():
    graph = ZoneGraph(
        [
            Zone("[b]", outline=((0, 0), (4, 0), (4, 4), (0, 4))),
            Zone("k", title="厨房", outline=((4, 0), (8, 0), (8, 4), (4, 4))),
        ]
    )
    lines = FloorPlan(graph, 18, 5).draw(truth=0, point=np.array([0.0, 0.0]), raw=1, tracked=0)
    assert [line.plain for line in lines] == [
        " ┌───────┬───────┐",
        " │░░[b]░░│ ◆厨房 │",
        " │░░░░░░░│       │",
        " │●░░░░░░│       │",
        " └───────┴───────┘",
    ]


@given(st.integers(0, 10_000), st.integers(1, 100), st.integers(-4, 40))
def test_any_outlines_draw_at_any_size(seed, width, height):
    rng = np.random.default_rng(seed)
    zones = [
        Zone(f"{n}号室 name", floor=n % 2, outline=rng.uniform(0, 10.0**n, (3 + n, 2)))
        for n in range(3)
    ]
    plan = FloorPlan(ZoneGraph(zones), width, height)
    for index, zone in enumerate(zones):
        lines = plan.draw(index, zone.outline.mean(axis=0), raw=index, tracked=index - 1)
        assert sum(line.plain.count("●") for line in lines) == 1


@pytest.mark.parametrize("name", SAMPLES)
def test_in_a_pipe_it_prints_only_the_figures(gsmloc, name):
    out = gsmloc("demo", name).out
    assert out.startswith(f"{name}: 1,000 simulated scans")
    assert re.search(r"accuracy +\d\d\.\d% +\d\d\.\d%", out)
    assert out.isascii()
    assert "\x1b" not in out


def test_what_it_says_to_type_next_works(gsmloc, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    commands = re.findall(r"^  gsmloc (.*)", gsmloc("demo").err, re.MULTILINE)
    assert len(commands) == 4
    for command in commands:
        gsmloc(*shlex.split(command, comments=True))


def test_a_site_surveyed_with_another_receiver_is_refused(gsmloc, tmp_path):
    (tmp_path / "site.yaml").write_bytes((ROOT / "sites/office/site.yaml").read_bytes())
    (tmp_path / "wifi.csv").write_text("zone,ap\n" + "room1,-50\nroom2,-70\n" * 5)
    gsmloc("import", tmp_path, tmp_path / "wifi.csv")
    gsmloc("train", tmp_path, "--classifier", "lda")
    assert "not surveyed with the simulator" in gsmloc("demo", tmp_path, check=False).error


def test_on_a_terminal_it_plays_and_ends():
    pty = pytest.importorskip("pty")
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "gsmloc_core", "demo", "--seconds", "1"]
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "80", "LINES": "24"}
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=environment) as process:
        os.close(theirs)
        with open(ours, encoding="utf-8") as screen:
            shown = "".join(iter_until(screen, "gsmloc init"))
            assert process.wait() == 0
    assert re.search("scan 1000.*West corridor.*accuracy.*What to type next", shown, re.DOTALL)


def iter_until(lines, last):
    for line in lines:
        yield line
        if last in line:
            return


def test_the_picture_loads_nothing_from_outside():
    picture = ElementTree.parse(ROOT / "docs/images/demo.svg").getroot()
    text = ElementTree.tostring(picture, encoding="unicode")
    assert "simulated" in text
    assert not re.search(r"url\((?!#)|@import|href", text)
