"""The answer on every measure, in a few words each."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from harness.report import wording
from harness.report.answer import Lead

Namer = Callable[[str], str]
# To the question whether a trivial baseline does as well.
FLOOR_REPLIES = {
    "beaten": "No",
    "ahead": "Yes, better",
    "level": "Yes",
    "near": "It may",
    "untested": "No verdict",
}


class Claim(NamedTuple):
    text: str
    backing: str = ""


class AnswerRow(NamedTuple):
    """`floor` says whether a floor does as well, where one has this measure."""

    lead: Lead
    best: Claim
    sure: Claim
    floor: Claim | None


def answer_rows(leads: Sequence[Lead], name: Namer) -> list[AnswerRow]:
    return [AnswerRow(e, _best(e, name), _sure(e, name), _floor(e, name)) for e in leads]


def how_many_beat(lead: Lead) -> str:
    """Of several models, those that beat every floor."""
    count, models = len(lead.above_floors), len(lead.models)
    if count == models:
        return "Both systems beat" if count == 2 else f"All {count} systems beat"
    return f"{count} of {models} systems {'beats' if count == 1 else 'beat'}"


def _best(lead: Lead, name: Namer) -> Claim:
    best = [lead.system, *lead.level]
    kind = ", a trivial baseline" if set(best) <= set(lead.floors) else ""
    return Claim(wording.listed(list(map(name, best))), f"{lead.score.value:.2f}{kind}")


def _sure(lead: Lead, name: Namer) -> Claim:
    if lead.outcome == "alone":
        if lead.score.low is None:
            return Claim("Nothing to compare")
        return Claim("Nothing to compare", f"95% interval {wording.interval(lead.score)}")
    if lead.outcome == "tie":
        return Claim("A tie")
    gap = lead.deciding
    stand = f"{lead.distance(gap)} {name(gap.b)}"
    if lead.outcome == "untested":
        return Claim("No verdict", f"{stand}, {'in a single run' if gap.one_run else 'untested'}")
    claim = "Significant lead" if lead.outcome == "wins" else "No clear leader"
    length = "; mostly from length" if gap.from_length else ""
    return Claim(claim, f"{stand}, {wording.p_value(gap.p)}{length}")


def _floor(lead: Lead, name: Namer) -> Claim | None:
    if not ((gap := lead.floor_gap) and (outcome := lead.floor_outcome)):
        return None
    floor = f"{name(gap.b)} scores {lead.scores[gap.b].value:.2f}"
    if outcome == "beaten" and len(lead.models) > 1:
        floor += f"; {how_many_beat(lead).lower()} it"
    return Claim(FLOOR_REPLIES[outcome], floor)
