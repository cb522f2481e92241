import os
import shutil
from html.parser import HTMLParser

import numpy as np
import pytest

from gsmloc_core import Site, ZoneGraph, write_table
from gsmloc_core.evaluation import Evaluation, Trace
from gsmloc_core.report.advice import advice
from gsmloc_core.report.page import write_report

HOSTILE = '"><script>document.title="x"</script><img src=x>&amp;'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)

    def all(self, name):
        return [attributes for tag, attributes in self.tags if tag == name]


def trace_of(truth, tracked, times=None, device=""):
    truth, tracked = np.array(truth, dtype=object), np.array(tracked, dtype=object)
    times = np.full(len(truth), np.nan) if times is None else np.array(times, dtype=float)
    devices = np.full(len(truth), device, dtype=object)
    return Trace(times, devices, truth, tracked, tracked, np.ones(len(truth)))


def report_of(site, trace, path):
    write_report(path, Site.open(site), trace, Evaluation.of(trace))
    return Page(path)


@pytest.fixture
def browser(tmp_path):
    webdriver = pytest.importorskip("selenium.webdriver")
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("Chromium and its driver are not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync window-size=1100,900"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    for flag in [*flags.split(), f"user-data-dir={tmp_path / 'profile'}"]:
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


def test_evaluate_writes_every_section_without_a_model(gsmloc, site_of, survey, tmp_path):
    site = site_of(survey(), "name: flat\npreset: tian2015\nedges: [[hall, study], [hall, loft]]\n")
    gsmloc("evaluate", site, "--report", tmp_path / "report.html")
    page = Page(tmp_path / "report.html")
    assert [svg["aria-label"] for svg in page.all("svg")] == [
        "Accuracy by zone",
        "Confusion matrix",
        "Zones over time",
        "Accuracy by day",
        "Mean spectra by zone",
    ]
    assert len(page.all("polygon")) == 3
    assert "loft: not tested" in page.texts
    assert any(tile.get("title", "").startswith("kitchen: ") for tile in page.all("div"))


def test_an_installed_site_gets_its_floor_plans(gsmloc, tmp_path):
    gsmloc("evaluate", "station", "sim:station?count=200", "--report", tmp_path / "report.html")
    page = Page(tmp_path / "report.html")
    assert [text for text in page.texts if text.startswith("Floor")] == [
        f"Floor {floor}" for floor in (0, -1, -2)
    ]
    assert len(page.all("polygon")) == 8


def test_the_trace_and_matrix_show_what_happened(site_of, survey, tmp_path):
    trace = trace_of(["hall"] * 3 + ["study"] * 3, ["hall"] * 4 + ["", "study"])
    page = report_of(site_of(survey()), trace, tmp_path / "report.html")
    lines = {path.get("class"): path["d"] for path in page.all("path")}
    assert lines["truth"] == "M0 1.50h3M3 2.50h3"
    assert lines["tracked"] == "M4 0.67h1M0 1.67h4M5 2.67h1"
    assert "study tracked as unknown: 1 (33.3%)" in page.texts
    assert "study: 33.3% of 3 scans" in [tile.get("title") for tile in page.all("div")]


def test_names_stay_text_and_nothing_is_fetched(gsmloc, site_of, survey, tmp_path):
    scans = survey(zones=(HOSTILE, "café"))
    scans.devices[:] = HOSTILE
    scans.channels = ("<img src=x>", *scans.channels[1:])
    site = site_of(scans, f"name: '{HOSTILE}'\npreset: tian2015\nedges: [['{HOSTILE}', café]]\n")
    gsmloc("train", site)
    write_table(scans, tmp_path / "test.csv")
    gsmloc("evaluate", site, tmp_path / "test.csv", "--report", tmp_path / "report.html")
    page = Page(tmp_path / "report.html")
    assert not page.all("script") + page.all("img")
    assert {HOSTILE, f"Device {HOSTILE}", f"{HOSTILE}: evaluation", "café"} <= set(page.texts)
    assert [a.get("href", a.get("src")) for _, a in page.tags if {"href", "src"} & set(a)] == [
        "data:,"
    ]


def test_249_zones_and_a_long_trace_in_a_browser(browser, site_of, survey, tmp_path):
    zones = [f"room {number}" for number in range(249)]
    random = np.random.default_rng(0)
    truth = np.repeat(np.arange(249), 80)
    tracked = (truth + (random.random(len(truth)) < 0.3) * random.integers(1, 4, len(truth))) % 249
    trace = trace_of(np.array(zones)[truth], np.array(zones)[tracked], np.arange(len(truth)) * 9)
    path = tmp_path / "report.html"
    report_of(site_of(survey(days=1, zones=zones, each=2, channels=100)), trace, path)
    assert path.stat().st_size < 1_000_000
    browser.get(path.as_uri())
    assert len(browser.find_elements("css selector", ".tiles .zone")) == 249
    assert len(browser.find_elements("css selector", ".right rect")) == 249
    page = "document.documentElement"
    assert browser.execute_script(f"return {page}.scrollWidth <= {page}.clientWidth")
    assert browser.get_log("browser") == []


def test_advice_names_the_zone_and_the_remedy():
    pairs = [("loft", "hall")] * 5 + [("study", "hall")] * 9 + [("bath", "hall")] * 4
    pairs += [("hall", "hall")] * 30
    evaluation = Evaluation.of(trace_of(*zip(*pairs, strict=True)))
    surveyed = {"hall": 100, "study": 100, "bath": 10, "cellar": 100}
    lines = advice(evaluation, ZoneGraph(edges=[("hall", "study")]), surveyed, survey_days=1)
    assert [line.partition(":")[0] for line in lines] == [
        "Survey loft",
        "Survey study again",
        "Survey bath again",
        "Survey on another day, at another hour",
        "Record a test in cellar",
    ]
    assert "They adjoin" in lines[1]
    assert "10 survey scans, where 100 is usual" in lines[2]


def test_advice_notices_a_fall_and_is_quiet_otherwise():
    def advised(second_day):
        trace = trace_of(["a"] * 80, ["a"] * 40 + second_day, [0] * 40 + [90_000] * 40)
        return advice(Evaluation.of(trace), ZoneGraph(), {"a": 9}, survey_days=2)

    assert "fell from 100.0% on 1970-01-01 to 85.0%" in advised(["a"] * 34 + ["b"] * 6)[0]
    assert advised(["a"] * 40)[0].startswith("Nothing stands out")
