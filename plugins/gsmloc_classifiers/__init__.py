"""Classifiers, which score the zones from one scan, and the default preset."""

from gsmloc_core import Recipe, Register, Stage, hookimpl


@hookimpl
def register_classifiers(register: Register) -> None:
    register("auto", f"{__name__}.auto:AutoClassifier", "chooses among lda, mixture and kernel")
    register("kernel", f"{__name__}.kernel:KernelClassifier", "kernel regression for sparse scans")
    register("lda", f"{__name__}.lda:LDA", "a linear model for full-band scans")
    register("mixture", f"{__name__}.mixture:MixtureClassifier", "what is heard at each spot")
    register("knn", f"{__name__}.knn:KNN", "k nearest neighbours")
    register("svm", f"{__name__}.svm:SVM", "support vector machines, by default the 2015 paper's")
    register("tsvm", f"{__name__}.tsvm:TSVM", "a transductive SVM, which uses unlabelled scans too")


@hookimpl
def register_presets(register: Register) -> None:
    recipe = Recipe(Stage("auto"), tracker=Stage("hmm"), adapter=Stage("selftrain"))
    register("auto", recipe, "the best model for the site, which keeps up with the network")
