import math
import tracemalloc
from itertools import islice

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gsmloc_core import InputError, Scan, read_table
from gsmloc_core.data import gather as limits
from gsmloc_core.data.blocks import in_blocks
from gsmloc_core.data.gather import Gather, Reading, Status
from gsmloc_core.tables.layout import Layout

START = 1_770_000_000

readings = st.lists(
    st.builds(
        Reading,
        st.integers(0, 400).map(lambda eighths: START + eighths / 8),
        st.sampled_from(["phone", "tag"]),
        st.sampled_from(["a", "b", "wifi:1"]),
        st.integers(-99, -30).map(float),
        st.just(""),
    ),
    min_size=1,
    max_size=80,
).map(sorted)


def gathered(readings, window=None):
    return list(Gather(window).replay(readings))


def by_device(scans):
    return sorted(scans, key=lambda scan: scan.device)


@pytest.fixture
def table(tmp_path):
    def read(readings, window=None):
        pd.DataFrame(readings).to_csv(tmp_path / "long.csv", index=False)
        layout = Layout(channel_column="channel", level_column="level", window=window)
        return read_table(tmp_path / "long.csv", layout)

    return read


def rounds(period, offsets, count=40, channel="rx:{}"):
    """Each channel reports once a round, at its offsets. The level tells the round."""
    return sorted(
        Reading(START + period * (turn + offset), "tag", channel.format(number), -30.0 - turn)
        for turn in range(count)
        for number, offset in offsets()
    )


