from hypothesis import given
from hypothesis import strategies as st

from gsmloc_server.live import intake
from gsmloc_server.messages import Batch, Row


@given(st.lists(st.tuples(st.integers(0, 5000), st.sampled_from([0, 3, 200, 3000])), max_size=12))
def test_a_batch_is_cut_into_blocks_that_hold_every_reading_and_little_else(spans):
    rows = [
        Row(f"device {n}", {f"ble:{c}": -(c % 90) for c in range(first, first + count)}, n)
        for n, (first, count) in enumerate(spans)
    ]
    blocks = intake.many_scans(Batch(scans=rows, offline=frozenset({"RX:Hall"})))
    found = [Row(scan.device, dict(scan.levels), scan.time) for block in blocks for scan in block]
    assert found == rows
    assert {block.offline for block in blocks} == {frozenset({"rx:hall"})}
    readings = sum(count for _, count in spans)
    assert sum(block.levels.size for block in blocks) <= intake.NARROW * len(rows) + 2 * readings
