from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hmmlearn.base import BaseHMM
from hmmlearn.hmm import CategoricalHMM
from hypothesis import given, settings
from hypothesis import strategies as st

from gsmloc_core import Calibration, InputError, ZoneGraph
from gsmloc_core.basics.arrays import softmax
from gsmloc_core.data.zones import Zone
from gsmloc_core.plugin.calibration import HeldOut
from gsmloc_trackers import hmm, motion, pace
from gsmloc_trackers.bayes import BayesFilter
from gsmloc_trackers.hmm import HiddenMarkov
from gsmloc_trackers.motion import Exits, Motion
from gsmloc_trackers.passages import resemblance

ROOMS = ("a", "b", "c")
LINE = [("a", "b"), ("b", "c")]
CORRIDOR = [(room, "corridor") for room in ROOMS]
CONFUSION = np.array([[79, 14, 4], [9, 69, 19], [4, 4, 89]])
CALIBRATION = Calibration(ROOMS, CONFUSION, period=0.3)
TRACKERS = {
    "hmm": HiddenMarkov,
    "bayes": BayesFilter,
    "soft bayes": lambda: BayesFilter(likelihood="probabilities"),
}
every_tracker = pytest.mark.parametrize("make", TRACKERS.values(), ids=TRACKERS)


def ready(tracker, edges=(), zones=ROOMS, calibration=CALIBRATION):
    tracker.prepare(ZoneGraph(zones, edges), calibration)
    return tracker


def votes(text, strength=0.9):
    """A scan for each letter, which favours that room; "?" is an unknown scan."""
    rest = (1 - strength) / 2
    rows = {room: [strength if room == other else rest for other in ROOMS] for room in ROOMS}
    return np.array([rows.get(letter, [np.nan] * 3) for letter in text])


def follow(tracker, probabilities, seconds=0.3, state=None):
    return tracker.follow(state, probabilities, np.full(len(probabilities), seconds))


def letters(tracked):
    return "".join("abc-"[answer] for answer in tracked.answers)


def noisy_walk(rng, visits=60, classes=3, persistence=0.6):
    """Labels, and the overconfident probabilities of a classifier whose errors persist."""
    labels = np.repeat(rng.integers(classes, size=visits), rng.integers(40, 160, visits))
    noise = rng.normal(size=(len(labels), classes))
    for row in range(1, len(noise)):
        noise[row] = persistence * noise[row - 1] + (1 - persistence**2) ** 0.5 * noise[row]
    return labels, softmax(5 * (1.8 * np.eye(classes)[labels] + noise))


class Given(BaseHMM):
    """hmmlearn's recursions, on rows of likelihoods."""

    def _compute_likelihood(self, X):
        return X


def assert_agrees(tracker, oracle, probabilities, observations, in_hindsight):
    elapsed = np.full(len(probabilities), 0.3)

    def expected(rows):
        return oracle.predict_proba(rows).reshape(len(rows), -1, 4).sum(axis=1)

    smoothed = tracker.smooth(probabilities, elapsed).beliefs
    np.testing.assert_allclose(smoothed, expected(in_hindsight), atol=1e-8)
    beliefs = tracker.follow(None, probabilities, elapsed).beliefs
    for end in range(1, len(beliefs), 7):
        np.testing.assert_allclose(beliefs[end - 1], expected(observations[:end])[-1], atol=1e-8)


def test_bayes_on_a_worked_example():
    calibration = Calibration(("a", "b"), np.array([[7, 1], [3, 5]]))
    tracker = ready(BayesFilter(), zones=("a", "b"), calibration=calibration)
    beliefs = follow(tracker, np.array([[1.0, 0], [0, 1.0]])).beliefs
    # Smoothed, "a" is said 0.8 of the time in a and 0.4 in b: odds of 2 to 1. A step makes
    # that 0.65 to 0.35, and "b" then weighs them by 0.2 and 0.6.
    np.testing.assert_allclose(beliefs[:, 0], [2 / 3, 0.13 / (0.13 + 0.21)])


@pytest.mark.parametrize("dense_states", [0, 128])
def test_bayes_agrees_with_hmmlearn(monkeypatch, dense_states):
    monkeypatch.setattr(motion, "DENSE_STATES", dense_states)
    said = np.random.default_rng(0).integers(3, size=100)
    moves = np.array([[95, 0, 0, 5], [0, 95, 0, 5], [0, 0, 95, 5], [5, 5, 5, 95]])
    oracle = CategoricalHMM(4)
    oracle.transmat_ = moves / moves.sum(axis=1, keepdims=True)
    oracle.startprob_ = oracle.transmat_.mean(axis=0)
    oracle.emissionprob_ = np.vstack([(CONFUSION + 1) / 100, np.full(3, 1 / 3)])
    assert_agrees(
        ready(BayesFilter(), CORRIDOR), oracle, np.eye(3)[said], said[:, None], said[:, None]
    )


