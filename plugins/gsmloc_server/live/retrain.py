"""The process in which the server retrains: `python -m gsmloc_server.live.retrain FOLDER`."""

import os
import sys

from gsmloc_core import GsmlocError, Site, SiteError, train
from gsmloc_core.toolkit import canonical


def retrain(site: Site) -> None:
    """Refuse to replace a model that knows zones of which the folder has no scans, as when it was
    deployed without its surveys."""
    if site.provenance():
        surveyed = set(map(canonical, set(site.scans().zones)))
        if lost := [zone for zone in site.model().zones if canonical(zone) not in surveyed]:
            raise SiteError(
                f"a new model would lose {len(lost)} of the zones, such as {lost[0]!r}, which have "
                "no survey here; survey them, or run `gsmloc train` to drop them"
            )
    train(site)


if __name__ == "__main__":
    if hasattr(os, "nice"):
        os.nice(10)
    try:
        retrain(Site.open(sys.argv[1]))
    except (GsmlocError, OSError) as error:
        sys.exit(str(error))
