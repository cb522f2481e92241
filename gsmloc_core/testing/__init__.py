"""Contract suites for plugins. Subclass one in a pytest module, and say what to test:

class TestMine(ScannerContract):
    name = "mine:"
"""

import sys

if pytest := sys.modules.get("pytest"):
    pytest.register_assert_rewrite(*(f"{__name__}.{m}" for m in ("estimators", "tracking")))

from gsmloc_core.testing.contract import Contract
from gsmloc_core.testing.estimators import ClassifierContract, TransformContract
from gsmloc_core.testing.scanners import ScannerContract
from gsmloc_core.testing.sinks import EstimateSinkContract, ScanSinkContract
from gsmloc_core.testing.toy import toy_survey, toy_walk
from gsmloc_core.testing.tracking import AdapterContract, TrackerContract

__all__ = [
    "AdapterContract",
    "ClassifierContract",
    "Contract",
    "EstimateSinkContract",
    "ScanSinkContract",
    "ScannerContract",
    "TrackerContract",
    "TransformContract",
    "toy_survey",
    "toy_walk",
]
