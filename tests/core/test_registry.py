from dataclasses import dataclass
from types import SimpleNamespace
from typing import Literal

import pytest

from gsmloc_core import InputError, PluginError, Registry, Scan, Scanner, hookimpl, open_scanner


@dataclass
class Knobs(Scanner):
    target: str = ""
    gain: float = 1.0
    max_count: int | None = 5
    band: Literal["low", "high"] = "low"
    loud: bool = False
    label: str = ""

    def scans(self):
        yield Scan({"a": -self.gain})


def plugin(name, target):
    @hookimpl
    def register_scanners(register):
        register(name, target)

    return SimpleNamespace(register_scanners=register_scanners)


@pytest.fixture
def registry():
    return Registry({"mine": plugin("knobs", Knobs)})


def test_options_arrive_with_their_types(registry):
    scanner = open_scanner("Knobs:a:b?gain=.5&Max-Count=none&band=HIGH&loud&label=01", registry)
    assert scanner == Knobs("a:b", 0.5, None, "high", True, "01")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("knob:", "no scanner named 'knob'.*did you mean 'knobs'"),
        ("knobs:?gian=2", "no option 'gian'; did you mean 'gain'"),
        ("knobs:?gain=high", "option gain: 'high' will not do"),
        ("knobs:?band=hihg", "did you mean 'high'"),
        ("knobs", "no such file; for the scanner, type knobs:"),
        (r"C:\walk.csv", "no such file"),
    ],
)
def test_a_misspelling_gets_a_suggestion(registry, source, message):
    with pytest.raises(InputError, match=message):
        open_scanner(source, registry)


def test_an_existing_path_is_never_a_scanners_name(registry, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "knobs:x?y").write_text("b\n-70\n")
    assert [dict(scan.levels) for scan in open_scanner("knobs:x?y", registry)] == [{"b": -70}]


def test_two_plugins_with_one_name_are_both_named():
    registry = Registry({"one": plugin("knobs", Knobs), "two": plugin("Knobs", Knobs)})
    with pytest.raises(PluginError, match="one and two both register the scanner 'knobs'"):
        registry.load("scanner", "knobs")
    assert registry.load("scanner", "replay")


def test_broken_plugins_are_named_and_harm_nothing_else(tmp_path, monkeypatch, gsmloc):
    sources = {
        "crashes": "raise RuntimeError('no dongle')",
        "misspelt": "from gsmloc_core import hookimpl\n"
        "@hookimpl\ndef register_scaners(register): ...",
        "hollow": "from gsmloc_core import hookimpl\n"
        "@hookimpl\ndef register_scanners(register): register('hollow', 'nowhere:Scanner')",
    }
    for name, source in sources.items():
        (tmp_path / f"{name}.py").write_text(source)
    (info := tmp_path / "bad-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: bad\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[gsmloc]\n" + "".join(f"{n}={n}\n" for n in sources))
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "scans.csv").write_text("a\n-70\n")

    result = gsmloc("scan", tmp_path / "scans.csv")
    assert result.out == "time,device,zone,a\n,,,-70\n"
    assert "plugin crashes failed to load: no dongle" in result.err
    assert "did you mean 'register_scanners'" in result.err
    assert "scanner 'hollow' of plugin hollow failed to load" in result.err
    assert gsmloc("plugins").out.count("BROKEN") == 3
