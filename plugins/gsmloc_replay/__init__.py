"""gsmloc_replay."""
