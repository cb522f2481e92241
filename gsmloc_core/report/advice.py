"""What to survey next, the most useful first."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import median

from gsmloc_core.data.zones import ZoneGraph
from gsmloc_core.evaluation import Evaluation
from gsmloc_core.report.markup import percent

GOOD = 0.9
MUCH_UNKNOWN = 0.05
LARGE_FALL = 0.1
ENOUGH_SCANS = 30
"""A day with fewer says nothing about a trend."""
NAMED = 5


def advice(
    evaluation: Evaluation, graph: ZoneGraph, surveyed: Mapping[str, int], survey_days: int
) -> list[str]:
    """`surveyed` holds each zone's survey scans. `survey_days` is 0 if it is not known."""
    tested = evaluation.by_zone
    lines = []
    if missing := [z for z, score in tested.items() if z not in surveyed and score.tracked < GOOD]:
        missing.sort(key=lambda zone: -tested[zone].scans)
        lines.append(f"Survey {_listed(missing)}: the test goes there, but no survey does.")
    lines += _weak_zones(evaluation, graph, surveyed)
    if evaluation.unknown > MUCH_UNKNOWN:
        lines.append(
            f"Survey with the receiver that is tracked: {percent(evaluation.unknown)} of its "
            "scans looked like nothing in the surveys."
        )
    days = [(day, each) for day, each in evaluation.by_day.items() if each.scans >= ENOUGH_SCANS]
    if days and days[0][1].tracked - days[-1][1].tracked > LARGE_FALL:
        (first, then), (last, now) = days[0], days[-1]
        lines.append(
            f"Survey again: accuracy fell from {percent(then.tracked)} on {first} to "
            f"{percent(now.tracked)} on {last}, as it does when transmitters change."
        )
    if survey_days == 1:
        lines.append(
            "Survey on another day, at another hour: all the surveys are from one day, "
            "and levels change from day to day."
        )
    if untested := [zone for zone in surveyed if zone not in tested]:
        lines.append(f"Record a test in {_listed(untested)}: this one never goes there.")
    return lines or [f"Nothing stands out: every zone is right at least {GOOD:.0%} of the time."]


def _weak_zones(
    evaluation: Evaluation, graph: ZoneGraph, surveyed: Mapping[str, int]
) -> Iterator[str]:
    scores = evaluation.by_zone
    weak = [zone for zone in scores if zone in surveyed and scores[zone].tracked < GOOD]
    weak.sort(key=lambda zone: (scores[zone].tracked - 1) * scores[zone].scans)
    if len(weak) > max(NAMED, len(scores) / 2):
        yield (
            f"Survey more widely, with more receivers and days, or merge small zones: "
            f"{len(weak):,} of {len(scores):,} zones are under {GOOD:.0%}."
        )
    usual = median(surveyed.values())
    for zone in weak[:NAMED]:
        wrong = {answer: n for answer, n in evaluation.confusion[zone].items() if answer != zone}
        rival = max(wrong, key=wrong.__getitem__)
        finding = f"{percent(scores[zone].tracked)} right"
        finding += f", most often taken for {rival}" if rival else ", and often unknown"
        if surveyed[zone] < usual / 2:
            remedy = f"It has {surveyed[zone]:,} survey scans, where {usual:,.0f} is usual."
        elif rival and rival not in surveyed:
            remedy = f"Survey {rival} too, which has no scans."
        elif (zone, rival) in graph.edges or (rival, zone) in graph.edges:
            remedy = "They adjoin: walk both sides of the boundary, or merge them."
        else:
            remedy = "Walk its whole area, at a new time of day."
        yield f"Survey {zone} again: {finding}. {remedy}"
    if rest := weak[NAMED:]:
        yield f"Also under {GOOD:.0%}: {_listed(rest)}."


def _listed(zones: Sequence[str]) -> str:
    more = f" and {len(zones) - NAMED:,} more" if len(zones) > NAMED else ""
    return ", ".join(zones[:NAMED]) + more
