"""What `scan`, `track` and `evaluate` do to files: the earlier ones, and their own when stopped."""

import contextlib
import gzip
import os
import signal
import subprocess
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

from gsmloc_core import Scan, ScanTable, read_table
from gsmloc_core.tables import recording
from gsmloc_core.tables.write import TableWriter
from launching import LAUNCHER, posix, until
from recordings import FORMATS, WALK, files, record
from rooms import assert_same, saved, trained_site

LIVE = "walk.csv?speed=1e9"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return str(trained_site(tmp_path_factory.mktemp("site") / "flat").folder)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(WALK, tmp_path / "walk.csv")


@pytest.fixture(params=["scan", "track"])
def command(request, site):
    return ["scan"] if request.param == "scan" else ["track", site]


def times_in(name):
    """As another program reads them."""
    if name.endswith("parquet"):
        return (pl.read_parquet(name)["time"].dt.epoch("us") / 1e6).to_list()
    frame = pd.read_csv(name, sep="\t" if "tsv" in name else ",", parse_dates=["time"])
    assert not frame.iloc[:, 3].isna().any()
    return [moment.timestamp() for moment in frame["time"]]


FOREIGN = {
    "marked.csv": b"time,device,zone,a,b\n2026-01-10T12:00:00.000Z,,hall,-70,100\n",
    "seconds.csv": b"time,device,zone,a\n1,,hall,-70\n",
    "old-mac.csv": b"time,device,zone,a\r1,,hall,-70\r",
    "latin.csv": "zone,a\nKüche,-70\n".encode("cp1252"),
    "annotated.csv": b"time,device,zone,confidence,right\n,,hall,0.5,yes\n",
    "quoted.csv": b'"time","device","zone","a"\n"","","hall","-70"\n',
    "notes.txt": b"buy milk",
    "blank-first.csv": b"\n\nzone,a\nhall,-70\n",
    "plain.csv.gz": b"zone,a\nhall,-70\n",
    "other.csv.gz": gzip.compress(b"zone,a\nhall,-70\n"),
    "damaged.parquet": b"PAR1 and no more",
    "photo.jpg": bytes(range(255, 0, -1)),
}


@pytest.mark.parametrize("source", ["walk.csv", LIVE])
def test_a_file_that_is_not_our_output_is_left_as_it_is(gsmloc, command, source):
    for name, content in FOREIGN.items():
        Path(name).write_bytes(content)
    pl.DataFrame({"price": [1.5]}).write_parquet("prices.parquet")
    before = files()
    for name in before.keys() - {"walk.csv"}:
        for option in ("--output", "--to"):
            error = gsmloc(*command, source, option, name, check=False).error
            assert error.startswith(f"gsmloc: {name} exists")
    assert files() == before


@pytest.mark.parametrize("ending", FORMATS)
def test_only_answers_replace_answers(gsmloc, site, ending):
    scans, answers = f"scans.{ending}", f"answers.{ending}"
    gsmloc("scan", "walk.csv", "--output", scans)
    gsmloc("track", site, "walk.csv", "--output", answers)
    before = files()
    for words in (
        ["scan", "walk.csv", "--output", scans],
        ["scan", "walk.csv", "--output", answers],
        ["scan", LIVE, "--output", answers],
        ["scan", f"{LIVE}&unit=dB", "--output", scans],
        ["scan", f"{scans}?realtime", "--to", f"file:{scans}"],
        ["track", site, "walk.csv", "--output", scans],
        ["track", site, LIVE, "--output", scans],
    ):
        assert "name a new file" in gsmloc(*words, check=False).error
    assert files() == before
    gsmloc("track", site, "walk.csv", "--count", 2, "--output", answers)
    assert len(times_in(answers)) == 2


def test_a_report_replaces_only_a_report(gsmloc, site):
    Path("mine.html").write_text("<!doctype html><title>My evaluation</title>")
    before, words = files(), ["evaluate", site, "walk.csv", "--report"]
    assert "name a new file" in gsmloc(*words, "mine.html", check=False).error
    assert files() == before
    gsmloc(*words, "report.html")
    gsmloc(*words, "report.html")


@pytest.mark.parametrize("ending", FORMATS)
def test_a_live_log_is_continued(gsmloc, command, ending):
    name = f"log.{ending}"
    assert "continuing" not in gsmloc(*command, LIVE, "--count", 3, "--output", name).err
    Path(name).chmod(0o600)
    mode = Path(name).stat().st_mode
    assert f"continuing {name}" in gsmloc(*command, LIVE, "--count", 2, "--output", name).err
    assert times_in(name) == [*WALK.times[:3], *WALK.times[:2]]
    assert (files().keys(), Path(name).stat().st_mode) == ({"walk.csv", name}, mode)


@pytest.mark.parametrize("unit", ["dBm", "dB"])
@pytest.mark.parametrize("name", ["log.csv", "log.csv.gz"])
def test_a_log_torn_at_any_byte_keeps_its_whole_rows(name, unit):
    earlier = [
        Scan({"a": -70, "b": -8}, 1.0, "Küche"),
        Scan({"c": -101}, 2.0),
        Scan({"c": -75}, 3.0),
    ]
    record(name, earlier, unit=unit)
    content, kept = Path(name).read_bytes(), []
    for size in range(2, len(content) + 1):
        Path(name).write_bytes(content[:size])
        record(name, [Scan({"b": -60}, 9.0)], unit=unit)
        frame = pd.read_csv(name, comment="#")
        *times, last = pd.to_datetime(frame["time"]).dt.second
        assert (times, last, frame["b"].iloc[-1]) == ([1, 2, 3][: len(times)], 9, -60)
        assert list(frame.get("c", pd.Series()).dropna()) == [-101, -75][: max(0, len(times) - 1)]
        kept.append(len(times))
    assert kept == sorted(kept)
    assert set(kept) >= {0, 1, 2, 3}


