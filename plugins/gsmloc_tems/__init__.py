"""gsmloc_tems."""
