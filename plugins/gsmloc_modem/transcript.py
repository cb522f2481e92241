"""Scans from a saved terminal log, which shows whether a modem will do without attaching it."""

import logging
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from gsmloc_core import InputError, Scan, text_blocks
from gsmloc_modem.carriers import ChannelNames
from gsmloc_modem.dialect import Dialect
from gsmloc_modem.errors import GarbledReplyError
from gsmloc_modem.reply import Reply

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_TELLTALE = re.compile(
    r"\W{0,8}(Network survey started|[+^](CENG|QENG|SMONC):|Operator:\"|MCC:\d+, MNC:)"
)

log = logging.getLogger("gsmloc")


def is_transcript(path: Path) -> bool:
    with path.open("rb") as file:
        # Without its zero bytes, UTF-16 reads as UTF-8.
        start = file.read(4096).replace(b"\0", b"").decode(errors="ignore")
    return any(map(_TELLTALE.match, _as_sent(start)))


def read_transcript(path: str, dialects: Iterable[Dialect]) -> Iterator[Scan]:
    """The scans that the first dialect to find any finds. A log has no times."""
    for dialect in dialects:
        names, found, damaged = ChannelNames(dialect.pcs), 0, 0
        for lines in _replies(path, dialect.opener):
            try:
                levels = names.levels(dialect.parse(lines))
            except GarbledReplyError:
                damaged += 1
                continue
            if levels:
                found += 1
                yield Scan(levels)
        if found:
            if damaged:
                log.warning("%s: left out %d scans that were cut short", path, damaged)
            return
    raise InputError(
        f"{path} holds no complete scan by a modem; save the whole reply, up to its OK"
    )


def _replies(path: str, opener: str) -> Iterator[list[str]]:
    opens = re.compile(opener or "(?!)").search
    reply, begun = Reply(), not opener
    for line in chain.from_iterable(map(_as_sent, text_blocks(path, errors="replace"))):
        if opens(line):
            if begun:
                yield reply.lines
            reply, begun = Reply(), True
        if not begun:
            continue
        try:
            reply.add(line)
        except GarbledReplyError as error:
            raise InputError(f"{path}: {error}; it is not a modem's log") from None
        if reply.finished and not opener:
            if reply.error is None:
                yield reply.lines
            reply = Reply()
    if begun:
        yield reply.lines


def _as_sent(text: str) -> list[str]:
    """Lines without the colours and padding of a terminal, or the hard spaces of a web page."""
    plain = _COLOUR.sub("", text).replace("\N{NO-BREAK SPACE}", " ")
    return [line.strip() for line in plain.splitlines()]
