"""The reference covers every hook and contract, and its examples work."""

import inspect
import re
import sys
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from unittest import SkipTest

import pytest
import typer
from typer.testing import CliRunner

import gsmloc_core as core
from gsmloc_core import testing, toolkit
from gsmloc_core.model.pipeline import FitContext
from gsmloc_core.plugin import abilities, hookspecs

PAGES = [Path(__file__).parents[2] / "docs" / f"{n}.md" for n in ("hooks", "estimators", "sinks")]
PAGE = "\n".join(page.read_text("utf-8") for page in PAGES if page.exists())
EXAMPLES = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


def as_plugin(code, monkeypatch):
    monkeypatch.setitem(sys.modules, "example", module := ModuleType("example"))
    exec(code, vars(module))
    return {"example": module}


@pytest.fixture
def example(monkeypatch):
    def load(hook, name=""):
        found = (code for code in EXAMPLES if f"def {hook}(" in code.partition("@hookimpl")[2])
        return as_plugin(next(code for code in found if name in code), monkeypatch)

    return load


def test_every_hook_is_there_with_its_signature():
    hooks = vars(core.Registry().manager.hook)
    specs = {name: hook.spec for name, hook in hooks.items() if hook.has_spec()}
    assert {name for name in vars(hookspecs) if name.startswith("register_")} <= specs.keys()
    for name, spec in specs.items():
        heading = "### " if spec.namespace is hookspecs else ""
        assert f"{heading}`{name}({', '.join(spec.argnames)})`" in PAGE
    assert set(re.findall(r"### `(\w+)\(", PAGE)) <= specs.keys()


@pytest.mark.parametrize("contract", [core.Scanner, core.Tracker, core.Adapter, core.Watcher])
def test_every_member_of_a_contract_is_there(contract):
    for name in {*vars(contract), *inspect.get_annotations(contract)}:
        assert name.startswith("_") or re.search(rf"`{name}[`(]", PAGE), name


def test_every_optional_ability_is_there():
    protocols = [
        name
        for name, each in vars(abilities).items()
        if inspect.isclass(each) and each.__module__ == abilities.__name__
    ]
    assert len(protocols) > 5
    assert [name for name in protocols if f"| `{name}` |" not in PAGE] == []


def test_all_that_fit_may_ask_for_is_there():
    assert len(FitContext.names()) > 5
    assert [name for name in FitContext.names() if f"| `{name}` |" not in PAGE] == []


@pytest.mark.parametrize(
    ("contract", "name"),
    [
        (testing.ScannerContract, "levels:walk.levels"),
        (testing.TransformContract, "below-strongest"),
        (testing.ClassifierContract, "naive?smoothing=0.1"),
        (testing.ClassifierContract, "centroid"),
        (testing.TrackerContract, "sticky"),
        (testing.AdapterContract, "newcomers"),
    ],
)
def test_an_example_keeps_its_contract(example, tmp_path, monkeypatch, contract, name):
    monkeypatch.chdir(tmp_path)
    Path("walk.levels").write_text('{"a": -70}\n{"b": -80}\n')
    settings = {
        "name": name,
        "plugins": example(f"register_{contract.kind}s", re.split("[:?]", name)[0]),
    }
    suite = type("Suite", (contract,), settings)()
    for rule in contract.rules():
        with suppress(SkipTest):  # an ability that the example lacks
            getattr(suite, rule)()


@pytest.mark.parametrize(
    "code",
    [code for code in EXAMPLES if "@hookimpl" in code],
    ids=lambda code: re.findall(r"def (register_\w+)", code)[0],
)
def test_every_example_loads(code, monkeypatch):
    registry = core.Registry(as_plugin(code, monkeypatch))
    assert registry.failures == {}
    assert [entry.load() for entry in registry.entries() if entry.plugin == "example"]


def test_the_example_preset_trains(example):
    registry = core.Registry(example("register_presets"))
    survey = toolkit.TrainingSet.of(testing.toy_survey())
    assert (
        toolkit.fit_model(survey, registry.load("preset", "quick"), registry).calibration.accuracy
        > 0.9
    )


def test_the_example_command_runs(example, tmp_path):
    (tmp_path / "site.yaml").write_text("name: lab\nedges: [[hall, study]]\n")
    app = typer.Typer()
    app.command()(core.Registry(example("register_commands")).load("command", "doors"))
    assert re.search(r"hall\W+study", CliRunner().invoke(app, [str(tmp_path)]).output)


def test_the_example_hook_makes_a_new_kind(example):
    assert core.Registry(example("register_hookspecs")).load("alarm", "print") is print