@given(readings, st.sampled_from([0.5, 2, 7]))
def test_a_given_window_is_the_mean_that_pandas_finds(readings, window):
    frame = pd.DataFrame(readings)
    groups = frame.assign(step=frame.time // window).groupby(["device", "step"])
    assert [(s.device, s.time, s.levels) for s in by_device(gathered(readings, window))] == [
        (device, rows.time.min(), pytest.approx(rows.groupby("channel")["level"].mean().to_dict()))
        for (device, _), rows in groups
    ]


@given(readings, st.sampled_from([None, 2]), st.sampled_from([0, -START, 3600]))
def test_a_live_run_gives_what_its_log_gives_on_any_clock(readings, window, skew):
    gather, live, now = Gather(window), [], START
    for reading in readings:
        while (now := now + 1 / 16) < reading.time:
            live += gather.advance(now + skew)
        now = reading.time
        live += gather.add(reading, now + skew)
    live += gather.advance(now + skew + limits.WARM_UP)
    assert gather.flush() == []
    assert by_device(live) == by_device(gathered(readings, window))


@given(readings)
def test_every_reading_reaches_a_scan_of_its_device(readings):
    scans = gathered(readings)
    for time, device, channel, *_ in readings:
        latest = [scan for scan in scans if scan.device == device and scan.time <= time][-1]
        assert channel in latest.levels


@pytest.mark.parametrize("period", [0.1, 1, 5])
@pytest.mark.parametrize("repeats", [1, 3])
def test_rounds_of_reports_are_found_despite_jitter(period, repeats):
    random = np.random.default_rng(0)
    offsets = lambda: [(n, random.uniform(0, 0.25)) for n in range(6) for _ in range(repeats)]  # noqa: E731
    assert [scan.levels for scan in gathered(rounds(period, offsets))] == [
        {f"rx:{number}": -30 - turn for number in range(6)} for turn in range(40)
    ]


@pytest.mark.parametrize("period", [1, 5, 40])
def test_scans_are_whole_when_receivers_take_turns(period):
    random = np.random.default_rng(0)
    offsets = lambda: [(n, n / 6 + random.uniform(0, 0.1)) for n in range(6)]  # noqa: E731
    settled = [s for s in gathered(rounds(period, offsets)) if 2 < (s.time - START) / period < 39]
    assert {len(scan.levels) for scan in settled} == {6}
    assert all(max(s.levels.values()) - min(s.levels.values()) <= 1 for s in settled)


def test_a_node_that_reports_early_does_not_make_the_others_overdue():
    early = lambda: [(0, 0), (0, 0.2), (0, 0.4), (1, 0.1), (2, 0.6)]  # noqa: E731
    assert {len(scan.levels) for scan in gathered(rounds(5, early))[3:]} == {3}


def test_a_channel_that_falls_silent_is_not_heard():
    reports = rounds(5, lambda: [(0, 0), (1, 0.1)])
    scans = gathered(r for r in reports if r.channel == "rx:0" or r.level > -50)
    assert [len(scan.levels) for scan in scans] == [2] * 20 + [1] * 20


def test_a_slow_radio_stands_between_its_scans():
    wifi = rounds(8, lambda: [(n, 0) for n in range(9)], 10, "wifi:{}")
    scans = gathered(sorted(wifi + rounds(1, lambda: [(0, 0)], 80, "ble:{}")))
    assert [(scan.levels["ble:0"], scan.levels["wifi:8"]) for scan in scans] == [
        (-30 - second, -30 - second // 8) for second in range(80)
    ]


def test_an_offline_receiver_is_masked_and_not_held():
    first, second, third = (Reading(START + time, "", "a", -50) for time in (0, 7, 20))
    events = [first._replace(channel="b"), first, Status("B", False), second]
    scans = gathered([*events, third._replace(channel="b")])
    assert [(set(scan.levels), scan.offline) for scan in scans] == [
        ({"a", "b"}, set()),
        ({"a"}, {"b"}),
        ({"b"}, set()),
    ]
    assert [block.offline for block in in_blocks(scans)] == [set(), {"b"}, set()]


@pytest.mark.parametrize("window", [None, 10])
def test_zones_are_never_mixed(window):
    scans = gathered(
        [Reading(START, "", "a", -50, "den"), Reading(START + 1, "", "b", -60, "hall")], window
    )
    assert [(scan.zone, scan.levels) for scan in scans] == [
        ("den", {"a": -50}),
        ("hall", {"b": -60}),
    ]


@pytest.mark.parametrize("window", [None, 1])
def test_a_clock_that_is_set_back_starts_anew(window):
    once = rounds(1, lambda: [(0, 0), (1, 0.1)])
    assert gathered(once + once, window) == 2 * gathered(once, window)


def test_names_match_in_any_case_and_a_device_can_be_forgotten():
    gather = Gather(1)
    for device, channel, level in [("Tag", "A", -50), ("tag ", "a", -60), ("gone", "a", -70)]:
        gather.add(Reading(START, device, channel, level))
    gather.forget("GONE")
    assert gather.flush() == [Scan({"a": -55}, START, "Tag")]


def test_a_reading_needs_a_time():
    with pytest.raises(InputError, match="without a time"):
        Gather().add(Reading(math.nan, "", "a", -50))


@pytest.mark.parametrize("window", [None, 1e6])
@pytest.mark.parametrize("new", ["device", "channel"])
def test_memory_is_flat_and_nothing_is_lost_under_ever_new_names(monkeypatch, window, new):
    monkeypatch.setattr(limits, "MAX_KEPT_FOR_A_DEVICE", 200)
    monkeypatch.setattr(limits, "_READINGS_BETWEEN_CHECKS", 100)
    gather, sizes, heard = Gather(window, max_devices=100), [], 0
    names = (Reading(START, "a", "a", -50)._replace(**{new: str(n)}) for n in range(27_000))
    tracemalloc.start()
    for _ in range(3):
        for reading in islice(names, 9_000):
            heard += sum(len(scan.levels) for scan in gather.add(reading))
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[2] - sizes[1] < 400_000
    assert heard + sum(len(scan.levels) for scan in gather.flush()) == 27_000


def test_rows_that_share_a_stamp_are_a_scan_in_the_tables_order(table):
    rows = [(9, "a", -50), (1, "a", -70), (9, "B", -60), (1, "b", math.nan), (9, "a", -52)]
    rows += [(9.01, "a", -40), (9.01, "b", -41)]
    scans = table([Reading(START + time, "", channel, level) for time, channel, level in rows])
    assert [(round(scan.time - START, 2), dict(scan.levels)) for scan in scans] == [
        (9, {"a": -51, "b": -60}),
        (1, {"a": -70}),
        (9.01, {"a": -40, "b": -41}),
    ]


def test_a_table_of_packets_is_gathered_in_any_order(table):
    packets = rounds(0.5, lambda: [(0, 0), (1, 0.01), (2, 0.02)], 6)
    assert table(packets[::-1]).levels.tolist() == [[-30 - turn] * 3 for turn in range(6)]
    assert table(packets, window=1).levels[:, 0].tolist() == [-30.5, -32.5, -34.5]


def test_a_coarse_clock_does_not_make_scans_of_receivers_that_take_turns(table):
    scans = table(rounds(5, lambda: [(n, n // 2 / 5) for n in range(10)]))
    assert not np.isnan(scans.levels[1:]).any()
