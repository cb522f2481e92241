"""Scans from a saved terminal log, which shows whether a modem will do without attaching it."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from gsmloc_core import InputError, Scan
from gsmloc_core.toolkit import text_blocks
from gsmloc_modem.carriers import ChannelNames
from gsmloc_modem.dialect import Dialect
from gsmloc_modem.errors import GarbledReplyError, NoChannelsError
from gsmloc_modem.reply import Reply
from gsmloc_modem.terminal import lines_as_sent, plain_text

_TELLTALE = re.compile(
    r"\W{0,8}(Network survey started|Operator:\"|MCC: *\d+, *MNC:|AT\^SMONP|[24]G:$"
    r"|[+^%!](CENG|CPSI|QENG|SMON[CI]|NCELLMEAS|LTEINFO|GSTATUS):)"
)
_COMMAND = re.compile(r"AT[+^#%!*]", re.IGNORECASE)
_NEVER = "(?!)"
_CUT_SHORT = "cut short; save each reply whole, up to its OK"
_NOT_UNDERSTOOD = "from 3G or not understood; if not from 3G, send this log with a bug report"

log = logging.getLogger("gsmloc")


def is_transcript(path: Path) -> bool:
    with path.open("rb") as file:
        # Without its zero bytes, UTF-16 reads as UTF-8.
        start = file.read(16_384).replace(b"\0", b"").decode(errors="ignore")
    return any(map(_TELLTALE.match, lines_as_sent([start.removeprefix("\ufeff")])))


def read_transcript(path: str, dialects: Iterable[Dialect]) -> Iterator[Scan]:
    """The scans that the first dialect to find any finds. They have no times."""
    problems: list[str] = []
    for dialect in dialects:
        if not _may_be_in(path, dialect):
            continue
        names, found, left_out = ChannelNames(dialect.pcs), False, Counter[str]()
        for lines in _scans_lines(path, dialect):
            try:
                if levels := names.levels(dialect.parse(lines)):
                    found = True
                    yield Scan(levels)
                # Without an opener, this may be the reply to any other command.
                elif dialect.opener and dialect.unknown_line(lines):
                    left_out[_NOT_UNDERSTOOD] += 1
            except GarbledReplyError:
                left_out[_CUT_SHORT] += 1
            except NoChannelsError as error:
                left_out[f"unusable, since {error}"] += 1
        if found:
            for problem, count in left_out.items():
                log.warning("%s: %d of its replies are left out as %s", path, count, problem)
            return
        problems += left_out
    if problems:
        raise InputError(f"{path} holds no complete scan: its replies are {problems[0]}")
    raise InputError(
        f"{path} holds no complete scan by a modem; save the whole reply, up to its OK, "
        "to one of the commands that `gsmloc plugins` lists as dialects"
    )


def _may_be_in(path: str, dialect: Dialect) -> bool:
    """A search of the raw text, which is far quicker than reading it as replies."""
    patterns = filter(None, (dialect.marker, dialect.opener, dialect.sequel))
    search = re.compile("|".join(patterns), re.MULTILINE).search
    return any(search(plain_text(block)) for block in text_blocks(path, errors="replace"))


def _scans_lines(path: str, dialect: Dialect) -> Iterator[list[str]]:
    """The lines of each scan: a reply, with the sequel that comes next if there is one."""
    lines: list[str] = []
    for is_sequel, reply in _replies(path, dialect):
        if is_sequel:
            yield lines + reply.lines
            lines = []
            continue
        if lines:
            yield lines
        lines = reply.lines if dialect.opener or reply.error is None else []
    if lines:
        yield lines


def _replies(path: str, dialect: Dialect) -> Iterator[tuple[bool, Reply]]:
    """The replies that may be in this dialect, and whether each is a sequel."""
    opens = re.compile(dialect.opener or _NEVER).search
    follows = re.compile(dialect.sequel or _NEVER).search
    reply, is_sequel = None, False
    for line in lines_as_sent(text_blocks(path, errors="replace")):
        typed, first, second = _COMMAND.match(line), opens(line), follows(line)
        if typed:
            dialect.note_command(line)
        if reply and (reply.finished or typed or first or (second and not is_sequel)):
            yield is_sequel, reply
            reply = None
        if not reply and (first or second or not dialect.opener):
            reply, is_sequel = Reply(), bool(second)
        if reply and not typed:
            try:
                reply.add(line)
            except GarbledReplyError as error:
                raise InputError(f"{path}: {error}; it is not a modem's log") from None
    if reply:
        yield is_sequel, reply
