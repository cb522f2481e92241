"""From surveys to a model, and how well it does on scans that it has not seen."""

from gsmloc_core.training.comparison import Comparison, WorseModelError, ZoneComparison
from gsmloc_core.training.dataset import TrainingSet
from gsmloc_core.training.fitting import build_pipeline, fit_model
from gsmloc_core.training.sites import (
    Training,
    cross_validate,
    current_recipe,
    run_training,
    train,
    training_set,
)

__all__ = [
    "Comparison",
    "Training",
    "TrainingSet",
    "WorseModelError",
    "ZoneComparison",
    "build_pipeline",
    "cross_validate",
    "current_recipe",
    "fit_model",
    "run_training",
    "train",
    "training_set",
]
