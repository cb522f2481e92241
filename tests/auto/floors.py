"""A simulated floor with transmitters scattered over it, of which a scan hears the strongest."""

import numpy as np


class Floor:
    def __init__(self, zones=5, channels=40, heard=12, noise=4.0, seed=0):
        self.random = np.random.default_rng(seed)
        places, transmitters = self.random.random((zones, 1, 2)), self.random.random((channels, 2))
        distances = 100 * np.linalg.norm(places - transmitters, axis=2)
        self.means = -40 - 25 * np.log10(1 + distances) + self.random.normal(0, 5, distances.shape)
        self.weakest = np.sort(self.means)[:, -heard].min() - 3 if heard < channels else -np.inf
        self.noise = noise

    def scans(self, count, gain=0.0):
        """Levels and zones: `count` scans (or one count a zone) from each zone in turn."""
        labels = np.repeat(np.arange(len(self.means)), count)
        levels = self.means[labels] + gain
        levels += self.random.normal(0, self.noise, levels.shape)
        levels[levels < self.weakest] = np.nan
        return levels.astype(np.float32), labels


def nothing(width):
    """No scans, for a refit that only masks."""
    return np.empty((0, width), np.float32), np.empty(0, int)
