import io
import json
import os
import pickle
import zipfile
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from gsmloc_core import (
    InputError,
    PluginError,
    Recipe,
    Registry,
    Scan,
    ScanTable,
    Site,
    SiteError,
    Stage,
    hookimpl,
    train,
)
from rooms import (
    CHANNELS,
    START,
    TIAN,
    assert_same,
    survey,
    surveyed_site,
    trained_site,
    walk,
)

LATER = START + 9 * 86_400


@pytest.fixture
def site(tmp_path):
    return trained_site(tmp_path / "flat")


def test_a_survey_is_kept_whole_and_sorted(tmp_path):
    site = Site.create(tmp_path / "new")
    scans = ScanTable.of(
        ["a", "silent"], [[-77.2, np.nan], [np.nan] * 2, [0, np.nan]], [1, 1, 2.000001], "", "=x"
    )
    (stored,) = site.surveys.add([("walk.csv", scans[np.array([2, 0, 1])], "dB")])
    assert (stored.origin, stored.unit) == ("walk.csv", "dB")
    assert_same(Site.open(tmp_path / "new").scans(), scans)


def test_the_same_scans_are_not_stored_twice_but_equal_rows_are(site):
    again = survey()[::-1].with_channels(CHANNELS[::-1])
    assert site.surveys.add([("copy.csv", again, None)]) == [None]
    doubled = ScanTable.concat([walk(start=LATER)] * 2)
    site.surveys.add([("doubled.csv", doubled, None)])
    assert len(site.scans()) == len(survey()) + len(doubled)


def test_a_file_whose_date_was_guessed_anew_is_still_the_same_file(site, tmp_path):
    (tmp_path / "undated.txt").write_text("an export without dates")
    days = [(tmp_path / "undated.txt", walk(start=LATER + day), None) for day in (0, 86_400)]
    first, second = site.surveys.add(days)
    assert (first.origin, second) == ("undated.txt", None)


def test_files_are_added_all_or_none(site):
    before = sorted(os.listdir(site.folder / "surveys"))
    clash = survey().with_zones("attic")
    with pytest.raises(InputError, match="other labels"):
        site.surveys.add([("new.csv", walk(start=LATER), None), ("again.csv", clash, None)])
    assert sorted(os.listdir(site.folder / "surveys")) == before


def test_relative_and_absolute_levels_do_not_mix(site):
    site.surveys.add([("modem", walk(start=LATER), "dBm")])
    with pytest.raises(InputError, match=r"relative dB .* surveyed in dBm"):
        site.surveys.journal("sweep", "dB")
    with pytest.raises(InputError, match=r"relative dB .* surveyed in dBm"):
        train(site, TIAN).check_unit("dB")


def test_a_journal_survives_a_torn_last_line(tmp_path):
    site = Site.create(tmp_path / "new")
    scans = [Scan({"a": -77.2}, 1.5, "pi", "hall"), Scan({"b": -60}), Scan({"b": -61})]
    journal = site.surveys.journal("modem:")
    for scan in scans:
        journal.append(scan.as_table())
    journal.path.write_bytes(journal.path.read_bytes()[:-4])
    assert_same(site.scans(), ScanTable.from_scans(scans[:2]))


def test_a_model_older_than_its_surveys_says_so(site, caplog):
    assert site.staleness() is None
    site.surveys.journal("modem:").append(walk(start=LATER))
    site.engine()
    assert "older than its surveys" in caplog.text
    train(site)
    assert site.staleness() is None


def test_retraining_keeps_the_pipeline_until_site_yaml_asks_for_another(site):
    train(site, Recipe(Stage("svm", {"c": "0.5"})), masked=["GSM900:3"])
    model = train(site)
    assert str(model.provenance.recipe) == "classifier svm?c=0.5"
    assert "gsm900:3" not in model.channels
    with (site.folder / "site.yaml").open("a") as file:
        file.write("preset: tian2015\nignore: ['gsm900:1?']\n")
    site = Site.open(site.folder)
    assert "settings" in site.staleness()
    model = train(site, masked=())
    assert (model.provenance.recipe, model.channels) == (TIAN, CHANNELS[:9])


def test_training_gives_the_same_bytes_whatever_the_column_order(site, tmp_path):
    other = Site.create(tmp_path / "other")
    other.surveys.add([("shuffled.csv", survey().with_channels(CHANNELS[::-1]), None)])
    train(other, TIAN)
    assert other.files.read("model.zip") == site.files.read("model.zip")


def test_a_model_holds_no_times_or_devices(site):
    content = site.files.read("model.zip")
    assert b"phone" not in content
    assert np.float64(START).tobytes() not in content


def test_a_calibration_survey_adds_a_state_but_no_class(site):
    site.surveys.add(
        [("x", walk(["hall"], start=LATER).with_zones("stairs"), None)], calibrates=True
    )
    model = train(site)
    assert "stairs" not in model.zones
    assert model.calibration.zones[-1] == "stairs"
    assert model.calibration.confusion[-1, model.zones.index("hall")] == 30


def rewrite(site, change):
    path = site.folder / "model.zip"
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    document = json.loads(members.pop("model.json"))
    change(document, members)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in {**members, "model.json": json.dumps(document)}.items():
            archive.writestr(name, content)


class Trap:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_opening_a_model_never_unpickles(site, tmp_path):
    np.save(trap := io.BytesIO(), np.array([Trap(tmp_path / "sprung")]), allow_pickle=True)
    for content in (trap.getvalue(), pickle.dumps(Trap(tmp_path / "sprung"))):
        rewrite(site, lambda _, members, content=content: members.update({"0.npy": content}))
        with pytest.raises(SiteError, match="damaged"):
            site.model()
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d, _: d.update(format=99), "format 99.*upgrade gsmloc"),
        (lambda d, _: d["channels"].pop(), "damaged"),
        (lambda d, _: d["zones"].pop(), "damaged"),
        (lambda d, _: d["stages"][0].update(x={"estimator": ["os:system", {}]}), "damaged"),
        (
            lambda d, _: d["provenance"]["recipe"]["classifier"].update(name="gone"),
            "needs a plugin",
        ),
    ],
)
def test_a_model_that_cannot_be_used_says_why(site, change, message):
    rewrite(site, change)
    with pytest.raises((SiteError, PluginError), match=message):
        site.model()


def test_a_scikit_learn_classifier_is_stored_through_skops(tmp_path):
    @hookimpl
    def register_classifiers(register):
        register("forest", "sklearn.ensemble:RandomForestClassifier")

    registry = Registry({"mine": SimpleNamespace(register_classifiers=register_classifiers)})
    site = Site.open(surveyed_site(tmp_path / "flat").folder, registry)
    model = train(site, Recipe(Stage.parse("forest?n_estimators=3&max_depth=4")))
    np.testing.assert_array_equal(site.model().probabilities(walk()), model.probabilities(walk()))


def test_writers_at_once_lose_nothing(site):
    def add(number):
        Site.open(site.folder).surveys.add([("more.csv", walk(seed=100 + number), None)])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(8)))
    assert len(list(site.surveys)) == 9
