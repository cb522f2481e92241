"""The two papers: their pipelines as presets, and their experiments as commands."""

from gsmloc_core import Recipe, Register, Stage, hookimpl


@hookimpl
def register_presets(register: Register) -> None:
    oussar2011 = Recipe(
        Stage("svm", {"kernel": "auto", "c": "auto"}),
        (Stage("drop-constant"), Stage("strongest")),
    )
    register("oussar2011", oussar2011, "the 2011 paper: a tuned SVM on the strongest channels")
    tian2015 = Recipe(Stage("svm"), tracker=Stage("bayes"))
    register("tian2015", tian2015, "the 2015 paper: a linear SVM and a Bayesian filter")


@hookimpl
def register_commands(register: Register) -> None:
    register("ageing", f"{__name__}.ageing:ageing", "accuracy against time, by training window")
    register("compare", f"{__name__}.compare:compare", "every fingerprint with every classifier")
