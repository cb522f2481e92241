"""Simulated sites: a full-band office, and a flat with a few receivers or many access points."""

import numpy as np
import pytest

from gsmloc_core import Recipe, Registry, ScanTable, Site, Stage
from gsmloc_core.training import TrainingSet, fit_model
from gsmloc_sim.simulator import Simulator


class Flat:
    """Zones along a line, and transmitters that fade with distance until they are not heard."""

    def __init__(self, transmitters, zones=5):
        self.channels = tuple(f"ap{number}" for number in range(transmitters))
        self.zones = np.array([f"room{number}" for number in range(zones)], dtype=object)
        distances = np.abs(np.arange(zones)[:, None] - np.linspace(0, zones - 1, transmitters))
        shadows = np.random.default_rng(0).normal(0, 4, distances.shape)
        self.means = -55 - 12 * distances + shadows

    def walk(self, count, seed=1, stay=50, start=0):
        random = np.random.default_rng(seed)
        zones = (np.arange(count) // stay) % len(self.zones)
        levels = np.round(self.means[zones] + random.normal(0, 4, (count, len(self.channels))))
        levels[levels < -92] = np.nan
        times = 1.8e9 + start + np.arange(count)
        return ScanTable.of(self.channels, levels, times, zones=self.zones[zones])


def fitted(survey, classifier="auto", leave_out=()):
    recipe = Recipe(Stage.parse(classifier), tracker=Stage("hmm"), adapter=Stage("selftrain"))
    return fit_model(TrainingSet.of(survey, leave_out), recipe, Registry())


@pytest.fixture(scope="session")
def fit():
    return fitted


@pytest.fixture(scope="session")
def office():
    return Simulator.of("office")


@pytest.fixture(scope="session")
def office_engine(office):
    site, model = Site.open("office"), fitted(office.survey(count=200))
    return lambda adapter=None: site.engine_for(model, adapter=adapter)


@pytest.fixture(scope="session")
def flat():
    return Flat(transmitters=4)


@pytest.fixture(scope="session")
def wifi():
    return Flat(transmitters=30)
