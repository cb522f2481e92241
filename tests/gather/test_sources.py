import queue
import time

import numpy as np
import pytest

from gsmloc_core import (
    InputError,
    Registry,
    Scan,
    Scanner,
    ScannerError,
    ScanTable,
    hookimpl,
    open_scanner,
    write_table,
)
from gsmloc_core.basics.redaction import redacted
from gsmloc_core.data.gather import Reading
from gsmloc_core.data.merge import Merge
from gsmloc_core.plugin import gathering
from gsmloc_core.plugin.gathering import ReadingScanner

START = 1_770_000_000


@pytest.fixture
def saved(tmp_path):
    def save(name, scans):
        write_table(ScanTable.from_scans(scans), tmp_path / name)
        return str(tmp_path / name)

    return save


def read(source, registry=None, **options):
    with open_scanner(source, registry, **options) as scanner:
        scans = [scan for block in scanner.blocks() for scan in block]
    return [(scan.time - START, scan.device, dict(scan.levels), scan.offline) for scan in scans]


def every(seconds, channel, until, start=0, device=""):
    times = np.arange(start, until, seconds)
    return [Scan({channel: -30 - int(time)}, START + time, device) for time in times]


@pytest.fixture
def feeds():
    """Live scanners that give what is put in their queue, and a registry that has them."""
    queues = {name: queue.Queue() for name in "ab"}

    def items(scanner):
        for item in iter(queues[scanner.target].get, None):
            if isinstance(item, Exception):
                raise item
            yield item

    def close(scanner):
        queues[scanner.target].put(None)

    class Own(Scanner):
        scans = items

        def __init__(self, target, window="hann"):
            self.window = window

    class Plugin:
        @hookimpl
        def register_scanners(self, register):
            register("single", type("S", (ReadingScanner,), {"readings": items, "close": close}))
            register("whole", type("W", (Scanner,), {"scans": items, "close": close}))
            register("own", Own)

    return Registry({"feeds": Plugin()}, installed=False), *queues.values()


def test_any_source_takes_a_window(saved):
    scans = read(saved("a.csv", every(1, "a", 5)) + "?Window=2")
    assert [(time, levels) for time, _, levels, _ in scans] == [
        (0, {"a": -30.5}),
        (2, {"a": -32.5}),
        (4, {"a": -34}),
    ]


def test_a_scanner_keeps_its_own_option_called_window(feeds):
    assert open_scanner("own:?window=hamming", feeds[0]).window == "hamming"


@pytest.mark.parametrize("window", ["0", "-1", "soon", "nan", "inf"])
def test_a_window_is_a_positive_number(saved, window):
    with pytest.raises(InputError, match="option window"):
        open_scanner(saved("a.csv", every(1, "a", 5)), window=window)


@pytest.mark.parametrize("order", [1, -1])
def test_a_table_split_by_columns_is_joined_again(saved, order):
    sources = [saved("a.csv", every(1, "a", 9)), saved("b.csv", every(1, "b", 9))]
    assert read(sources[::order]) == [
        (t, "", {"a": -30 - t, "b": -30 - t}, set()) for t in range(9)
    ]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("start", [0, 3])
