"""Edits YAML in place, token by token, so that its comments and layout stay as they are."""

from __future__ import annotations

import json
import re
from typing import Any

import yaml

from gsmloc_core.basics.names import canonical

_GONE = "\0"


class YamlText:
    """Every edit parses the text anew, so look nodes up again after it."""

    def __init__(self, text: str) -> None:
        self.text = text if text.endswith("\n") else text + "\n"

    def fields(self, name: str) -> list[yaml.Node]:
        """The values of a top-level key, which may be given more than once."""
        root: Any = yaml.compose(self.text, yaml.BaseLoader)
        return [value for key, value in root.value if canonical(key.value) == name]

    def replace(self, scalars: list[yaml.Node], name: str) -> None:
        for start, end in sorted(set(map(_span, scalars)), reverse=True):
            self._splice(start, end, scalar(name))

    def delete(self, first: yaml.Node, last: yaml.Node) -> None:
        """Take out an item, or a key with its value, and leave the comments around it."""
        start, end = _span(first)[0], _span(last)[1]
        tokens = [token for token in yaml.scan(self.text) if _span(token)[0] < _span(token)[1]]
        inside = [i for i, token in enumerate(tokens) if start <= _span(token)[0] < end]
        before, after = inside[0] - 1, inside[-1] + 1
        if after < len(tokens) and isinstance(tokens[after], yaml.FlowEntryToken):
            inside.append(after)
        elif isinstance(tokens[before], yaml.BlockEntryToken | yaml.FlowEntryToken):
            inside.append(before)
        for index in sorted(inside, reverse=True):
            self._splice(*_span(tokens[index]), _GONE)
        emptied = re.sub(rf"(?m)^[ \t]*{_GONE}[{_GONE} \t]*\n", "", self.text)
        self.text = re.sub(rf"{_GONE}[{_GONE} ]*", "", emptied)

    def append(self, name: str, item: str) -> None:
        """Add to a top-level list, starting it if need be."""
        node = max(self.fields(name), key=lambda each: len(each.value), default=None)
        if node is None:
            self.text += f"{name}:\n  - {item}\n"
            return
        start, end = _span(node)
        tokens = [t for t in yaml.scan(self.text) if start <= _span(t)[0] < _span(t)[1] <= end]
        if not isinstance(node, yaml.SequenceNode) or not node.value:
            line_end = self.text.index("\n", end)
            self._splice(line_end, line_end, f"\n  - {item}")
            self._splice(len(self.text[:start].rstrip(" ")), end, "")
        elif node.flow_style:
            last = _span(node.value[-1])[1]
            self._splice(last, last, f", {item}")
        else:
            line_end = self.text.index("\n", _span(tokens[-1])[1])
            indent = start - self.text.rfind("\n", 0, start) - 1
            self._splice(line_end, line_end, f"\n{' ' * indent}- {item}")

    def _splice(self, start: int, end: int, text: str) -> None:
        self.text = self.text[:start] + text + self.text[end:]


def scalar(name: str) -> str:
    """A name as YAML, quoted unless it is plainly a word."""
    return name if re.fullmatch(r"\w[\w .-]*", name) else json.dumps(name, ensure_ascii=False)


def _span(node: Any) -> tuple[int, int]:
    return node.start_mark.index, node.end_mark.index
