import math

import numpy as np
import pytest

from gsmloc_core import InputError, Scan, ScanTable


def test_scans_join_by_channel_name_and_keep_what_was_not_heard():
    table = ScanTable.from_scans([Scan({"A": -50, "b": -60}), Scan({" B ": -61, "c": -math.inf})])
    assert table.channels == ("a", "b", "c")
    assert [dict(scan.levels) for scan in table] == [{"a": -50, "b": -60}, {"b": -61}]


@pytest.mark.parametrize(
    ("scan", "message"),
    [
        (Scan({"a": "loud"}), "map channel names to numbers"),
        (Scan({"a": -1, "A": -2}), "named twice"),
        (Scan([-70]), "map channel names to numbers"),
        (Scan({"a": -1}, time="noon"), "Unix seconds"),
    ],
)
def test_a_wrong_scan_is_explained(scan, message):
    with pytest.raises(InputError, match=message):
        scan.as_table()


def test_sorting_is_stable_and_keeps_untimed_scans_in_place():
    table = ScanTable.of(["a"], [[0], [1], [2], [3], [4]], [5, np.nan, 3, 3, 4])
    assert table.sorted_by_time().levels[:, 0].tolist() == [2, 3, 4, 0, 1]