def test_a_torn_answer_is_left_out_with_a_warning(gsmloc, site):
    gsmloc("track", site, LIVE, "--count", 3, "--output", "log.csv")
    text = Path("log.csv").read_text()
    Path("log.csv").write_text(text[: text.rindex(",") + 1] + "\0" * 20)
    assert "cut off" in gsmloc("track", site, LIVE, "--count", 1, "--output", "log.csv").err
    assert times_in("log.csv") == [*WALK.times[:2], WALK.times[0]]


def test_two_runs_cannot_write_one_file(gsmloc, site):
    with TableWriter("log.csv", live=True):
        for source in ("walk.csv", LIVE):
            result = gsmloc("track", site, source, "--output", "log.csv", check=False)
            assert "another gsmloc is writing log.csv" in result.error


def rows_on_disk(name):
    text = Path(f"{name}.live.csv" if name.endswith("parquet") else name)
    with contextlib.suppress(OSError, EOFError):
        content = gzip.decompress(text.read_bytes()) if "gz" in name else text.read_bytes()
        return content.count(b"\n") - 1
    return 0


@contextlib.contextmanager
def waiting_for_more(words, name, **options):
    """A run that has written all of the walk, and whose source is still open."""
    with subprocess.Popen([*words, "-", "--output", name], stdin=-1, **options) as child:
        try:
            child.stdin.write(Path("walk.csv").read_bytes())
            child.stdin.flush()
            until(lambda: rows_on_disk(name) == len(WALK) or child.poll() is not None)
            yield child
            child.wait(60)
        finally:
            child.kill()


@posix
@pytest.mark.parametrize("name", ["log.csv.gz", "log.parquet"])
def test_the_file_is_whole_after_the_terminal_hangs_up(command, name):
    import fcntl
    import termios

    window, terminal = os.openpty()

    def take_terminal():
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)

    options = {"stdout": terminal, "stderr": terminal, "preexec_fn": take_terminal}
    with waiting_for_more([*LAUNCHER, *command], name, start_new_session=True, **options) as child:
        os.close(terminal)
        os.close(window)
    assert child.returncode in (0, 130)
    assert times_in(name) == list(WALK.times)
    assert files().keys() == {"walk.csv", name}


@posix
def test_under_nohup_a_hang_up_stops_nothing():
    with waiting_for_more(["nohup", *LAUNCHER, "scan"], "log.csv") as child:
        child.send_signal(signal.SIGHUP)
        child.communicate(Path("walk.csv").read_bytes())
    assert times_in("log.csv") == 2 * list(WALK.times)


@posix
@pytest.mark.parametrize("name", ["log.csv.gz", "log.parquet"])
def test_kill_9_loses_no_row(gsmloc, command, name):
    with waiting_for_more([*LAUNCHER, *command], name) as child:
        child.kill()
    assert child.returncode == -9
    assert times_in(name.replace("parquet", "parquet.live.csv")) == list(WALK.times)
    if command == ["scan"]:
        assert gsmloc("scan", name).out == Path("walk.csv").read_text()
    gsmloc(*command, LIVE, "--count", 1, "--output", name)
    assert times_in(name) == [*WALK.times, WALK.times[0]]
    assert files().keys() == {"walk.csv", name}


@pytest.mark.parametrize("step", range(3))
def test_a_stop_while_the_journal_is_merged_neither_loses_nor_doubles(monkeypatch, caplog, step):
    record("log.parquet", WALK[:2])
    owner, name = [(Path, "replace"), (Path, "unlink"), (recording, "shutil")][step]
    writer = TableWriter("log.parquet", live=True).__enter__()
    writer.write(WALK[2:4])
    with monkeypatch.context() as patch:
        patch.setattr(owner, name, None)
        with pytest.raises((TypeError, AttributeError)):
            writer.__exit__(None, None, None)
    later = sum(map(len, recording.unmerged_scans(Path("log.parquet"))))
    assert len(times_in("log.parquet")) + later == 4 or "lacks its last run" in caplog.text
    record("log.parquet", WALK[4:5])
    assert_same(read_table("log.parquet"), WALK[:5])


def scan_to_a_full_disk(source, name):
    import resource

    return subprocess.run(
        [*LAUNCHER, "scan", source, "--output", name],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (900, 900)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        capture_output=True,
        text=True,
    ).stderr


@posix
@pytest.mark.parametrize("name", ["log.csv", "log.csv.gz"])
def test_a_full_disk_leaves_whole_rows(name):
    assert scan_to_a_full_disk(LIVE, name) == f"gsmloc: {name}: file too large\n"
    scans = read_table(name)
    assert_same(scans, WALK[: len(scans)])


@posix
def test_a_full_disk_is_one_line_and_leaves_no_part_of_a_parquet_file():
    (line,) = scan_to_a_full_disk("walk.csv", "copy.parquet").splitlines()
    assert "copy.parquet: file too large" in line
    assert os.listdir() == ["walk.csv"]


@posix
@pytest.mark.parametrize("name", ["log.csv", "log.csv.gz"])
def test_a_log_goes_on_once_there_is_space_again(name):
    import resource

    first, lost, last = Scan({"a": -70}, 1.0), Scan({"b": -71}, 2.0), Scan({"b": -72}, 3.0)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with TableWriter(name, live=True) as writer:
        writer.write(first.as_table())
        resource.setrlimit(resource.RLIMIT_FSIZE, (Path(name).stat().st_size + 3, limits[1]))
        try:
            with pytest.raises(OSError, match="too large"):
                writer.write(lost.as_table())
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        writer.write(last.as_table())
    assert_same(read_table(name), ScanTable.from_scans([first, last]))
