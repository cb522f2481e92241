"""Live sweeps, from stand-ins for the programs and from the real ones without a receiver."""

import os
import shutil
import signal
import subprocess
import sys
import time
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest

from gsmloc_core import InputError, ScannerError, ScannerTimeoutError, open_scanner
from gsmloc_core.basics.channels import FULL_BAND, GSM900
from gsmloc_core.testing import ScannerContract
from gsmloc_sweep.scanner import SweepScanner
from sweep.writers import carriers, hackrf_sweep, rtl_power, soapy_power

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the stand-ins are shell scripts")

AIR = carriers({938.4e6: -20})
R820T = "Found Rafael Micro R820T tuner\n[R82XX] PLL not locked!"
FOREVER = "while cat rows; do sleep 0.02; done"


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")

    def install(name="rtl_power", rows=None, says=R820T, then=FOREVER):
        (tmp_path / "rows").write_text("".join(rows or rtl_power(AIR)))
        (tmp_path / "says").write_text(says + "\n")
        script = f'#!/bin/sh\ncd "{tmp_path}"\necho "$*" >arguments\necho $$ >pid\ncat says >&2\n'
        (tmp_path / name).write_text(script + then + "\n")
        (tmp_path / name).chmod(0o755)

    return install


def scans(source, count=2):
    with open_scanner(source) as scanner:
        return list(islice(scanner, count))


class TestLiveSweeps(ScannerContract):
    name = "sweep:rtl_power"

    @pytest.fixture(autouse=True)
    def program(self, install):
        install()


@pytest.mark.parametrize(
    ("source", "rows", "arguments", "channels"),
    [
        (
            "rtl_power",
            rtl_power(AIR),
            "-f 925000000:960000000:25k -g 30 -c 30% -i 2 -",
            GSM900.channels,
        ),
        (
            "rtl_power?band=938M:939M&gain=19.7&interval=5&receiver=1&ppm=-3",
            rtl_power(AIR),
            "-f 938000000:939000000:25k -g 19.7 -c 30% -i 5 -d 1 -p -3 -",
            [f"gsm900:{arfcn}" for arfcn in range(16, 20)],
        ),
        (
            "hackrf_sweep",
            hackrf_sweep(AIR) + hackrf_sweep(AIR, 1805e6, 1880e6),
            "-f 925:960 -f 1805:1880 -w 40000 -l 24 -g 20 -a 0",
            FULL_BAND,
        ),
        (
            "soapy_power?receiver=driver=airspy",
            soapy_power(AIR),
            "-f 925000000:960000000 -B 25k -k 20 -g 30 -T 2 -F rtl_power -c -d driver=airspy",
            GSM900.channels,
        ),
    ],
    ids=["rtl_power", "its options", "hackrf_sweep", "soapy_power"],
)
def test_the_program_runs_with_a_fixed_gain(install, tmp_path, source, rows, arguments, channels):
    install(source.partition("?")[0], rows, says=R820T if "rtl" in source else "")
    for scan in scans(f"sweep:{source}"):
        assert set(scan.levels) == set(channels)
        assert scan.levels["gsm900:17"] == pytest.approx(-20, abs=0.9)
    assert (tmp_path / "arguments").read_text().strip() == arguments


@pytest.mark.parametrize("options", ["", "?timezone=Europe/Paris"])
def test_live_sweeps_have_true_times_in_any_zone(install, time_zone, options):
    time_zone("Asia/Tokyo")
    stamped = 'sed "s/^[^,]*, [^,]*/$(date "+%Y-%m-%d, %H:%M:%S")/" rows rows rows; exec sleep 60'
    install(then=stamped)
    before = time.time()
    [scan] = scans(f"sweep:rtl_power{options}", 1)
    assert before - 1 <= scan.time <= time.time()


def test_a_receiver_that_measures_nothing_is_an_error(install):
    install(rows=rtl_power(lambda hz: -np.inf))
    with pytest.raises(ScannerError, match="measured nothing"):
        scans("sweep:rtl_power")


def test_hackrf_gains_and_ranges_are_ones_that_it_takes():
    for gain in range(0, 103, 2):
        words = SweepScanner("hackrf_sweep", gain=gain)._receiver.arguments
        lna, vga = (int(words[words.index(flag) + 1]) for flag in ("-l", "-g"))
        assert (lna + vga, lna in range(0, 41, 8), vga in range(0, 63, 2)) == (gain, True, True)
    words = SweepScanner("hackrf_sweep", band="791.5-796,801-821,gsm900")._receiver.arguments
    assert words[:4] == ["-f", "791:821", "-f", "925:960"]


@pytest.mark.parametrize(
    ("says", "source", "message"),
    [
        (R820T, "rtl_power?band=dcs1800", "R820T tuner reaches 24-1766 MHz, not 1805-1880"),
        ("", "rtl_power?band=pcs1900", "R820T tuner reaches"),
        ("Found Fitipower FC0012 tuner", "rtl_power", "FC0012 tuner reaches 22-948.6"),
        ("Found Fitipower FC0013 tuner", "rtl_power", "FC0013 tuner reaches 22-948.6"),
        ("Found FCI 2580 tuner", "rtl_power", "FC2580 tuner reaches"),
        ("Found Elonics E4000 tuner", "rtl_power?band=1000-1300", "52-1100 and 1250-2200"),
        (R820T, "soapy_power?band=dcs1800", "R820T tuner reaches"),
        ("", "hackrf_sweep?band=7000-8000", "HACKRF tuner reaches"),
        ("", "rtl_power?band=gsm850,gsm900", "one range at a time"),
        ("", "rtl_power?gain=300", "gain"),
        ("", "hackrf_sweep?gain=31", "even gain"),
    ],
)
def test_what_the_receiver_cannot_do_is_refused(install, says, source, message):
    install(source.partition("?")[0], says=says)
    with pytest.raises(InputError, match=message):
        scans(f"sweep:{source}")


