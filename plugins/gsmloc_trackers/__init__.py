"""gsmloc_trackers."""
