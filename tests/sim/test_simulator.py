from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.path import Path as Polygon

from gsmloc_core import InputError, ZoneGraph
from gsmloc_core.basics.channels import FULL_BAND
from gsmloc_core.data.zones import Zone
from gsmloc_sim.geometry import crossings, inside, sides_of
from gsmloc_sim.network import CELLS, MAX_RETUNINGS
from gsmloc_sim.propagation import Field
from gsmloc_sim.simulator import Simulator
from gsmloc_sim.trip import Trip


def box(name, x, y=0, size=5, **fields):
    corners = ((x, y), (x + size, y), (x + size, y + size), (x, y + size))
    return Zone(name, outline=corners, **fields)


HORSESHOE = Zone("u", outline=((0, 0), (9, 0), (9, 9), (7, 9), (7, 2), (2, 2), (2, 9), (0, 9)))
FLAT = ZoneGraph(
    [HORSESHOE, box("left", -5, 8, stay=10), box("right", 9, 8, stay=10)],
    [("left", "u"), ("u", "right")],
)


@pytest.fixture(scope="module")
def flat():
    return Simulator(FLAT)


def walked(simulator, trip):
    scans, points = zip(*simulator.stretches(trip), strict=True)
    return np.concatenate([table.zones for table in scans]), np.concatenate(points)


def mean_levels(simulator, **options):
    scans = simulator.scans(Trip(**{"count": 1000, "zone": "left", **options}))
    return np.nan_to_num(scans.levels, nan=-111).mean(axis=0)


def test_scans_are_whole_dbm_on_the_full_band(flat):
    scans = flat.scans(Trip(count=300, day=2, hour=9.5, device="phone"))
    heard = scans.levels[~np.isnan(scans.levels)]
    assert scans.channels == FULL_BAND
    assert (heard == heard.round()).all()
    assert heard.min() == -110
    assert heard.max() < -40
    assert 0.3 < heard.size / scans.levels.size < 0.9
    assert set(scans.devices) == {"phone"}
    assert np.datetime64(int(scans.times[0]), "s") == np.datetime64("2026-01-07T09:30")
    np.testing.assert_allclose(np.diff(scans.times), 0.3, atol=1e-5)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(count=st.integers(1, 600), seed=st.integers(0, 2**40))
def test_a_shorter_trip_is_the_start_of_a_longer_one(flat, count, seed):
    short = flat.scans(Trip(count=count, seed=seed))
    longer = Simulator(FLAT).scans(Trip(count=601, seed=seed))
    np.testing.assert_array_equal(short.levels, longer.levels[:count])
    np.testing.assert_array_equal(short.zones, longer.zones[:count])


@pytest.mark.parametrize("other", [{"seed": 1}, {"day": 1}, {"hour": 11}, {"device": "b"}])
def test_each_trip_has_its_own_walk(flat, other):
    trip = Trip(count=50)
    assert not np.allclose(walked(flat, trip)[1], walked(flat, replace(trip, **other))[1])


def test_only_the_network_seed_changes_the_radio_world(flat):
    usual = mean_levels(flat)
    assert np.corrcoef(usual, mean_levels(flat, seed=7))[0, 1] > 0.98
    assert np.corrcoef(usual, mean_levels(Simulator(FLAT, network=1)))[0, 1] < 0.3


def test_the_walker_keeps_to_the_outlines_and_the_edges(flat):
    zones, points = walked(flat, Trip(count=5000))
    for zone in FLAT:
        assert Polygon(zone.outline).contains_points(points[zones == zone.name]).all()
    moves = {frozenset(pair) for pair in pairwise(zones) if len(set(pair)) > 1}
    assert moves == {frozenset(edge) for edge in FLAT.edges}
    assert np.linalg.norm(np.diff(points, axis=0), axis=1).max() < 1.5


def test_a_stay_covers_its_zone(flat):
    zones, points = walked(flat, Trip(count=1000, zone=" LEFT "))
    assert set(zones) == {"left"}
    assert (np.ptp(points, axis=0) > 4).all()


def test_visits_last_about_the_usual_stay():
    graph = ZoneGraph([box("brief", 0, size=2, stay=10), box("long", 2, size=2, stay=60)])
    zones, _ = walked(Simulator(graph), Trip(count=10_000, period=1))
    assert 4 < np.sum(zones == "long") / np.sum(zones == "brief") < 7


def test_a_walk_stays_in_the_part_that_it_can_reach():
    graph = ZoneGraph([box(name, 5 * x) for x, name in enumerate("abcd")], ["ab", "cd"])
    assert set(Simulator(graph).scans(Trip()).zones) in ({"a", "b"}, {"c", "d"})


def test_beacons_hold_their_level_and_traffic_follows_the_day(flat):
    change = mean_levels(flat, hour=15) - mean_levels(flat, hour=3)
    cells, beacons = flat.network.plan()
    assert beacons.sum() == CELLS
    assert -3 < change[beacons].mean() < 0
    assert change[(cells >= 0) & ~beacons].mean() > 4


