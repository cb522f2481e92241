from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperGroup

from gsmloc_core.basics.errors import SiteError
from gsmloc_core.launcher import SiteArgument, counted, open_site, say
from gsmloc_core.launcher.info import inventory, print_records

if TYPE_CHECKING:
    from gsmloc_core.site.editing import Editor

Name = Annotated[str, typer.Argument(metavar="ZONE")]
Other = Annotated[str, typer.Argument(metavar="OTHER")]


class _ListByDefault(TyperGroup):
    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        lone_site = len(args) == 1 and args[0] not in self.commands
        return super().resolve_command(ctx, ["list", *args] if lone_site else args)


zones = typer.Typer(
    cls=_ListByDefault,
    rich_markup_mode=None,
    help="List and edit zones and surveys.\n\nComments in site.yaml are kept.",
)
# A floor may be called -1.
_command = partial(zones.command, context_settings={"ignore_unknown_options": True})


@_command("list")
def list_zones(site: SiteArgument) -> None:
    """List the zones and the surveys."""
    tables = list(filter(None, inventory(open_site(site))))
    for records in tables:
        print_records(records)
        print()
    if not tables:
        say(f"No zones yet; add some with `gsmloc survey {site} SOURCE --zone ZONE`.")


@_command()
def rename(
    site: SiteArgument, zone: Name, new: Annotated[str, typer.Argument(metavar="NEW")]
) -> None:
    """Give a zone another name."""
    with _editing(site, f"Renamed {zone} to {new}.") as editor:
        editor.rename(zone, new)


@_command()
def merge(
    site: SiteArgument, zone: Name, into: Annotated[str, typer.Argument(metavar="INTO")]
) -> None:
    """Make a zone, with its scans and edges, part of another."""
    with _editing(site, f"Merged {zone} into {into}.") as editor:
        editor.merge(zone, into)


@_command()
def remove(site: SiteArgument, zone: Name) -> None:
    """Remove a zone and its edges. Its scans stay on disk but are no longer used."""
    with _editing(site, f"Removed {zone}; `zones restore` brings its scans back.") as editor:
        editor.remove(zone)


@_command()
def restore(site: SiteArgument, zone: Name) -> None:
    """Use a removed zone's scans again."""
    count = open_site(site).surveys.restore(zone)
    _report(site, f"Restored {counted(count, 'scan')} of {zone}.")


@_command()
def link(site: SiteArgument, zone: Name, other: Other) -> None:
    """Add an edge: one can walk from either zone to the other."""
    with _editing(site, f"Linked {zone} and {other}.") as editor:
        editor.link(zone, other)


@_command()
def unlink(site: SiteArgument, zone: Name, other: Other) -> None:
    """Remove an edge."""
    with _editing(site, f"Unlinked {zone} and {other}.") as editor:
        editor.unlink(zone, other)


Survey = Annotated[str, typer.Argument(metavar="SURVEY", help="As `zones list` shows it.")]


@_command("label-survey")
def label_survey(site: SiteArgument, survey: Survey, zone: Name) -> None:
    """Move a survey of one zone to another, if it was recorded under the wrong name."""
    with _editing(site, f"Survey {survey} is now of {zone}.") as editor:
        editor.label_survey(survey, zone)


@_command("remove-survey")
def remove_survey(site: SiteArgument, survey: Survey) -> None:
    """Delete one survey for good."""
    open_site(site).surveys.remove(survey)
    _report(site, f"Deleted survey {survey}.")


@_command()
def recover(site: SiteArgument) -> None:
    """List the surveys again from their files, if surveys/index.json is lost or damaged."""
    found = open_site(site).surveys.recover()
    _report(site, f"Recovered {counted(len(found), 'survey')}.")
    if found:
        say("They have the labels that they were added with: repeat any rename, merge or removal.")
    if any(survey.origin == "recovered" for survey in found):
        say("Those from gsmloc 0.1.0 count as in dBm, and train even if they only calibrated.")


@contextmanager
def _editing(site: str, done: str) -> Iterator[Editor]:
    from gsmloc_core.site.editing import editing

    with editing(open_site(site)) as editor:
        yield editor
    _report(site, done)


def _report(site: str, done: str) -> None:
    print(done)
    with suppress(SiteError):  # the edit is made, whatever state the model is in
        if reason := open_site(site).staleness():
            say(f"Now {reason}.")