@pytest.mark.parametrize("dense_states", [0, 128])
def test_hmm_at_a_fixed_pace_agrees_with_hmmlearn(monkeypatch, dense_states):
    graph = ZoneGraph(ROOMS, CORRIDOR)
    moves = Motion(graph.adjacency(), np.array([40, 40, 40, pace.PASSAGE_STAY]), 0.003)
    oracle = Given(4, implementation="scaling")
    oracle.transmat_, oracle.startprob_ = moves.over(0.3).T, np.full(4, 0.25)
    monkeypatch.setattr(motion, "DENSE_STATES", dense_states)
    monkeypatch.setattr(pace, "PRIOR_MOVES", 1e12)

    probabilities = np.random.default_rng(0).dirichlet([0.5] * 3, 100)
    weights = np.full(
        (100, 1),
        hmm.OBSERVATIONS * (1 - CALIBRATION.persistence) ** hmm.PERSISTENCE_POWER * 0.3 / 40,
    )
    weights[0] = hmm.FIRST_WEIGHT

    def likelihoods(weights, least):
        rooms = (probabilities / probabilities.max(axis=1, keepdims=True)) ** weights + least
        return np.column_stack([rooms, hmm.PASSAGE_LIKELIHOOD * rooms.mean(axis=1)])

    live = likelihoods(weights, hmm.OUTLIERS)
    in_hindsight = likelihoods(weights * hmm.HINDSIGHT, hmm.OUTLIERS**2)
    tracker = ready(HiddenMarkov(stay=40, escape=0.003), CORRIDOR)
    assert_agrees(tracker, oracle, probabilities, live, in_hindsight)


def test_a_step_on_a_worked_example():
    step = Motion(ZoneGraph(ROOMS, LINE).adjacency(), np.array([2.56, 1, 1]), 1e-12).over(2.55)
    # After one usual stay half have left, and a few of those went anywhere.
    anywhere = motion.FURTHER * 0.5**3
    np.testing.assert_allclose(step[:, 0] - anywhere / 3, [0.5, 0.5 - anywhere, 0], atol=1e-9)


def test_a_brisk_device_is_followed_scan_by_scan_and_keeps_its_pace_over_a_gap():
    tracker, brisk = ready(HiddenMarkov()), "aaabbbccc" * 60
    late = follow(tracker, votes(brisk, 0.7), 1.0)
    assert letters(late)[:12] != brisk[:12]
    assert letters(late)[-12:] == brisk[-12:]
    resumed = follow(tracker, votes(brisk[:12], 0.7), 1.0, tracker.resume(late.state))
    assert letters(resumed) == brisk[:12]


def test_a_device_that_sits_is_not_moved_by_a_short_mistake():
    tracker = ready(HiddenMarkov())
    sat = follow(tracker, votes("a" * 2000), 1.0).state
    assert "b" in letters(follow(tracker, votes("aaabbaa"), 1.0))
    assert "b" not in letters(follow(tracker, votes("aaabbaa"), 1.0, sat))


def test_a_survey_of_short_visits_makes_the_site_brisk():
    def answers(visit):
        tracker = ready(HiddenMarkov(), calibration=replace(CALIBRATION, visit=visit))
        return letters(follow(tracker, votes("aaabbcc"), 1.0))

    assert answers(2).endswith("c")
    assert answers(600) == "a" * 7


def test_confidence_is_capped_by_the_held_out_accuracy():
    poor = replace(CALIBRATION, confusion=np.full((3, 3), 20) + 20 * np.eye(3, dtype=int))
    tracked = follow(ready(HiddenMarkov(), calibration=poor), votes("a" * 200, 1))
    assert tracked.beliefs[-1, 0] > 0.99
    assert 0.7 < tracked.confidence.max() < 0.9


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.integers(2, 7), st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6)), max_size=8))
def test_exits_are_the_graphs(count, pairs):
    edges = [(str(a), str(b)) for a, b in pairs if a != b]
    adjacency = ZoneGraph(map(str, range(count)), edges).adjacency()
    expected = 0.9 * adjacency / adjacency.sum(axis=0) + 0.1 / len(adjacency)
    exits = Exits.of(adjacency, 0.1)
    for step, matrix in ((exits, expected), (exits.transpose(), expected.T)):
        columns = [step.dot(start) for start in np.eye(len(adjacency))]
        np.testing.assert_allclose(np.column_stack(columns), matrix)


