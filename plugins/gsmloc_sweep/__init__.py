"""gsmloc_sweep."""
