"""A modem's lines as it sent them, from what a terminal program saved."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_SHOWN_LINE_END = re.compile(r"(?:(?:<CR>|\^M(?![A-Z]))+(?:<LF>)?|<LF>)\r*\n?")
_DATE = r"(?:\d{1,4}[-/.]\d\d?[-/.]\d{1,4},?|\d{8}|(?:\d\d? )?[A-Z][a-z]{2} +\d{1,4})[ T_-]"
_CLOCK = r"\d\d?:\d\d:\d\d(?:[.:]\d{1,9}|,\d{3}(?![\d,]))?(?: ?[AP]M\b|Z|[+-]\d\d:?\d\d\b)?"
_TIMES = (
    r"[\[(<](?=[^\])>]{0,40}\d[:.]\d)[^\])>]{3,60}[\])>]",  # any time in brackets
    rf"[A-Z][a-z]{{2}} {_DATE}{_CLOCK}(?: [A-Z]{{3,4}})? \d{{4}}:?",  # as `date` prints it
    rf"(?:[A-Z][a-z]{{2}},? )?(?:{_DATE})?{_CLOCK}:?",
    r"(?:\d+\.\d{3,9}|\d{10}|\d{13}):?(?!\S)",  # seconds
)
_DIRECTION = r"[\[(]?[RT][Xx][\])]?:?|[收发][←→][◆◇]"
_ARROW = r"<?-+>|<-+|[<>|→←]+|-(?!\S)"
_STAMP = re.compile(rf"(?:{'|'.join(_TIMES)})(?:\s*(?:{_DIRECTION}))?(?:\s*(?:{_ARROW}))?")
_OKS_TRIED = 50
_LINES_AROUND_OK = 6


def plain_text(text: str) -> str:
    """Without a terminal's colours and visible line ends, or the hard spaces of a web page."""
    return _SHOWN_LINE_END.sub("\n", _COLOUR.sub("", text)).replace("\N{NO-BREAK SPACE}", " ")


def lines_as_sent(blocks: Iterable[str]) -> Iterator[str]:
    """Plain lines, without time stamps or padding."""
    prefix = None
    for block in blocks:
        lines = [line.strip() for line in plain_text(block).splitlines()]
        prefix = prefix or _prefix_of(lines) or _STAMP
        for line in lines:
            found = prefix.match(line) or _STAMP.match(line)
            yield line[found.end() :].lstrip() if found else line


def _prefix_of(lines: list[str]) -> re.Pattern[str] | None:
    """Any other stamp: what stands before an OK, if most lines near it begin alike."""
    oks = ((index, line) for index, line in enumerate(lines) if line.endswith("OK"))
    for index, line in islice(oks, _OKS_TRIED):
        stamp = _STAMP.match(line)
        start = stamp.end() if stamp else 0
        if (rest := line[start:-2].strip()) and len(rest) < 80:
            shape = r"\s*".join(re.sub(r"\d+", r"\\s*\\d+", re.escape(w)) for w in rest.split())
            prefix = re.compile(rf"(?:{_STAMP.pattern})?\s*{shape}")
            near = lines[max(index - _LINES_AROUND_OK, 0) : index + _LINES_AROUND_OK]
            if 2 * sum(bool(prefix.match(each)) for each in near) > sum(map(bool, near)):
                return prefix
    return None
