"""gsmloc_sim."""
