"""gsmloc_papers."""
