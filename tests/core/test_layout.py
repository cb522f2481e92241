import math
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gsmloc_core import ZoneGraph
from gsmloc_core.data.layout import MAX_ARRANGED, grid_layout

names = st.sampled_from("abcdefghij")


@given(st.lists(names), st.lists(st.tuples(names, names)), st.integers(1, 6))
def test_every_zone_has_a_cell_of_its_own_and_always_the_same(zones, edges, columns):
    graph = ZoneGraph(zones, edges)
    cells = grid_layout(graph, columns)
    assert sorted(cells) == sorted(graph.names)
    assert len(set(cells.values())) == len(graph)
    assert all(0 <= column < columns and row >= 0 for column, row in cells.values())
    assert cells == grid_layout(graph, columns)


@pytest.mark.parametrize(("length", "longest"), [(12, 1), (100, 3.2)])
def test_a_corridor_stays_in_one_piece(length, longest):
    rooms = list(map(str, range(length)))
    graph = ZoneGraph(np.random.default_rng(0).permutation(rooms).tolist(), pairwise(rooms))
    cells = grid_layout(graph, 3)
    assert max(math.dist(cells[a], cells[b]) for a, b in graph.edges) <= longest


def test_a_vast_graph_keeps_its_order():
    rooms = list(map(str, range(MAX_ARRANGED + 1)))
    cells = grid_layout(ZoneGraph(rooms, pairwise(rooms)), 6)
    assert [cells[room] for room in rooms[5:8]] == [(5, 0), (0, 1), (1, 1)]
