"""From an emulated modem to a tracked room, as a user would go."""

import csv
import os
import subprocess
import sys

import pytest

from gsmloc_core import InputError, Site
from gsmloc_core.testing import ScannerContract
from gsmloc_modem.emulator.air import Air
from gsmloc_modem.emulator.console import obey
from gsmloc_modem.emulator.firmware import Firmware
from modem.fakes import survey, take, telit

ROOMS = ["room1", "room4", "room7"]


@pytest.mark.parametrize(("faults", "unpluggings"), [("none", 0), ("all", 1)])
def test_survey_train_track(gsmloc, plug, tmp_path, faults, unpluggings):
    air = Air("sim:office?period=3")
    emulator = plug(Firmware(air, [faults]))
    gsmloc("init", site := tmp_path / "lab")
    for room in ROOMS:
        obey(f"go {room}", emulator, air)
        gsmloc("survey", site, emulator.source, "--zone", room, "--count", 12)
    assert list(Site.open(site).scans().zones) == [room for room in ROOMS for _ in range(12)]
    gsmloc("train", site)
    for room in ROOMS:
        obey(f"go {room}", emulator, air)
        rows = csv.DictReader(gsmloc("track", site, emulator.source, "--count", 4).out.splitlines())
        assert [row["zone"] for row in rows] == [room] * 4
    assert emulator.unpluggings == unpluggings


def test_a_silent_port_is_one_line(gsmloc, plug, impatient):
    result = gsmloc("scan", plug(telit("silent")).source, check=False)
    assert "did not answer AT" in result.error


@pytest.mark.parametrize("where", [[], ["--port", "0"]], ids=["default", "socket"])
def test_the_emulator_as_a_program(tmp_path, where):
    (table := tmp_path / "scans.csv").write_text("zone,gsm900:3\nhall,-60\nMy Lab,-80\n")
    command = [sys.executable, "-m", "gsmloc_core", "emulate", table, "--zone", "hall", *where]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*command, "--period", "0"], text=True, **pipes) as program:
        try:
            source = program.stdout.readline().strip()
            assert take(source, 2) == [{"gsm900:3": -60}] * 2
            print("go attic\ngo my lab", file=program.stdin, flush=True)
            said = [program.stderr.readline() for _ in range(3)]
            assert "choose from hall, my lab" in said[1]
            assert said[2] == "now in my lab\n"
            assert take(source, 2) == [{"gsm900:3": -80}] * 2
        finally:
            program.terminate()
        assert program.stderr.read() == ""
    assert not os.path.lexists(source.removeprefix("modem:").partition("?")[0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--fault", "nois"], "did you mean 'noise'"),
        (["--dialect", "quectl"], "did you mean 'quectel'"),
        (["--zone", "attic"], "no zone 'attic'"),
        (["--link", "x", "--port", "0"], "give one"),
    ],
)
def test_the_emulator_refuses_bad_arguments(gsmloc, arguments, message):
    assert message in gsmloc("emulate", *arguments, check=False).error


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_the_emulator_never_replaces_a_file(gsmloc, tmp_path):
    (path := tmp_path / "notes").write_text("mine")
    assert "give --link a new path" in gsmloc("emulate", "--link", path, check=False).error
    assert path.read_text() == "mine"


def test_the_console_switches_faults_and_pulls_the_plug(plug):
    air = Air("sim:office")
    emulator = plug(Firmware(air))
    assert obey("faults wrap, Noise", emulator, air) == "faults: noise, wrap"
    assert obey("faults none", emulator, air) == "faults: none"
    assert obey("unplug", emulator, air) == "unplugged for 0.2 s"
    with pytest.raises(InputError, match="go ZONE"):
        obey("go", emulator, air)


class TestLiveContract(ScannerContract):
    @pytest.fixture(autouse=True)
    def modem(self, plug):
        self.name = plug(telit()).source


class TestSavedLogContract(ScannerContract):
    @pytest.fixture(autouse=True)
    def log(self, tmp_path):
        (path := tmp_path / "modem.log").write_bytes(survey("arfcn: 3 rxLev: -80").encode() * 3)
        self.name = f"modem:{path}"