@every_tracker
@settings(derandomize=True, deadline=None, max_examples=25)
@given(
    scans=st.lists(
        st.tuples(st.sampled_from("abc?"), st.sampled_from([0, 0.3, 1, 7, 200, 1e9])),
        min_size=1,
        max_size=80,
    ),
    strength=st.sampled_from([0.4, 0.9, 1.0]),
    block=st.sampled_from([1, 1, 2, 9, 33]),
)
def test_blocks_do_not_matter(make, scans, strength, block):
    text, seconds = zip(*scans, strict=True)
    probabilities, elapsed = votes(text, strength), np.array(seconds, float)
    tracker = ready(make(), CORRIDOR)
    whole = tracker.follow(None, probabilities, elapsed)
    np.testing.assert_allclose(whole.beliefs.sum(axis=1), 1)
    assert (whole.beliefs >= 0).all()
    state = None
    for start in range(0, len(text), block):
        rows = slice(start, start + block)
        part = tracker.follow(state, probabilities[rows], elapsed[rows])
        state = part.state
        np.testing.assert_array_equal(part.answers, whole.answers[rows])
        np.testing.assert_allclose(part.beliefs, whole.beliefs[rows], atol=1e-12)
        if whole.confidence is not None:
            np.testing.assert_allclose(part.confidence, whole.confidence[rows], atol=1e-12)
    np.testing.assert_array_equal(probabilities, votes(text, strength))


@every_tracker
def test_a_wrong_belief_is_given_up_even_across_a_break_in_the_graph(make):
    tracker = ready(make(), [("a", "b"), ("c", "corridor")])
    scans = votes("a" * 3000 + "c" * 3000, strength=1)
    assert letters(follow(tracker, scans))[3030:] == "c" * 2970
    smoothed = tracker.smooth(scans, np.full(6000, 0.3))
    assert letters(smoothed) == "a" * 3000 + "c" * 3000


@every_tracker
def test_unknown_scans_say_nothing(make):
    beliefs = follow(ready(make()), votes("bbb????")).beliefs
    assert (np.diff(beliefs[2:, 1]) < 0).all()
    assert beliefs[-1, 1] > 0.5
    assert (np.diff(beliefs[2:, [0, 2]], axis=0) > 0).all()


@every_tracker
@pytest.mark.parametrize("linked", [True, False])
def test_a_thousand_zones(make, linked):
    names = tuple(map(str, range(1000)))
    calibration = Calibration(names, 20 * np.eye(1000, dtype=int))
    tracker = ready(make(), pairwise(names) if linked else (), names, calibration)
    truth = np.repeat(np.arange(500, 505), 10)
    scans = 0.8 * np.eye(1000)[truth] + 0.0002
    assert (follow(tracker, scans).answers == truth)[4::5].all()
    assert (tracker.smooth(scans, np.full(50, 0.3)).answers == truth).all()


def test_stray_scans_do_not_change_the_answer():
    assert letters(follow(ready(HiddenMarkov()), votes("aaaaaabaaacbaaaa"))) == "a" * 16


def test_repeating_a_weak_vote_does_not_add_up_to_a_strong_one():
    def scans_to_switch(persistence):
        tracker = ready(HiddenMarkov(), calibration=replace(CALIBRATION, persistence=persistence))
        scans = np.vstack([votes("a" * 20), np.tile([0.4, 0.6, 0], (200, 1))])
        return letters(follow(tracker, scans)).index("b") - 20

    assert scans_to_switch(0.6) > 1.3 * scans_to_switch(0.3)


@pytest.mark.parametrize("persistence", [0, 0.5, 1])
def test_smoothing_dates_clear_moves_exactly(persistence):
    text = "".join(room * 30 for room in "abcba")
    tracker = ready(HiddenMarkov(), LINE, calibration=replace(CALIBRATION, persistence=persistence))
    assert letters(tracker.smooth(votes(text, 0.99), np.full(len(text), 0.3))) == text


