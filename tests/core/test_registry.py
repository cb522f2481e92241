from dataclasses import dataclass
from types import SimpleNamespace
from typing import Literal

import pytest

from gsmloc_core import (
    InputError,
    PluginError,
    Registry,
    Scan,
    Scanner,
    hookimpl,
    hookspec,
    open_scanner,
)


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


def hooks(**functions):
    return SimpleNamespace(**functions)


@pytest.mark.parametrize("style", ["wrapper", "hookwrapper"])
def test_a_wrapper_runs_once_around_the_others_and_owns_what_it_registers(style):
    calls = []

    @hookimpl(**{style: True})
    def around(register):
        calls.append("before")
        register("early", Knobs)
        results = yield
        calls.append("after")
        register("late", Knobs)
        return results

    plugins = {
        "around": hooks(register_scanners=around),
        "no-arguments": hooks(register_scanners=hookimpl(lambda: calls.append("plain"))),
        "first": hooks(register_scanners=hookimpl(tryfirst=True)(lambda: calls.append("first"))),
        "mine": plugin("knobs", Knobs),
    }
    registry = Registry(plugins, installed=False)
    assert calls == ["before", "first", "plain", "after"]
    owners = {entry.name: entry.plugin for entry in registry.entries("scanner")}
    assert owners == {"early": "around", "late": "around", "knobs": "mine"}


def fails_before(register):
    register("bad", Knobs)
    raise RuntimeError("no dongle")
    yield


def fails_after(register):
    register("bad", Knobs)
    yield
    raise SystemExit("no dongle")


def never_yields(register):
    yield from ()


def yields_twice(register):
    yield
    yield


def fails_plainly(register):
    register("bad", Knobs)
    raise RuntimeError("no dongle")


@pytest.mark.parametrize(
    "function",
    [
        *map(hookimpl(wrapper=True), (fails_before, fails_after, never_yields, yields_twice)),
        hookimpl(fails_plainly),
        hookimpl(lambda register, colour: None),
    ],
)
def test_a_failing_hook_loses_only_its_own_plugin(function, caplog):
    bad = hooks(
        register_scanners=function, register_presets=hookimpl(lambda register: register("bad", 1))
    )
    plugins = {"one": plugin("one", Knobs), "bad": bad, "two": plugin("two", Knobs)}
    registry = Registry(plugins, installed=False)
    assert list(registry.failures) == ["bad"]
    assert (registry.names("scanner"), registry.names("preset")) == (["one", "two"], [])
    assert not registry.manager.has_plugin("bad")
    assert len(caplog.records) == 1


class AlarmHooks:
    @hookspec
    def register_alarms(self, register, volume): ...

    @hookspec
    def zone_entered(self, zone): ...


ALARMS = hooks(register_hookspecs=hookimpl(lambda manager: manager.add_hookspecs(AlarmHooks)))


def test_hooks_with_other_arguments_are_called_by_their_owner():
    bell = hooks(
        register_alarms=hookimpl(lambda volume, register: register("bell", volume)),
        zone_entered=hookimpl(lambda zone: f"ring in {zone}"),
    )
    registry = Registry({"bell": bell, "alarms": ALARMS}, installed=False)
    assert registry.manager.hook.zone_entered(zone="hall") == ["ring in hall"]
    with pytest.raises(PluginError, match=r"registry\.collect\('register_alarms'"):
        registry.names("alarm")
    registry.collect("register_alarms", volume=11)
    assert registry.load("alarm", "bell") == 11


def test_a_wrong_implementation_is_not_blamed_on_the_hooks_owner():
    wrong = hooks(register_alarms=hookimpl(lambda loudness: None))
    right = hooks(zone_entered=hookimpl(lambda zone: zone))
    registry = Registry({"wrong": wrong, "alarms": ALARMS, "right": right}, installed=False)
    assert list(registry.failures) == ["wrong"]
    assert "loudness" in registry.failures["wrong"]
    assert registry.manager.hook.zone_entered(zone="hall") == ["hall"]


def test_a_third_partys_scanner_takes_the_place_of_a_built_in(caplog):
    caplog.set_level("INFO", "gsmloc")
    registry = Registry({"mine": plugin("sim", Knobs)})
    assert [found for entry, found in registry.loadable("scanner") if entry.name == "sim"] == [
        Knobs
    ]
    assert not caplog.messages
    assert open_scanner("sim:a", registry) == open_scanner("SIM:a", registry) == Knobs("a")
    assert caplog.messages == ["using the scanner 'sim' of plugin mine, not the built-in one"]


def test_two_third_parties_still_clash_over_a_built_ins_name():
    registry = Registry({"one": plugin("sim", Knobs), "two": plugin("sim", Knobs)})
    with pytest.raises(PluginError, match=r"^one and two both register"):
        registry.load("scanner", "sim")


def test_a_stage_that_models_name_is_never_replaced():
    mine = hooks(register_classifiers=hookimpl(lambda register: register("knn", Knobs)))
    with pytest.raises(PluginError, match="gsmloc_classifiers and mine both register"):
        Registry({"mine": mine}).load("classifier", "knn")