def test_levels_drift_more_over_months_than_over_minutes(flat):
    beacons, first = flat.network.plan().beacons, mean_levels(flat)
    soon, late = (mean_levels(flat, **when) - first for when in ({"hour": 10.1}, {"day": 90}))
    assert 2 * soon[beacons].std() < late[beacons].std() < 5


def test_an_offset_shifts_the_same_scans(flat):
    plain, shifted = (flat.scans(Trip(count=100, offset=offset)).levels for offset in (0, 5))
    assert np.mean(np.isclose(shifted, plain + 5, equal_nan=True)) > 0.999


def test_retuning_moves_only_those_cells_and_only_from_then_on(flat):
    plain = flat.scans(Trip(count=600)).levels
    retuned = flat.scans(Trip(count=600, retunings=3, retune_after=300)).levels
    np.testing.assert_array_equal(plain[:300], retuned[:300])
    assert not np.array_equal(plain[300], retuned[300], equal_nan=True)
    before, after = flat.network.plan(), flat.network.plan(3)
    moved = before.cells != after.cells
    assert len(set(before.cells[moved]) - {-1}) == 3
    change = np.nan_to_num(retuned[300:], nan=-111) - np.nan_to_num(plain[300:], nan=-111)
    assert change.mean(axis=0)[moved & before.beacons & (after.cells < 0)].max() < -10
    assert not change[:, np.convolve(moved, [1, 1, 1], "same") == 0].any()


@pytest.mark.parametrize("network", range(5))
def test_every_cell_keeps_its_carriers_through_all_retunings(network):
    plan = Simulator(FLAT, network).network.plan
    assert sorted(plan(MAX_RETUNINGS).cells) == sorted(plan().cells)
    assert plan(MAX_RETUNINGS).beacons.sum() == CELLS


def test_walls_and_basements_cost_signal():
    room = box("left", 0)
    shells = [box(f"shell{n}", -n, -n, size=5 + 2 * n) for n in range(1, 5)]
    alone, walled, buried = (
        mean_levels(simulator := Simulator(ZoneGraph(zones)))[simulator.network.plan().beacons]
        for zones in ([room], [room, *shells], [replace(room, floor=-1)])
    )
    assert np.median(alone - walled) == pytest.approx(3.8, abs=0.7)
    assert np.median(alone - buried) == pytest.approx(6, abs=1.5)


def test_shadowing_is_correlated_over_metres(flat):
    rng = np.random.default_rng(0)
    field, points = Field(flat.network, rng), rng.uniform(0, 100, (500, 2))
    here, near, far = (field.at(points + np.array([step, 0])).ravel() for step in (0, 0.5, 15))
    assert here.std() == pytest.approx(1, abs=0.05)
    assert np.corrcoef(here, near)[0, 1] > 0.9
    assert abs(np.corrcoef(here, far)[0, 1]) < 0.1


@settings(max_examples=40, deadline=None, derandomize=True)
@given(seed=st.integers(0, 10_000), corners=st.integers(3, 12), bearing=st.floats(0, 6.3))
def test_rays_agree_with_matplotlib_on_what_is_inside(seed, corners, bearing):
    rng = np.random.default_rng(seed)
    outline, points = rng.uniform(0, 10, (corners, 2)), rng.uniform(0, 10, (50, 2))
    sides = sides_of(Zone("z", outline=outline))
    expected = Polygon(outline).contains_points(points)
    np.testing.assert_array_equal(inside(sides, points), expected)
    np.testing.assert_array_equal(crossings(sides, points, bearing) % 2, expected)


def test_a_plan_in_map_coordinates_gives_the_same_world():
    near, far = (Simulator(ZoneGraph([box("left", x, x)])) for x in (0, 5_400_000))
    np.testing.assert_allclose(mean_levels(near), mean_levels(far), atol=0.1)


@pytest.mark.parametrize(
    ("zones", "message"),
    [
        ([], "the site has no zones"),
        ([box("a", 0), "b", "c"], r"zone 'b' \(and 1 more\) has no outline.*site.yaml"),
        ([Zone("a", outline=((0, 0), (5, 4), (5, 0), (0, 4)))], "'a' encloses 0 .*in order"),
        ([Zone("a", outline=((0, 0), (1, 1), (2, 2)))], "'a' encloses 0 square metres"),
    ],
)
def test_a_site_that_cannot_be_walked_is_refused(zones, message):
    with pytest.raises(InputError, match=message):
        Simulator(ZoneGraph(zones)).scans(Trip(count=1))


@pytest.mark.parametrize(
    "options", [{"count": 0}, {"period": 0}, {"offset": np.nan}, {"retunings": 99}, {"seed": -1}]
)
def test_an_option_out_of_range_is_named(options):
    with pytest.raises(InputError, match=f"sim: {next(iter(options))} is .*; give"):
        Trip(**options)
