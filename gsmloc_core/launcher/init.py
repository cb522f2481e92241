from shlex import quote
from typing import Annotated

import typer

import gsmloc_core as core
from gsmloc_core.launcher import counted, open_site, registry, say


def init(
    site: Annotated[str, typer.Argument(metavar="SITE", help="The folder to create.")],
    like: Annotated[
        str | None,
        typer.Option(
            metavar="SITE", help="Copy another site's zones and model, and a bundle's surveys."
        ),
    ] = None,
) -> None:
    """Start a site."""
    created = core.Site.create(site, registry(), like=open_site(like) if like else None)
    if like and (count := len(list(created.surveys))):
        say(f"Copied the zones, the model and {counted(count, 'survey')} of {like}.")
    elif like:
        say(f"Copied the zones and the model of {like}, but no surveys: training starts anew.")
    say(f"Created {created.files.where('site.yaml')}. Next, add scans with one of:")
    say(f"  gsmloc survey {quote(site)} SOURCE --zone ZONE")
    say(f"  gsmloc import {quote(site)} FILE...")
