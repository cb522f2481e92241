import json
import re
import socket
import sys
from pathlib import Path
from types import ModuleType

import pytest

from gsmloc_core import read_table
from gsmloc_core.testing.sinks import EstimateSinkContract, ScanSinkContract
from rooms import assert_same, saved, trained_site, walk

PLUGIN = '''
import json

from gsmloc_core import hookimpl
from gsmloc_core.plugin.sinks import Sink


class Diary(Sink):
    def __init__(self, url, site="", retries: int = 0):
        self.events = [url, site, retries]

    def open(self):
        self.events.append("open")

    def write(self, block):
        self.events.append(len(block))

    def close(self):
        print(json.dumps([*self.events, "close"]))

    def abort(self):
        print(json.dumps([*self.events, "abort"]))


class Plain:
    """Any context manager with `write` is a sink."""

    def __init__(self, url, *, unit=None):
        self.unit = unit

    def __enter__(self):
        return self

    def write(self, block):
        print(self.unit, len(block))

    def __exit__(self, *exception):
        pass


@hookimpl
def register_estimate_sinks(register):
    register("diary", Diary)
    register("mqtt", Diary)


@hookimpl
def register_scan_sinks(register):
    register("plain", Plain)
'''


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(walk()[:5], "walk.csv")


@pytest.fixture
def installed(tmp_path, monkeypatch):
    trained_site(tmp_path / "flat")
    Path("diaries.py").write_text(PLUGIN)
    (info := Path("diaries-1.dist-info")).mkdir()
    (info / "METADATA").write_text("Name: diaries\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[gsmloc]\ndiaries=diaries\n")
    monkeypatch.syspath_prepend(tmp_path)
    yield
    del sys.modules["diaries"]


def test_a_third_partys_sink_works_from_the_launcher(gsmloc, installed):
    url = "Diary://host/path?retries=3&key=theirs"
    out = gsmloc("track", "flat", "walk.csv", "--to", url, "--to", "out.csv").out
    assert json.loads(out) == [url, "flat", 3, "open", 5, "close"]
    assert len(Path("out.csv").read_text().splitlines()) == 6
    assert gsmloc("scan", "walk.csv?unit=dB", "--to", "plain:").out == "dB 5\n"


def test_a_failed_run_aborts_its_sinks(gsmloc, installed):
    Path("bad.csv").write_text("a\nloud\n")
    result = gsmloc("track", "flat", "bad.csv", "--to", "diary:", "--to", "out.csv", check=False)
    assert json.loads(result.out)[-2:] == ["open", "abort"]
    assert not Path("out.csv").exists()


def test_a_third_partys_sink_takes_the_place_of_a_built_in(gsmloc, installed):
    result = gsmloc("track", "flat", "walk.csv", "--mqtt", "mqtt:a", "--to", "mqtt:b", "--to=x.csv")
    assert sorted(json.loads(line)[0] for line in result.out.splitlines()) == ["mqtt:a", "mqtt:b"]
    assert result.err.count("'mqtt' of plugin diaries, not the built-in one") == 1
    assert "(replaces the built-in)" in gsmloc("plugins").out


def test_a_file_is_a_path_or_a_url(gsmloc):
    urls = ["one.csv", "file:two.tsv", Path("and three.parquet").resolve().as_uri()]
    gsmloc("scan", "walk.csv", *(f"--to={url}" for url in urls))
    for name in ("one.csv", "two.tsv", "and three.parquet"):
        assert_same(read_table(name), walk()[:5])


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("fle://user:secret@host", "no scan sink named 'fle' is installed; did you mean 'file'"),
        ("file://host/out.csv", "names no file here"),
        ("out.xlsx", "choose .csv"),
    ],
)
def test_a_wrong_url_is_refused_before_any_sink_opens(gsmloc, url, message):
    error = gsmloc("scan", "walk.csv?realtime", "--to=a.csv", "--to", url, check=False).error
    assert message in error
    assert "secret" not in error
    assert not Path("a.csv").exists()


class TestScanFile(ScanSinkContract):
    name = "file:scans.parquet"


class TestEstimateFile(EstimateSinkContract):
    name = "file:answers.csv.gz"


def test_the_contract_catches_a_sink_that_changes_its_block(monkeypatch):
    from gsmloc_core.plugin.file_sinks import ScanFile

    monkeypatch.setattr(ScanFile, "write", lambda self, block: block.levels.fill(0))
    with pytest.raises(AssertionError, match="changed the block's levels"):
        TestScanFile().test_takes_blocks_without_changing_them_or_printing()


class TestTheExampleInTheDocs(EstimateSinkContract):
    @pytest.fixture(autouse=True)
    def listener(self):
        page = (Path(__file__).parents[2] / "docs" / "hooks.md").read_text("utf-8")
        self.plugins = {"example": (module := ModuleType("example"))}
        exec(re.search(r"```python\n(import socket.*?)```", page, re.DOTALL)[1], vars(module))
        with socket.socket(type=socket.SOCK_DGRAM) as self.socket:
            self.socket.bind(("127.0.0.1", 0))
            self.name = f"udp://127.0.0.1:{self.socket.getsockname()[1]}?sure=0.8"
            yield

    def test_sends_only_the_sure_answers(self):
        with self.create() as sink:
            for _ in range(2):
                sink.write(self.blocks()[0])
        assert [self.socket.recv(100) for _ in range(2)] == [b"toy/phone: hall"] * 2
