"""Fits every candidate on every fold, on this machine's cores or on a Dask cluster."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import mean, median, stdev

import joblib
import numpy as np
import sklearn.decomposition
import sklearn.svm  # noqa: F401  (Imported here so that no candidate's time includes it.)
from threadpoolctl import threadpool_limits

from gsmloc_core import InputError, Pipeline, Registry
from gsmloc_core.toolkit import Fold, TrainingSet, build_pipeline, first_line, unfitted
from gsmloc_papers.candidates import SEMI_SUPERVISED, Candidate
from gsmloc_papers.partition import Partition, with_labels_hidden

TIMED_SCANS = 15
CONNECT_SECONDS = 10

log = logging.getLogger("gsmloc")


@dataclass(frozen=True)
class Trial:
    accuracy: float
    training_seconds: float
    scan_seconds: float
    chosen: list[str]


@dataclass(frozen=True)
class Result:
    """`mean` and `deviation` are over the folds; the rest is from the fit that met the test set."""

    candidate: Candidate
    mean: float
    deviation: float
    test: Trial


def run_trials(
    candidates: list[Candidate],
    surveys: TrainingSet,
    partition: Partition,
    registry: Registry,
    labelled_share: float | None,
    progress: Callable[[int, int], None],
) -> list[Result]:
    """A candidate that fails is reported and left out. Call this inside `workers`."""
    folds = [*partition.folds, partition.final]
    pipelines = {}
    for number, candidate in enumerate(candidates):
        try:
            pipelines[number] = build_pipeline(candidate.recipe, registry)
        except Exception as error:
            log.warning("left out %s: %s", candidate.recipe, first_line(error))
    shares = [labelled_share if each.table == SEMI_SUPERVISED else None for each in candidates]
    jobs = [
        joblib.delayed(_trial)(pipeline, surveys, fold, shares[number])
        for number, pipeline in pipelines.items()
        for fold in folds
    ]
    outcomes: list[Trial | str] = []
    progress(0, len(jobs))
    try:
        for outcome in joblib.Parallel(return_as="generator", batch_size=1)(jobs):
            outcomes.append(outcome)
            progress(len(outcomes), len(jobs))
    except BrokenExecutor:
        raise InputError("a worker died, perhaps out of memory; lower --jobs or --scans") from None
    results = []
    for place, number in enumerate(pipelines):
        own = outcomes[place * len(folds) :][: len(folds)]
        if failures := [each for each in own if isinstance(each, str)]:
            log.warning("left out %s: %s", candidates[number].recipe, failures[0])
            continue
        *validated, test = (each for each in own if isinstance(each, Trial))
        scores = [each.accuracy for each in validated]
        results.append(Result(candidates[number], mean(scores), stdev(scores), test))
    return results


@contextmanager
def workers(jobs: int | None, cluster: str | None) -> Iterator[None]:
    """`jobs` processes (one a core by default), or the Dask cluster at an address."""
    if not cluster:
        with joblib.parallel_config(n_jobs=jobs or -1):
            yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--cluster needs Dask; run `pip install dask distributed`") from None
    try:
        client = Client(cluster, timeout=CONNECT_SECONDS)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(
            f"no Dask scheduler at {cluster} ({first_line(error)}); check the address"
        ) from None
    with client:
        try:
            client.wait_for_workers(1, CONNECT_SECONDS)
            client.run(_nothing)
        except (TimeoutError, ImportError) as error:
            raise InputError(
                f"the cluster at {cluster} is not ready ({first_line(error)}); "
                "start workers that have gsmloc installed"
            ) from None
        with joblib.parallel_config(backend="dask", n_jobs=jobs or -1):
            yield


def _nothing() -> None:
    """A worker can run this only if it can import gsmloc."""


def _trial(
    pipeline: Pipeline, surveys: TrainingSet, fold: Fold, labelled_share: float | None
) -> Trial | str:
    """Fit on one side of a fold and score on the other, or say why that failed."""
    (train, test), scans = fold, surveys.scans
    labels = surveys.labels[train]
    if labelled_share:
        labels = with_labels_hidden(surveys.labels, train, labelled_share)
    # Classes are numbered from 0 without gaps, even if this fold lacks a zone.
    present = np.unique(labels[labels >= 0])
    labels = np.where(labels >= 0, np.searchsorted(present, labels), labels)
    try:
        with threadpool_limits(1):
            start = time.perf_counter()
            fitted = unfitted(pipeline).fit(
                scans.levels[train],
                labels,
                scans.times[train],
                surveys.devices[train],
                scans.channels,
            )
            seconds = time.perf_counter() - start
            right = present[fitted.predict(scans.levels[test])] == surveys.labels[test]
            each_scan = []
            for row in test[:TIMED_SCANS]:
                start = time.perf_counter()
                fitted.predict_proba(scans.levels[row : row + 1])
                each_scan.append(time.perf_counter() - start)
    except Exception as error:
        return first_line(error)
    return Trial(float(right.mean()), seconds, median(each_scan), fitted.summary())
