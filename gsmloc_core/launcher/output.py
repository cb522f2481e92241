"""Results go to standard output; progress and remarks go to standard error."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console, RenderableType


def say(remark: str) -> None:
    print(remark, file=sys.stderr)


def console(*, stderr: bool = False) -> Console:
    """A console that takes users' names as text, never as markup."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns, with figures to the right. Lines are never cut or wrapped."""
    from rich.cells import cell_len

    lines = [list(headings), *([str(cell) for cell in row] for row in rows)]
    columns = list(zip(*lines, strict=True))
    widths = [max(map(cell_len, column)) for column in columns]
    figures = [
        all(not cell.strip("0123456789.,%-+ s") for cell in column[1:]) for column in columns
    ]
    figures[0] = False
    screen = console()
    for number, line in enumerate(lines):
        pads = (" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
        cells = zip(line, pads, figures, strict=True)
        text = "  ".join(pad + cell if right else cell + pad for cell, pad, right in cells)
        screen.out(text.rstrip(), style="bold" if number == 0 else None)


def print_json(value: object) -> None:
    import msgspec

    print(msgspec.json.format(msgspec.json.encode(value).decode()))


def percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.1f}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)


@contextmanager
def working(title: str) -> Iterator[Callable[[float, float | None], None]]:
    """A progress bar on a terminal. Call what it gives with the amount done and the total."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich import progress

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TextColumn("{task.fields[count]}"),
        progress.TimeElapsedColumn(),
    )
    screen = console(stderr=True)
    with progress.Progress(*columns, console=screen, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=None, count="")
        yield lambda done, total: bar.update(
            task, completed=done, total=total, count=f"{done:,}" + (f"/{total:,}" if total else "")
        )


@contextmanager
def live_view(draw: Callable[[], RenderableType], *, show: bool = True) -> Iterator[None]:
    """Keep redrawing on a terminal. The last picture stays."""
    if not (show and sys.stderr.isatty()):
        yield
        return
    from rich.live import Live

    screen = console(stderr=True)
    with Live(get_renderable=draw, console=screen, refresh_per_second=8, redirect_stdout=False):
        yield
