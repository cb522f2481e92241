"""Generated plugins, the tutorial's and the example, built as wheels and installed by pip."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

from gsmloc_core.launcher.new_plugin import new_plugin

ROOT = Path(__file__).parents[2]
KINDS = ["scanner", "transform", "classifier", "tracker", "adapter"]
NAMES = ["beacons", "termux", *(f"my-{kind}" for kind in KINDS)]
TUTORIAL = dict(
    re.findall(
        r"```python\n# (\S+)\n(.*?)```",
        (ROOT / "docs" / "writing-plugins.md").read_text("utf-8"),
        re.DOTALL,
    )
)


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """Runs a module where all the plugins are installed."""
    folder = tmp_path_factory.mktemp("plugins")
    with contextlib.chdir(folder):
        for kind in KINDS:
            new_plugin(f"my-{kind}", kind)
        new_plugin("beacons")
    for path, code in TUTORIAL.items():
        assert (folder / "gsmloc-beacons" / path).exists()
        (folder / "gsmloc-beacons" / path).write_text(code)
    shutil.copytree(ROOT / "examples" / "gsmloc-termux", folder / "gsmloc-termux")

    def run(*arguments):
        environment = os.environ | {
            "PYTHONPATH": str(folder / "installed"),
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        }
        command = [sys.executable, "-m", *arguments]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    projects = [WheelBuilder(str(project)) for project in folder.glob("gsmloc-*")]
    wheels = [wheel for project in projects for wheel in project.build(versions=["standard"])]
    # Without an index, this fails if a plugin asks for a package called gsmloc.
    run("pip", "install", "--isolated", "--no-index", "--target", "installed", *wheels)
    return run


def test_installed_plugins_are_listed(python):
    rows = json.loads(python("gsmloc_core", "plugins", "--json"))
    listed = {(row["kind"], row["name"]) for row in rows if "BROKEN" not in row["summary"]}
    assert {("scanner", "termux"), *((kind, f"my-{kind}") for kind in KINDS)} <= listed


def test_the_generated_scanner_scans(python):
    header, *rows = python("gsmloc_core", "scan", "my-scanner:", "--count", "3").splitlines()
    assert header.endswith("my-scanner:3")
    assert len(rows) == 3


def test_their_own_tests_pass(python):
    report = python("pytest", "-v", "--rootdir=.", *map("gsmloc-{}".format, NAMES))
    assert set(re.findall(r"gsmloc-([\w-]+).tests.*(?:PASSED|SKIPPED)", report)) == set(NAMES)


def test_a_minimal_scanner_is_at_most_25_lines(gsmloc, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "gsmloc scan ble-tag: --count 3" in gsmloc("new-plugin", "gsmloc-BLE_tag").out
    code = "".join(path.read_text() for path in Path("gsmloc-ble-tag/src").rglob("*.py"))
    assert 0 < len(code.splitlines()) <= 25


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        *(
            ([name], "will not do")
            for name in ("x", "9lives", "a b", "../up", "née", "a--b", 'a"b')
        ),
        *(([name], "taken") for name in ("tems", "core", "none")),
        (["hmm", "--kind", "tracker"], "taken"),
        (["kept"], "exists already"),
        (["fine", "--kind", "gadget"], "classifier"),
    ],
)
def test_a_bad_name_writes_nothing(gsmloc, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    Path("gsmloc-kept").mkdir()
    assert message in gsmloc("new-plugin", *arguments, check=False).error
    assert [path.name for path in tmp_path.rglob("*")] == ["gsmloc-kept"]
