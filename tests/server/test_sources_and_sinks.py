"""`serve --source` and `serve --to`, with a third party's scanner, sink and adapter."""

import json
import os
import socket
from dataclasses import replace

import pytest

from gsmloc_core import Site, write_table
from gsmloc_server.sinks.sender import Sender
from launching import until
from server.harness import CHANNELS, batch, gsmloc, levels, scans

PLUGIN = """
import json, threading
from pathlib import Path

from gsmloc_core import Engine, Scan, Scanner, ScannerError, hookimpl
from gsmloc_core.plugin.sinks import Sink


class Plugged(Scanner):
    '''Gives the scan in its file again and again, and fails without one.'''

    def __init__(self, target="", url=""):
        self.file, self.closed = Path(target), threading.Event()

    def scans(self):
        while not self.closed.wait(0.05):
            if not self.file.exists():
                raise ScannerError("it is unplugged")
            yield Scan(**json.loads(self.file.read_text()) | {"offline": frozenset({"rx:off"})})

    def close(self):
        self.closed.set()
        self.file.with_suffix(".closed").touch()


class Moody(Sink):
    '''Fails on the device "bad", and hangs on "slow" while the file `hang` is there.'''

    def write(self, block):
        if "bad" in block.devices:
            raise RuntimeError("out of paper")
        while Path(__file__).with_name("hang").exists():
            threading.Event().wait(0.02)


def track(engine, scans, real=Engine.track):
    with Path(__file__).with_name("offline").open("a") as log:
        log.writelines(f"{d} {c}\\n" for d in scans.devices for c in scans.offline)
    return real(engine, scans)


Engine.track = track


@hookimpl
def register_scanners(register):
    register("plugged", Plugged, "")


@hookimpl
def register_estimate_sinks(register):
    register("moody", Moody, "")
"""


@pytest.fixture
def plugin(tmp_path):
    """The environment in which the plugin is installed."""
    (tmp_path / "third.py").write_text(PLUGIN)
    (info := tmp_path / "third-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: third\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[gsmloc]\nthird = third\n")
    return {"PYTHONPATH": os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])}


def plug(path, **scan):
    path.with_suffix(".new").write_text(json.dumps(scan))
    path.with_suffix(".new").replace(path)


def test_a_failing_source_is_reported_and_retried(serve, original, plugin, tmp_path):
    radio = tmp_path / "radio"
    served = serve(original, "--source", f"plugged:{radio}?url=mqtt://a:hunter2@b", env=plugin)
    assert "unplugged" in until(lambda: served.state()["problem"])
    assert served.get("/health").json()["status"] == "degraded"
    assert served.locate("posted", "hall") == "hall"
    plug(radio, levels=levels("kitchen"))
    until(lambda: served.zones().get(socket.gethostname()) == "kitchen")
    assert served.get("/health").json()["status"] == "ok"
    radio.with_suffix(".closed").unlink()
    served.stop()
    assert radio.with_suffix(".closed").exists()
    assert "works again" in served.log
    assert "hunter2" not in served.log


def test_sources_are_gathered_and_one_outlives_the_other(serve, original, plugin, tmp_path):
    hall = list(levels("hall").items())
    for name, half in (("a", hall[:12]), ("b", hall[12:])):
        plug(tmp_path / name, levels=dict(half), device="pi")
    options = [word for name in "ab" for word in ("--source", f"HOME=plugged:{tmp_path / name}")]
    served = serve(original, "office", *options, env=plugin)
    until(lambda: served.zones() == {"pi": "hall"})
    heard = served.get("/api/v1/location/home/pi").json()["sensors"]["s"]
    assert sum(map(len, heard.values())) == len(CHANNELS)
    assert served.get("/api/sites/office/devices").json() == []
    (tmp_path / "b").unlink()
    until(lambda: served.state()["problem"])
    plug(tmp_path / "a", levels=levels("kitchen"), device="tag")
    until(lambda: served.zones().get("tag") == "kitchen")


def test_a_recording_is_tracked_once_and_its_zones_are_not_stored(serve, home, tmp_path):
    write_table(scans("hall", 50), tmp_path / "walk.csv")
    served = serve(home, "--source", tmp_path / "walk.csv", "--to", tmp_path / "out.csv")
    until(lambda: "has ended" in served.log)
    assert served.metric("gsmloc_scans_total") == 50
    served.stop()
    assert (tmp_path / "out.csv").read_text().count(",phone,hall,") == 50
    assert len(list(Site.open(home).surveys)) == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--source", "sim:office"], "as in --source 'Home=sim:office'"),
        (["--source", "hom=sim:office"], "did you mean 'home'"),
        (["--source", "home=simm:office"], "did you mean 'sim'"),
        (["--to", "out.csv"], "as in --to 'Home=out.csv'"),
    ],
)
def test_an_unclear_source_or_sink_stops_the_start(original, options, cause, tmp_path):
    result = gsmloc("serve", original, "office", "--port", 0, *options, cwd=tmp_path)
    assert result.returncode
    assert cause in result.stderr


def test_offline_receivers_reach_the_engine_by_every_way_in(serve, original, plugin, tmp_path):
    plug(tmp_path / "radio", levels=levels("hall"), device="source")
    served = serve(original, "--source", f"plugged:{tmp_path / 'radio'}", env=plugin)
    site, off = "/api/sites/home", {"offline": ["RX:off"]}
    served.post(f"{site}/scan", {"device": "scan", "levels": levels("hall")} | off)
    served.post(f"{site}/scans", batch(scans("hall", 2, "scans")) | off)
    reading = {"device": "readings", "channel": "rx:on", "level": -70}
    served.post(f"{site}/readings", {"readings": [reading], "online": {"rx:off": False}})
    with Sender(served.url) as sender:
        sender.write(replace(scans("hall", 2, "sender"), offline=frozenset({"rx:off"})))
    ways = {f"{way} rx:off" for way in ("source", "scan", "scans", "readings", "sender")}
    until(lambda: set((tmp_path / "offline").read_text().splitlines()) == ways)


def test_a_sink_that_fails_or_hangs_holds_up_nothing(serve, original, plugin, broker, tmp_path):
    heard = broker.subscriber()
    served = serve(original, "--to", "moody://host/SECRET", "--to", broker.url, env=plugin)
    assert served.locate("bad", "hall") == "hall"
    assert until(lambda: served.state()["problem"]) == "the sink moody://host failed: out of paper"
    (tmp_path / "hang").touch()
    assert served.locate("ann", "kitchen") == "kitchen"
    until(lambda: heard.places("gsmloc/home/ann/state") == ["kitchen"])
    (tmp_path / "hang").unlink()
    until(lambda: not served.state()["problem"])
