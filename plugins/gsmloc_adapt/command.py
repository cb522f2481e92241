"""`gsmloc drift`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

import gsmloc_core as core
from gsmloc_core import toolkit
from gsmloc_core.launcher import (
    CountOption,
    JsonOption,
    SiteArgument,
    counted,
    first_scans,
    open_site,
    open_source,
    print_json,
    print_table,
    say,
    working,
)

if TYPE_CHECKING:
    from gsmloc_adapt.history import Change, History, Moment

LIVE_SCANS = 1000


def drift(
    site: SiteArgument,
    source: Annotated[
        str | None,
        typer.Argument(metavar="SOURCE", help="A file, - or scanner:target?option=value."),
    ] = None,
    apply: Annotated[
        bool, typer.Option("--apply", help="Retrain without the unstable channels.")
    ] = False,
    undo: Annotated[
        bool, typer.Option("--undo", help="Retrain with every channel that --apply left out.")
    ] = False,
    count: CountOption = None,
    json: JsonOption = False,
) -> None:
    """Tell which channels shifted, vanished or appeared since the survey.

    The scans need no labels; a walk through several zones says most. A live source is read for
    1,000 scans unless --count is given.
    """
    opened = open_site(site)
    if undo:
        if source or apply:
            raise core.InputError(f"--undo takes only the site; run `gsmloc drift {site} --undo`")
        _undo(opened)
        return
    if source is None:
        raise core.InputError("name a SOURCE of recent scans, or give --undo")
    if apply:
        opened.files.writable()
    model = opened.model()
    history = _read(model, source, count)
    changes = history.changes()
    confirmed = [change for change in changes if change.confirmed]
    unstable = [change.channel for change in changes if change.unstable]
    if json:
        rows = [vars(c) | {"since": _plain(c.since), "until": _plain(c.until)} for c in changes]
        print_json({"scans": history.scans, "compared": history.compared, "changes": rows})
    elif confirmed:
        print_table(["Channel", "Change", "dB", "Since", "Until"], map(_row, confirmed))
    found = counted(len(confirmed), "changed channel") if confirmed else "No drift"
    say(f"{found} in {history.compared:,} of {counted(history.scans, 'scan')}.")
    if doubtful := len(changes) - len(confirmed):
        say(f"{counted(doubtful, 'channel')} differed in one zone only; to be sure, walk further.")
    if apply and unstable:
        with working("Training"):
            core.train(opened, masked=[*model.provenance.masked, *unstable])
        without = counted(len(unstable), "unstable channel")
        say(f"Retrained without {without}. To take them back: gsmloc drift {site} --undo")
    elif apply:
        say("No channel is unstable, so the model stays as it is.")
    elif unstable:
        say(f"Add --apply to retrain without {counted(len(unstable), 'unstable channel')}.")


def _read(model: core.Model, source: str, count: int | None) -> History:
    from gsmloc_adapt.history import History
    from gsmloc_adapt.monitor import SAMPLE

    history, mismatch = History(model), None
    scanner = open_source(source, count=count)
    model.check_unit(scanner.unit)
    count = count or (LIVE_SCANS if scanner.live else None)
    with scanner, working("Comparing") as progress:
        for scans in first_scans(scanner, count):
            mismatch = mismatch or model.mismatch(scans)
            history.add(scans)
            progress(history.scans, count)
    history.finish()
    if history.scans < SAMPLE:
        few = counted(history.scans, "scan")
        raise core.InputError(f"{source} has {few}, too few to tell drift; give {SAMPLE} or more")
    if history.compared < history.scans / 4:
        raise core.InputError(
            f"{mismatch or 'most of these scans do not resemble the survey'}; check that they are "
            "from this site and its kind of receiver, or survey the site again"
        )
    return history


def _undo(site: core.Site) -> None:
    if masked := site.model().provenance.masked:
        with working("Training"):
            core.train(site, masked=())
        say(f"Retrained with {counted(len(masked), 'channel')} taken back.")
    else:
        say("No channel is left out, so the model stays as it is.")


def _row(change: Change) -> list[str]:
    shift = "-" if change.shift is None else f"{change.shift:+.0f}"
    return [change.channel, change.kind, shift, _when(change.since), _when(change.until)]


def _when(moment: Moment | None) -> str:
    return "" if moment is None else toolkit.format_time(moment.time) or f"scan {moment.scan}"


def _plain(moment: Moment | None) -> dict[str, object] | None:
    if moment is None:
        return None
    return {"scan": moment.scan, "time": toolkit.format_time(moment.time) or None}
