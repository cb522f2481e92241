"""Transforms, which turn a scan's levels into the fingerprint that a classifier sees."""

from gsmloc_core import Register, hookimpl


@hookimpl
def register_transforms(register: Register) -> None:
    plain, ranked = f"{__name__}.plain", f"{__name__}.ranked"
    register("current-top", f"{plain}:CurrentTop", "each scan's 7 strongest channels")
    register("drop-constant", f"{plain}:DropConstant", "leaves out channels that never change")
    register("floor", f"{plain}:Floor", "fills in unheard channels, for classifiers that need it")
    register("pca", f"{ranked}:PCA", "the leading principal components")
    register("strongest", f"{ranked}:Strongest", "the channels that are strongest on average")
