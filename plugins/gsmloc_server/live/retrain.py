"""The process in which the server retrains: `python -m gsmloc_server.live.retrain FOLDER HOW`."""

import os
import sys

from gsmloc_core import GsmlocError, Site
from gsmloc_core.toolkit import run_training

if __name__ == "__main__":
    if hasattr(os, "nice"):
        os.nice(10)
    folder, how = sys.argv[1:]
    try:
        run_training(Site.open(folder), force=how == "forced", automatic=how == "automatic")
    except (GsmlocError, OSError) as error:
        sys.exit(str(error))