def test_a_slow_source_stands_until_its_next_scan(saved, order, start):
    wifi = saved("wifi.csv", every(8, "wifi:1", 40, start))
    ble = saved("ble.csv", every(1, "ble:1", 40, device="laptop"))
    assert read([wifi, ble][::order]) == [
        (t, "laptop", {"ble:1": -30 - t, "wifi:1": -30 - start - max(t - start, 0) // 8 * 8}, set())
        for t in range(40)
    ]


def test_a_source_that_stops_is_offline_and_the_other_goes_on(saved):
    scans = read([saved("a.csv", every(1, "a", 10)), saved("b.csv", every(4, "b", 30))])
    assert [time for time, *_ in scans] == [*range(10), 12, 16, 20, 24, 28]
    assert scans[-1][2:] == ({"b": -58}, {"a"})


def test_devices_stay_apart(saved):
    sources = [saved(f"{name}.csv", every(1, name, 2, device=name)) for name in "ab"]
    assert [(device, list(levels)) for _, device, levels, _ in read(sources)] == [
        ("a", ["a"]),
        ("b", ["b"]),
    ] * 2


def test_what_cannot_be_joined_is_refused(saved):
    timed, untimed = saved("a.csv", every(1, "a", 3)), saved("b.csv", [Scan({"b": -50})])
    with pytest.raises(InputError, match=r"b\.csv: scans without times"):
        read([timed, untimed])
    with pytest.raises(InputError, match="scans without times"):
        read(untimed, window=2)
    two = saved("c.csv", [Scan({"c": -50}, START, name) for name in ("ann", "bob")])
    with pytest.raises(InputError, match="names 'ann' and 'bob'"):
        read([timed, two])
    with pytest.raises(InputError, match="a recording and a live source"):
        read([timed, timed + "?realtime"])


@pytest.mark.parametrize(
    ("source", "item"),
    [("single:a", Reading(START, "", "a", -50)), ("whole:a", Scan({"a": -50}, START))],
)
def test_a_live_window_closes_though_nothing_more_arrives(feeds, source, item):
    registry, feed, _ = feeds
    with open_scanner(source, registry, window=0.2) as scanner:
        feed.put(item)
        assert next(iter(scanner)) == Scan({"a": -50}, START)


def test_a_failing_receiver_gives_what_it_had_and_then_its_error(feeds):
    registry, feed, _ = feeds
    feed.put(Reading(time.time(), "", "a", -50))
    feed.put(ScannerError("unplugged"))
    with open_scanner("single:a", registry) as scanner:
        scans = iter(scanner)
        assert next(scans).levels == {"a": -50}
        with pytest.raises(ScannerError, match="unplugged"):
            next(scans)


def test_live_sources_are_joined(feeds):
    registry, fast, slow = feeds
    for level in (-50, -51):
        fast.put(Scan({"a": level}))
    with open_scanner(["whole:a", "whole:b"], registry) as scanner:
        slow.put(Scan({"b": -70}))
        scans = iter(scanner)
        assert next(scans).levels == {"a": -50, "b": -70}
        assert next(scans).levels == {"a": -51, "b": -70}


@pytest.mark.parametrize("order", [1, -1])
def test_live_scans_that_come_all_at_once_are_joined_by_their_times(feeds, order, monkeypatch):
    monkeypatch.setattr(gathering, "TICK", 60)  # however slowly their threads run
    registry, fast, slow = feeds
    for feed, scans in [(slow, every(8, "b", 17)), (fast, every(1, "a", 17))]:
        for scan in [*scans, None]:
            feed.put(scan)
    assert read(["whole:a", "whole:b"][::order], registry) == [
        (t, "", {"a": -30 - t, "b": -30 - t // 8 * 8}, set()) for t in range(17)
    ]


def test_a_slow_source_whose_scans_arrive_late_does_not_turn_time_back():
    fast = [(scan.time, "fast", scan) for scan in every(0.5, "a", 20)]
    slow = [(scan.time + 3.1, "slow", scan) for scan in every(8, "b", 20)]
    merge, scans = Merge(), []
    for _, source, scan in sorted(fast + slow):
        merge.add(source, scan)
        scans += merge.flush()
    assert [(scan.time, scan.offline) for scan in scans] == [(time, set()) for time, *_ in fast]
    assert scans[-1].levels == {"a": -49, "b": -46}


def test_a_source_that_starts_late_still_names_the_device(feeds, monkeypatch):
    monkeypatch.setattr(gathering, "FIRST_SCAN_SECONDS", 0.1)
    registry, nameless, named = feeds
    nameless.put(Scan({"a": -50}, START))
    with open_scanner(["whole:a", "whole:b"], registry) as scanner:
        scans = iter(scanner)
        next(scans)
        named.put(Scan({"b": -70}, START + 1, "ann"))
        next(scans)
        nameless.put(Scan({"a": -51}, START + 2))
        named.put(Scan({"b": -71}, START + 9, "ann"))
        assert next(scans).device == "ann"


def test_a_silent_source_does_not_hold_up_the_others(feeds, monkeypatch):
    monkeypatch.setattr(gathering, "FIRST_SCAN_SECONDS", 0.1)
    registry, fast, _ = feeds
    fast.put(Scan({"a": -50}))
    with open_scanner(["whole:a", "whole:b"], registry) as scanner:
        assert next(iter(scanner)).levels == {"a": -50}


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("espresense:mqtt://me:p@ss/w@host:1883/x", "espresense:mqtt://host:1883/x"),
        ("espresense:log?devices=me=IRK:0123abcd,tag", "espresense:log?devices=me=IRK:...,tag"),
        (
            "openmqtt:log?devices=irk%3Am30%2B/Q==&window=2",
            "openmqtt:log?devices=irk%3A...&window=2",
        ),
        ("modem:/dev/ttyUSB0?bands=900", "modem:/dev/ttyUSB0?bands=900"),
    ],
)
def test_secrets_are_taken_out_of_a_source(source, shown):
    assert redacted(source) == shown
