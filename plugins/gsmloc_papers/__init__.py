"""The two papers: their pipelines as presets, and their experiments as commands."""

from gsmloc_core import Recipe, Register, Stage, hookimpl


@hookimpl
def register_presets(register: Register) -> None:
    tian2015 = Recipe(Stage("svm"), tracker=Stage("bayes"))
    register("tian2015", tian2015, "the 2015 paper: a linear SVM and a Bayesian filter")