def test_the_margin_stops_flicker_at_a_doorway():
    doorway = np.tile([[0.6, 0.4, 0], [0.36, 0.64, 0], [0.4, 0.6, 0], [0.64, 0.36, 0]], (30, 1))
    steady, bare = (follow(ready(HiddenMarkov(margin=m)), doorway).answers for m in (1.5, 1))
    assert np.count_nonzero(np.diff(steady)) <= 1
    assert np.count_nonzero(np.diff(bare)) > 20


def test_one_scan_is_believed_after_minutes_but_not_after_a_moment():
    tracker = ready(HiddenMarkov(), LINE)
    state = follow(tracker, votes("aaaaaa")).state
    assert letters(follow(tracker, votes("c"), 0.3, state)) == "a"
    assert letters(follow(tracker, votes("c"), 180, state)) == "c"


def test_a_neighbour_is_reached_sooner_than_a_distant_zone():
    tracker = ready(HiddenMarkov(), LINE)
    near, far = (letters(follow(tracker, votes("a" * 20 + room * 20))) for room in "bc")
    assert 20 < near.index("b") < far.index("c") < 35


def test_usual_stays_come_from_the_site_before_the_survey():
    def left_in_a(zone, stays):
        calibration = replace(CALIBRATION, stays=np.array([stays, (0, 0), (0, 0)]))
        tracker = ready(HiddenMarkov(), zones=(zone, "b", "c"), calibration=calibration)
        return follow(tracker, votes("a" * 10 + "?" * 20)).beliefs[-1, 0]

    brief, walked, plain = (
        left_in_a(Zone("a", stay=3), (0, 0)),
        left_in_a("a", (9, 3)),
        left_in_a("a", (0, 0)),
    )
    assert brief < walked < 0.4 < 0.8 < plain
    assert left_in_a(Zone("a", stay=3), (9, 200)) == brief


def test_an_unsurveyed_corridor_is_passed_between_rooms():
    scans = np.vstack([votes("a" * 30), np.full((8, 3), 1 / 3), votes("c" * 30)])
    smoothed = ready(HiddenMarkov(), CORRIDOR).smooth(scans, np.full(len(scans), 0.3))
    assert smoothed.beliefs[30:38, 3].sum() > 1 > 5 * smoothed.beliefs[:25, 3].sum()
    assert "b" not in letters(smoothed)


def test_what_zones_without_a_class_look_like():
    graph = ZoneGraph(
        (*ROOMS, "measured", "hall", "porch", "shed", "yard"),
        [("a", "hall"), ("b", "hall"), ("hall", "porch"), ("c", "measured"), ("shed", "yard")],
    )
    calibration = Calibration((*ROOMS, "measured"), np.vstack([CONFUSION, [1, 0, 3]]))
    expected = [[0.25, 0, 0.75], [0.5, 0.5, 0], [0.5, 0.5, 0], [1 / 3] * 3, [1 / 3] * 3]
    np.testing.assert_allclose(resemblance(graph.adjacency(), calibration), expected, atol=1e-6)


def test_on_a_noisy_walk_errors_fall_and_confidence_holds():
    rng = np.random.default_rng(1)
    labels, scans = noisy_walk(rng)
    times = 0.3 * np.arange(len(labels))
    calibration = Calibration.of(HeldOut(ROOMS, scans, labels, times, np.zeros_like(labels)))
    tracker = ready(HiddenMarkov(), calibration=calibration)

    labels, scans = noisy_walk(rng)
    tracked, smoothed = follow(tracker, scans), tracker.smooth(scans, np.full(len(scans), 0.3))
    wrong = tracked.answers != labels
    assert wrong.mean() < 0.4 * (scans.argmax(axis=1) != labels).mean()
    assert (smoothed.answers != labels).mean() < 0.6 * wrong.mean()
    assert np.count_nonzero(np.diff(tracked.answers)) < 0.1 * np.count_nonzero(
        np.diff(scans.argmax(1))
    )
    assert 0 < (1 - wrong.mean()) - tracked.confidence.mean() < 0.1
    for level in (0.5, 0.7, 0.9):
        assert (~wrong)[tracked.confidence > level].mean() > level


@pytest.mark.parametrize(
    ("tracker", "options"),
    [
        (HiddenMarkov, {"stay": 0}),
        (HiddenMarkov, {"stay": np.nan}),
        (HiddenMarkov, {"escape": 0}),
        (HiddenMarkov, {"margin": 0.5}),
        (BayesFilter, {"move": -1}),
    ],
)
def test_impossible_options_are_refused(tracker, options):
    with pytest.raises(InputError, match=next(iter(options))):
        tracker(**options)
