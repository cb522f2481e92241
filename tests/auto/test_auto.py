import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import rooms
from gsmloc_classifiers.auto import AutoClassifier
from gsmloc_classifiers.blending import best_power, tempered, worth_blending
from gsmloc_classifiers.spreading import MOST_SCANS, _affordable
from gsmloc_core import InputError, Site

from .floors import Floor, nothing


def names(model):
    return [type(member).__name__ for member in model.state_.members]


def quick(**options):
    return AutoClassifier(members=("mixture",), **options)


@pytest.mark.parametrize(
    ("floor", "count", "expected"),
    [
        (
            Floor(zones=2, channels=3, heard=3, noise=2),
            30,
            ["Mixture", "Regression"],
        ),
        (Floor(zones=5), 1, ["Mixture", "Regression"]),
        (Floor(zones=4, channels=5000, heard=5000), 20, ["Discriminant"]),
        (Floor(zones=1000, channels=100, heard=15), 3, ["Mixture"]),
    ],
    ids=["3 channels", "one scan a zone", "5000 channels", "1000 zones"],
)
def test_it_suits_the_site(floor, count, expected):
    model = AutoClassifier().fit(*floor.scans(count))
    levels, labels = floor.scans(max(1, 200 // len(floor.means)))
    assert names(model) == expected
    assert model.score(levels, labels) > 0.9
    assert model.is_familiar(levels).mean() >= 0.99


@settings(max_examples=25)
@given(
    arrays(
        np.float32,
        st.tuples(st.integers(2, 12), st.integers(1, 4)),
        elements=st.just(np.nan) | st.integers(-120, 10),
    ),
    st.data(),
)
def test_any_survey_gives_probabilities(levels, data):
    rest = data.draw(arrays(int, len(levels) - 2, elements=st.integers(-1, 3)))
    labels = np.r_[0, 1, rest]
    model = AutoClassifier().fit(levels, labels)
    kept = np.arange(1, levels.shape[1])
    for fitted, scans in (model, levels), (model.refit(kept, *nothing(len(kept))), levels[:, 1:]):
        probabilities = fitted.predict_proba(scans)
        assert probabilities.shape == (len(levels), len(set(labels) - {-1}))
        np.testing.assert_allclose(probabilities.sum(axis=1), 1)
        assert fitted.is_familiar(scans).shape == (len(levels),)


def test_a_survey_without_labels_is_refused():
    with pytest.raises(InputError, match="labelled scans"):
        AutoClassifier().fit(np.zeros((3, 2)), [-1, -1, -1])


def test_only_a_member_that_clearly_spoils_the_blend_is_dropped():
    labels = np.arange(1000) % 2
    right = np.eye(2)[labels]
    good, wrong_now_and_then = 0.6 * right + 0.2, right.copy()
    weights = {"good": 0.5, "other": 0.5}
    wrong_now_and_then[:5] = 1 - right[:5]
    answers = {"good": good, "other": wrong_now_and_then}
    assert worth_blending(answers, weights, labels) == ["good", "other"]
    wrong_now_and_then[:200] = 1 - right[:200]
    assert worth_blending(answers, weights, labels) == ["good"]


def test_overconfidence_is_undone():
    random = np.random.default_rng(0)
    true = random.dirichlet(np.ones(4), 3000)
    labels = random.multinomial(1, true).argmax(axis=1)
    assert best_power(tempered(true, 4), labels) == pytest.approx(1 / 4, rel=0.2)


def test_held_out_answers_are_honest():
    """Visits are told apart by chance alone, which a shuffled split would learn by heart."""
    random = np.random.default_rng(0)
    visits = np.repeat(np.arange(60), 12)
    levels = random.normal(-70, 8, (60, 10))[visits] + random.normal(0, 1, (720, 10))
    model = quick().fit(levels, visits % 2, times=np.arange(720.0))
    assert np.mean(model.held_out_.argmax(axis=1) == visits % 2) < 0.7
    assert model.held_out_.max(axis=1).mean() < 0.75


class TestUnlabelled:
    @pytest.fixture
    def floor(self):
        return Floor(channels=30, heard=30, noise=12)

    def survey(self, floor, counts, labelled=3):
        levels, zones = floor.scans(counts)
        labels = np.full_like(zones, -1)
        for zone in range(5):
            labels[floor.random.choice(np.flatnonzero(zones == zone), labelled, replace=False)] = (
                zone
            )
        return levels, labels, np.arange(float(len(zones)))

    def test_they_make_up_for_few_labels(self, floor):
        survey, walk = self.survey(floor, 100), floor.scans(100)
        model = quick().fit(*survey)
        assert model.score(*walk) > quick(unlabelled=False).fit(*survey).score(*walk) + 0.05
        assert "of 485 unlabelled scans" in model.summary_[0]

    def test_a_long_stay_in_one_zone_is_left_out(self):
        floor = Floor()
        survey, (walk, _) = self.survey(floor, [3, 3, 500, 3, 3]), floor.scans(10)
        model, plain = quick().fit(*survey), quick(unlabelled=False).fit(*survey)
        assert "too few of the zones" in model.summary_[0]
        np.testing.assert_array_equal(model.predict_proba(walk), plain.predict_proba(walk))

    def test_those_from_elsewhere_are_not_learned(self):
        levels, labels, _ = self.survey(Floor(channels=100), 40, labelled=15)
        elsewhere = Floor(channels=100, seed=5).scans(20)[0]
        labels = np.r_[labels, [-1] * 100]
        model = quick().fit(np.vstack([levels, elsewhere]), labels, times=np.arange(300.0))
        assert 110 < int(model.summary_[0].split()[2]) <= 125, "125 of the 225 are from the site"
        assert model.is_familiar(elsewhere).mean() < 0.05

    def test_a_huge_survey_is_cut_down_but_keeps_its_few_labels(self):
        labels = np.full(500_000, -1)
        labels[::5000] = np.arange(100) % 10
        kept = _affordable(labels)
        assert len(kept) < 1.1 * MOST_SCANS
        assert np.sum(labels[kept] >= 0) == 100


@pytest.mark.parametrize("heard", [15, 300], ids=["sparse", "full band"])
class TestUnknown:
    @pytest.fixture
    def site(self, heard):
        floor = Floor(channels=300, heard=heard, noise=2)
        return floor, quick().fit(*floor.scans(20))

    def test_another_building_is_unknown(self, site, heard):
        elsewhere = Floor(channels=300, heard=heard, seed=1).scans(40)[0]
        assert site[1].is_familiar(elsewhere).mean() <= 0.05
        assert quick(resemblance=0).fit(*site[0].scans(5)).is_familiar(elsewhere).all()

    def test_another_gain_and_a_few_retuned_channels_are_not(self, site):
        floor, model = site
        levels = floor.scans(40, gain=6)[0]
        levels[:, :30] = levels[:, 29::-1].copy()
        assert model.is_familiar(levels).mean() >= 0.99

    def test_masked_and_new_channels_have_no_say(self, site):
        floor, model = site
        levels = floor.scans(40)[0]
        levels[:, :150] = floor.random.uniform(-90, -30, (200, 150))
        refitted = model.refit(np.r_[[-1] * 150, 150:300], *nothing(300))
        assert model.is_familiar(levels).mean() < 0.5
        assert refitted.is_familiar(levels).mean() >= 0.99


def test_train_uses_auto_by_default_and_says_what_it_chose(gsmloc, tmp_path):
    folder = tmp_path / "flat"
    rooms.surveyed_site(folder)
    result = gsmloc("train", folder)
    assert "chose a blend of mixture" in result.out + result.err
    recipe = Site.open(folder).model().provenance.recipe
    assert str(recipe) == "classifier auto, tracker hmm, adapter selftrain"
    assert (
        "forest"
        in gsmloc("train", folder, "--classifier", "auto?members=forest", check=False).error
    )


def test_a_thin_survey_does_not_reject_the_parts_of_the_site_that_it_missed():
    floor = Floor(zones=40, channels=200, heard=10)
    levels, places = floor.scans(1)
    model = quick().fit(levels[:12], places[:12] % 2)
    assert model.is_familiar(levels[12:]).mean() > 0.9
