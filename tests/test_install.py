"""The built wheel, installed in a new environment and run far from the checkout."""

import json
import site
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", folder / "dist", ROOT]
    subprocess.run(build, check=True, capture_output=True)
    venv.create(folder / "env")
    paths = sysconfig.get_paths("venv", {"base": folder / "env", "platbase": folder / "env"})
    (wheel,) = folder.glob("dist/*.whl")
    pip = [sys.executable, "-m", "pip", "--python", folder / "env"]
    subprocess.run([*pip, "install", "--no-index", "--no-deps", wheel], check=True)
    # Borrow the libraries. Their folder's own .pth files, which lead to the checkout, are not read.
    Path(paths["purelib"], "libraries.pth").write_text("\n".join(site.getsitepackages()))
    (folder / "empty").mkdir()

    def run(*words):
        command = [Path(paths["scripts"], "gsmloc"), *words]
        return subprocess.run(command, cwd=folder / "empty", capture_output=True, text=True)

    return run


@pytest.mark.parametrize("words", [["demo"], ["demo", "station"]])
def test_the_demo_runs_from_an_empty_folder(installed, words):
    result = installed(*words)
    assert result.returncode == 0, result.stderr
    assert "%" in result.stdout


def test_every_plugin_and_site_is_in_the_wheel(installed):
    entries = json.loads(installed("plugins", "--json").stdout)
    assert not [entry for entry in entries if "BROKEN" in entry["summary"]]
    assert {entry["plugin"] for entry in entries} >= {p.name for p in ROOT.glob("plugins/gsmloc_*")}
    assert {"office", "station"} <= {entry["name"] for entry in entries}
    assert installed("new-plugin", "probe").returncode == 0
