"""gsmloc_classifiers."""
