"""What a sink must do."""

from __future__ import annotations

import copy
import io
from abc import ABC, abstractmethod
from contextlib import redirect_stdout
from typing import Any, ClassVar

import numpy as np

from gsmloc_core.data.estimates import UNKNOWN, Estimates
from gsmloc_core.plugin.options import option_types
from gsmloc_core.plugin.sinks import Sink, SinkKind, open_sink
from gsmloc_core.testing.contract import Contract
from gsmloc_core.testing.toy import toy_walk


class _SinkContract(Contract, ABC):
    """`name` is a URL that works in the test, as typed after `--to`."""

    kind: ClassVar[SinkKind]

    @abstractmethod
    def blocks(self) -> list[Any]: ...

    def create(self) -> Sink[Any]:
        offers = {"site": "toy", "unit": "dBm", "live": True}
        return open_sink(self.kind, self.name, self.registry, offers=offers)

    def test_every_option_has_a_default_and_a_type_that_resolves(self) -> None:
        option_types(self.entry.load(), positional=1)
        self.create()

    def test_takes_blocks_without_changing_them_or_printing(self) -> None:
        with redirect_stdout(io.StringIO()) as printed, self.create() as sink:
            for block in self.blocks():
                before = copy.deepcopy(block)
                sink.write(block)
                for name in block.__slots__:
                    message = f"write changed the block's {name}, which other sinks get too"
                    np.testing.assert_equal(getattr(block, name), getattr(before, name), message)
        assert not printed.getvalue(), "standard output is for results; log remarks instead"

    def test_closes_with_nothing_written(self) -> None:
        with self.create():
            pass

    def test_lets_an_interruption_through(self) -> None:
        try:
            with self.create() as sink:
                sink.write(self.blocks()[0])
                raise KeyboardInterrupt
        except KeyboardInterrupt:
            return
        raise AssertionError("the sink swallowed Ctrl-C")


class ScanSinkContract(_SinkContract):
    kind = "scan_sink"

    def blocks(self) -> list[Any]:
        """Many scans, one, and one without a time whose channels are others."""
        walk = toy_walk()
        odd = walk[11:12].with_channels((*walk.channels[1:], "late"))
        odd.times = np.array([np.nan])
        return [walk[:10], walk[10:11], odd]


class EstimateSinkContract(_SinkContract):
    kind = "estimate_sink"

    def blocks(self) -> list[Any]:
        """Two devices, and then an "unknown" with neither a time nor a device."""
        answers = np.array([0, 1, UNKNOWN])
        estimates = Estimates(
            ("hall", "Küche"),
            answers,
            answers.copy(),
            np.array([0.9, 0.6, 0.0]),
            np.array([[0.9, 0.1], [0.4, 0.6], [0.5, 0.5]]),
            np.array([1.8e9, 1.8e9 + 1, np.nan]),
            np.array(["phone", "tag/2", ""], dtype=object),
        )
        return [estimates.take(np.arange(2)), estimates.take(np.array([2]))]
