"""gsmloc_adapt."""
