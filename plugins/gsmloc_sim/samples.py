"""The simulated sites that come with gsmloc."""

import os
from importlib.resources import files

from gsmloc_core import Registry, Site
from gsmloc_core.toolkit import canonical

SAMPLES = ("office", "station")


def site_to_simulate(where: str | os.PathLike[str] = "", registry: Registry | None = None) -> Site:
    """Any site; without a name, the sample office.

    Users call their own sites "office" too. Theirs is meant only if it has outlines to walk.
    """
    name = canonical(os.fspath(where))
    if name:
        site = Site.open(where, registry)
        if name not in SAMPLES or any(zone.outline for zone in site.graph):
            return site
    return Site.open(str(files("gsmloc_sites") / (name or SAMPLES[0])), registry)
