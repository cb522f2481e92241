"""What commands share, the core's and plugins' alike. Importing it loads nothing heavy."""

from gsmloc_core.launcher.arguments import (
    AdapterOption,
    CountOption,
    JsonOption,
    SiteArgument,
    SourceArgument,
    SourcesArgument,
    ToOption,
    TrackerOption,
    first_scans,
    open_sinks,
    open_site,
    open_source,
    registry,
)
from gsmloc_core.launcher.output import (
    console,
    counted,
    percent,
    print_json,
    print_table,
    say,
    working,
)

__all__ = [
    "AdapterOption",
    "CountOption",
    "JsonOption",
    "SiteArgument",
    "SourceArgument",
    "SourcesArgument",
    "ToOption",
    "TrackerOption",
    "console",
    "counted",
    "first_scans",
    "open_sinks",
    "open_site",
    "open_source",
    "percent",
    "print_json",
    "print_table",
    "registry",
    "say",
    "working",
]
