from __future__ import annotations

from typing import Any

import gsmloc_core as core
from gsmloc_core import toolkit
from gsmloc_core.launcher import JsonOption, SiteArgument, open_site, print_json, print_table
from gsmloc_core.launcher.models import print_models
from gsmloc_core.launcher.train import described


def info(site: SiteArgument, as_json: JsonOption = False) -> None:
    """Show a site's models, zones and surveys."""
    opened = open_site(site)
    model = opened.model() if opened.provenance() else None
    zones, surveys = inventory(opened)
    kept = opened.models.all()
    if as_json:
        stored = model and {
            "zones": model.zones,
            "channels": len(model.channels),
            "pipeline": model.provenance.recipe,
            "masked": model.provenance.masked,
            "held_out_accuracy": model.calibration.accuracy,
            "stale": opened.staleness() is not None,
        }
        about = {"name": opened.name, "description": opened.config.description}
        print_json({**about, "model": stored, "models": kept, "zones": zones, "surveys": surveys})
        return
    print(": ".join(filter(None, [opened.name, opened.config.description])))
    print(
        "Model: " + ("\n".join(described(model)) if model else f"none; run `gsmloc train {site}`")
    )
    if reason := opened.staleness():
        print(f"Out of date: {reason}")
    if kept:
        print()
        print_models(opened, kept)
    for rows in filter(None, (zones, surveys)):
        print()
        print_records(rows)


def inventory(site: core.Site) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """A record for each zone and for each survey."""
    from gsmloc_core.data.coverage import Coverage, coverage_by_zone

    labels, surveys = [], []
    for survey in site.surveys:
        scans = site.surveys.read(survey).with_columns([]).dense()
        labels.append(scans)
        zones = sorted(set(scans.zones) - {""}, key=toolkit.natural_key)
        surveys.append(
            {
                "survey": survey.id,
                "origin": survey.origin,
                "added": survey.added[:10],
                "scans": len(scans),
                "zones": zones,
                "use": "calibration" if survey.calibrates else "training",
            }
        )
    covered = coverage_by_zone(core.ScanTable.concat(labels), site.graph)
    graph = site.graph.starting_with(sorted({*covered, *site.graph.names}, key=toolkit.natural_key))
    links: dict[str, list[str]] = {name: [] for name in graph.names}
    for a, b in graph.edges:
        links[a].append(b)
        links[b].append(a)
    records = []
    for zone in graph:
        coverage = covered.get(zone.name, Coverage())
        record: dict[str, Any] = {
            "zone": zone.name,
            "floor": zone.floor,
            "next to": links[zone.name],
        }
        if surveys:
            record |= {"scans": coverage.scans, "days": coverage.days, "needs": coverage.need or ""}
        records.append(record)
    return records, surveys


def print_records(records: list[dict[str, Any]]) -> None:
    print_table(list(records[0]), ([_cell(value) for value in each.values()] for each in records))


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(value[:6]) + (f" and {len(value) - 6} more" if len(value) > 6 else "")
    return f"{value:,}" if isinstance(value, int) else str(value)
