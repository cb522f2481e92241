"""`gsmloc token` and `gsmloc history`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from gsmloc_core import InputError, SiteError
from gsmloc_core.launcher import counted, open_site, print_table, say
from gsmloc_core.toolkit import require_extra
from gsmloc_server import store as storage
from gsmloc_server.store.records import Role
from gsmloc_server.store.times import parse_time

SHOWN = 1_000
"""Visits, on the terminal."""

StoreOption = Annotated[
    str | None,
    typer.Option(
        "--store",
        metavar="URL",
        envvar="GSMLOC_STORE",
        help="sqlite:///FILE or postgresql://..., in place of the user's own file.",
    ),
]
TokenName = Annotated[str, typer.Argument(metavar="NAME")]

token = typer.Typer(rich_markup_mode=None, help="Add, list and revoke the server's tokens.")


@token.command()
def add(
    name: TokenName,
    role: Annotated[Role, typer.Option(help="What the token may do.")],
    sites: Annotated[
        list[str] | None,
        typer.Option("--site", metavar="SITE", help="Only at this site. May be repeated."),
    ] = None,
    url: StoreOption = None,
) -> None:
    """Make a token, and print it. It cannot be shown again."""
    with _open(url, create=True) as store:
        print(store.tokens.add(name, role, [_identify(site)[0] for site in sites or ()]))
        say(f"Added to {store.label}. Its servers need a token with every request.")


@token.command("list")
def list_tokens(url: StoreOption = None) -> None:
    """List the tokens' names, roles and sites."""
    with _open(url, create=not url) as store:
        rows = [
            (each.name, each.role, ", ".join(each.sites) or "(all)", _local(each.created))
            for each in store.tokens.all()
        ]
    if rows:
        print_table(("name", "role", "sites", "added"), rows)
    else:
        say(f"No tokens in {store.label}; make one with `gsmloc token add NAME --role ROLE`.")


@token.command()
def revoke(name: TokenName, url: StoreOption = None) -> None:
    """Withdraw a token, also from servers that are running."""
    with _open(url) as store:
        store.tokens.revoke(name)
    say(f"Revoked {name}.")


def history(
    site: Annotated[str, typer.Argument(metavar="SITE", help="A site's folder, bundle or name.")],
    device: Annotated[str | None, typer.Option(metavar="NAME", help="Only this device.")] = None,
    start: Annotated[
        str | None,
        typer.Option(
            "--from", metavar="TIME", help="Unix seconds or ISO 8601; without an offset, local."
        ),
    ] = None,
    end: Annotated[str | None, typer.Option("--to", metavar="TIME", help="As for --from.")] = None,
    url: StoreOption = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="A .csv or .parquet file, or - to print CSV."
        ),
    ] = None,
) -> None:
    """Show or export the visits that a server has stored."""
    first, last = (None if text is None else parse_time(text) for text in (start, end))
    with _open(url) as store:
        past = store.history(*_identify(site))
        if output:
            from gsmloc_server.store.export import export

            say(f"Wrote {counted(export(past.pages(device, first, last), output), 'visit')}.")
            return
        visits = past.visits(device, first, last, SHOWN + 1)
    if not visits:
        say(f"No such visits in {store.label}.")
        return
    rows = (
        (name, zone or "(unknown)", _local(entered), _local(left), f"{left - entered:,.1f}")
        for name, zone, entered, left in visits[-SHOWN:]
    )
    print_table(("device", "zone", "start", "end", "seconds"), rows)
    if len(visits) > SHOWN:
        say(f"These are the latest {SHOWN:,} visits; --output writes all.")


def _open(url: str | None, *, create: bool = False) -> "storage.Store":
    require_extra("serve", "the store", "sqlalchemy", "alembic", "platformdirs")
    return storage.Store(url, create=create)


def _identify(site: str) -> tuple[str, Path | None]:
    """A site's name and path. One that is not on this machine is known by its name alone."""
    try:
        found = open_site(site)
    except (SiteError, InputError):
        return site, None
    return found.name, found.path


def _local(time: float) -> str:
    return datetime.fromtimestamp(time).astimezone().isoformat(" ", "seconds")
