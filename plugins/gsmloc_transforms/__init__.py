"""gsmloc_transforms."""
