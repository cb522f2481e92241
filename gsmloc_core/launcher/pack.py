from pathlib import Path
from typing import Annotated

import typer

import gsmloc_core as core
from gsmloc_core.launcher import SiteArgument, counted, open_site, say


def pack(
    site: SiteArgument,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FOLDER", help="Where to put the bundle.")
    ] = Path(),
    surveys: Annotated[
        bool, typer.Option("--surveys", help="Add the surveys: who was where, and when.")
    ] = False,
) -> None:
    """Write a trained site as one file to deploy, and print its path.

    The file works as a SITE as it is. After `pip install FILE`, so does the site's name.
    """
    if output.is_file() or (output.suffix.lower() == ".whl" and not output.is_dir()):
        raise core.InputError(f"--output takes a folder, not a file; try --output {output.parent}")
    opened = open_site(site)
    stored = counted(count := len(list(opened.surveys)), "survey")
    packed = core.pack(opened, output, with_surveys=surveys)
    say(f"Packed {opened.name} ({packed.path.stat().st_size / 1000:,.0f} kB)")
    say("  included: site.yaml, the model, checksums")
    if not count:
        say("  surveys:  the site has none")
    elif surveys:
        say(f"  included: {stored}, with who was where and when; share the file with care")
    else:
        say(f"  left out: {stored}, with who was where and when (--surveys adds them)")
    for needed in packed.requires:
        say(f"  needs:    {needed.kind} {needed.name} from {needed.distribution} {needed.version}")
    print(packed.path)
