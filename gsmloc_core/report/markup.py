"""Elements are built as a tree and written by the standard library, so names stay text."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element

import numpy as np

Child = Element | str | None

UNKNOWN = "unknown"
ACCURACY_COLOURS = {
    0.0: (178, 44, 32),
    0.5: (240, 150, 90),
    0.8: (250, 232, 170),
    1.0: (96, 170, 214),
}
"""From red to blue, which people who confuse red and green can also read."""


def tag(name: str, *children: Child | Iterable[Child], **attributes: object) -> Element:
    """`class_` gives class, and `stroke_width` gives stroke-width."""
    element = Element(name)
    for key, value in attributes.items():
        text = f"{round(value, 2):g}" if isinstance(value, float) else str(value)
        element.set(key.rstrip("_").replace("_", "-"), text)
    for group in children:
        for child in [group] if group is None or isinstance(group, Element | str) else group:
            if isinstance(child, Element):
                element.append(child)
            elif child and len(element):
                element[-1].tail = (element[-1].tail or "") + child
            elif child:
                element.text = (element.text or "") + child
    return element


def picture(width: float, height: float, label: str, *parts: Child | Iterable[Child]) -> Element:
    box = f"0 0 {width:.0f} {height:.0f}"
    size = {"width": round(width), "height": round(height)}
    return tag("svg", *parts, viewBox=box, role="img", aria_label=label, **size)


def label(text: str, x: float, y: float, anchor: str = "end", room: int = 18) -> Element:
    """Text in a picture, shortened to `room` characters. Hovering shows it whole."""
    short = text if len(text) <= room else text[: max(room - 1, 1)] + "…"
    whole = tag("title", text) if short != text else None
    return tag("text", short, whole, x=x, y=y, text_anchor=anchor)


def label_width(names: Iterable[str]) -> int:
    return 12 + 7 * min(18, max(map(len, names), default=0))


def table(headings: Iterable[str], rows: Iterable[Iterable[Child]]) -> Element:
    head = tag("thead", tag("tr", (tag("th", each) for each in headings)))
    body = tag("tbody", (tag("tr", (tag("td", cell) for cell in row)) for row in rows))
    return scrolling(tag("table", head, body))


def scrolling(*children: Child) -> Element:
    return tag("div", *children, class_="scroll", tabindex=0)


def note(*children: Child) -> Element:
    return tag("p", *children, class_="note")


def percent(share: float) -> str:
    return f"{share:.1%}"


def accuracy_colour(share: float | None) -> str:
    if share is None:
        return "#e8e8e8"
    stops, colours = list(ACCURACY_COLOURS), np.array(list(ACCURACY_COLOURS.values()))
    return "#" + "".join(f"{round(np.interp(share, stops, part)):02x}" for part in colours.T)
