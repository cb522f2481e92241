"""Trackers, which turn a run of classified scans into a steady answer."""

from gsmloc_core import Register, hookimpl


@hookimpl
def register_trackers(register: Register) -> None:
    register("hmm", f"{__name__}.hmm:HiddenMarkov", "calibrated scores, the graph and elapsed time")
    register("bayes", f"{__name__}.bayes:BayesFilter", "the 2015 paper's Bayesian filter")