def test_an_e4000_reaches_dcs(install):
    install(rows=rtl_power(low=1805e6, high=1880e6), says="Found Elonics E4000 tuner")
    assert len(scans("sweep:rtl_power?band=dcs1800")[0].levels) == 374


@pytest.mark.parametrize(
    ("says", "then", "message"),
    [
        ("usb_claim_interface error -6", "exit 1", "receiver is busy"),
        ("usb_open error -3", "exit 1", "udev rules"),
        ("it broke\nUsage:\n\t[-h]", "exit 1", r"stopped \(it broke\)"),
        (R820T, "cat rows rows", "rtl_power stopped"),
        (R820T, f"echo '[R82XX] No valid PLL values for 9 Hz!' >&2; {FOREVER}", "failed to tune"),
        (
            R820T,
            f"cat rows rows; echo 'rtlsdr_demod_write_reg failed with -4' >&2; {FOREVER}",
            "unplugged",
        ),
    ],
)
def test_failures_are_explained(install, says, then, message):
    install(says=says, then=then)
    with pytest.raises(ScannerError, match=message):
        scans("sweep:rtl_power", count=50)


def test_a_silent_program_times_out(install):
    install(then="exec sleep 60")
    with pytest.raises(ScannerTimeoutError, match="printed nothing"):
        scans("sweep:rtl_power?timeout=0.2")


def test_a_missing_program_names_its_package(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ScannerError, match="install the package rtl-sdr"):
        scans("sweep:rtl_power")


@pytest.mark.parametrize(
    "then",
    [
        "cat rows rows; exec sleep 60",
        "trap '' TERM; cat rows rows; exec sleep 60",
        'exec yes "$(cat rows)"',
    ],
    ids=["quiet", "ignores SIGTERM", "floods the pipe"],
)
def test_the_program_ends_with_the_scanner(install, tmp_path, then):
    install(then=then)
    scans("sweep:rtl_power", count=1)
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)


@pytest.mark.parametrize("ending", ["SIGKILL", "SIGTERM", "SIGINT"])
def test_the_program_ends_when_we_are_killed(install, tmp_path, ending):
    # The stand-in holds a FIFO open, so reading it ends exactly when the stand-in does.
    os.mkfifo(tmp_path / "alive")
    install(then="exec 3>alive; cat rows rows; exec sleep 600")
    code = (
        "import gsmloc_core, signal\nsignal.signal(2, signal.default_int_handler)\n"
        "with gsmloc_core.open_scanner('sweep:rtl_power') as s: list(s)"
    )
    with (
        subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.DEVNULL) as owner,
        (tmp_path / "alive").open() as alive,
    ):
        owner.send_signal(getattr(signal, ending))
        subprocess.run(["cat"], stdin=alive, timeout=60, check=True)


def test_the_program_ends_though_its_guard_was_killed(install, tmp_path):
    os.mkfifo(tmp_path / "alive")
    install(then="echo $PPID >guard; exec 3>alive; exec sleep 600")
    with open_scanner("sweep:rtl_power") as scanner, (tmp_path / "alive").open() as alive:
        os.kill(int((tmp_path / "guard").read_text()), signal.SIGKILL)
        scanner.close()
        subprocess.run(["cat"], stdin=alive, timeout=60, check=True)


@pytest.mark.parametrize("name", ["rtl_power", "hackrf_sweep"])
def test_the_real_program_takes_our_arguments(name):
    """Both check their arguments before they look for a receiver."""
    if not shutil.which(name):
        pytest.skip(f"{name} is not installed")
    with pytest.raises(ScannerError, match="no receiver was found"):
        scans(f"sweep:{name}?receiver=no-such-serial")


def test_devices_gives_the_source_to_type(monkeypatch, install):
    install("hackrf_sweep")
    ids = [(0x0BDA, 0x2838), (0x0BDA, 0x8153), (0x0CCD, 0x00D3), (0x1D50, 0x6089)]
    attached = [SimpleNamespace(idVendor=vendor, idProduct=product) for vendor, product in ids]
    monkeypatch.setattr("usb.core.find", lambda **_: attached)
    assert [device.source for device in SweepScanner.devices()] == [
        "sweep:rtl_power",
        "sweep:rtl_power?receiver=1",
        "sweep:hackrf_sweep?average=50",
    ]


def test_from_a_live_survey_to_tracked_rooms(gsmloc, install, tmp_path):
    random, site = np.random.default_rng(0), tmp_path / "home"

    def sweeps(carrier):
        air = carriers({carrier: -20})
        heard = lambda hz: air(hz) + random.normal()  # noqa: E731
        return [row for _ in range(12) for row in rtl_power(heard, 937e6, 941e6)]

    rooms = {"hall": 938.4e6, "kitchen": 939.6e6}
    gsmloc("init", site)
    for room, carrier in rooms.items():
        install(rows=sweeps(carrier))
        gsmloc("survey", site, "sweep:rtl_power", "--zone", room, "--count", 12)
    gsmloc("train", site, "--classifier", "lda")
    (tmp_path / "walk.csv").write_text("".join(sweeps(rooms["kitchen"])))
    rows = gsmloc("track", site, tmp_path / "walk.csv").out.splitlines()[1:]
    assert [row.split(",")[2] for row in rows] == ["kitchen"] * 12
    assert "relative dB" in gsmloc("track", site, "sim:office", check=False).error
