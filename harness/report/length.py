"""What a report says of length: BLEU's brevity penalty, and the leads that come from length."""

from collections.abc import Callable, Iterable, Sequence

from harness.analysis.comparison import Comparison, Score
from harness.analysis.ranking import headline_first, rankings
from harness.analysis.verdicts import Difference
from harness.report import wording
from harness.report.tables import Table

_MOST_NAMED = 3


def brevity(score: Score) -> str:
    """Empty but for a BLEU."""
    if score.brevity_penalty is None:
        return ""
    return f"brevity penalty {score.brevity_penalty:.2f}, length ratio {score.length_ratio:.2f}"


def brevity_table(comparison: Comparison) -> Table | None:
    """The orders of BLEU share their lengths, so only other tokens give other columns."""
    systems = comparison.systems
    by_values: dict[tuple[tuple[float | None, float | None], ...], list[str]] = {}
    for metric in comparison.metrics:
        scores = (each.scores.get(metric) for each in systems)
        values = tuple((s.length_ratio, s.brevity_penalty) if s else (None, None) for s in scores)
        if any(penalty is not None for _, penalty in values):
            by_values.setdefault(values, []).append(metric)
    if not by_values:
        return None
    header = ["system"]
    for first, *_ in by_values.values():
        of = f" ({first})" if len(by_values) > 1 else ""
        header += [f"length ratio{of}", f"brevity penalty{of}"]
    having = [n for n in range(len(systems)) if any(own[n][1] is not None for own in by_values)]
    return Table(
        "Length ratio: the outputs' tokens over the references'. Under 1, BLEU is multiplied by "
        "the brevity penalty.",
        header,
        [
            [wording.tagged(systems[n]), *(wording.number(v) for own in by_values for v in own[n])]
            for n in having
        ],
        [
            {"system": systems[n].name, "metric": metric}
            | dict(zip(("length_ratio", "brevity_penalty"), own[n], strict=True))
            for n in having
            for own, metrics in by_values.items()
            for metric in metrics
        ],
        record_rows=[row for row in range(len(having)) for own in by_values.values() for _ in own],
    )


def length_sentence(gaps: Iterable[Difference], name: Callable[[str], str] = str) -> str | None:
    """`gaps` are one leader's on one metric. The figures are of the first that is from length."""
    if not (found := [each for each in gaps if each.from_length]):
        return None
    gap = found[0]
    leader, rival = _leader_first(gap)
    sentence = (
        f"The lead of {name(leader)} over {name(rival)} on {gap.metric} comes mostly from length: "
        f"{gap.from_length}."
    )
    if others := [name(_leader_first(each)[1]) for each in found[1:]]:
        sentence += f" So does its lead over {_some(others)}."
    return sentence


def length_sentences(comparison: Comparison, name: Callable[[str], str] = str) -> list[str]:
    """Of each metric's leader: the first such metric in full, and then a list of the others."""
    found: dict[str, list[Difference]] = {}
    for metric in headline_first(comparison.metrics, comparison.headline):
        groups = [each for each in rankings(comparison, metric) if each.contenders]
        if ranking := max(groups, key=lambda each: len(each.contenders), default=None):
            best, *rivals = (each.name for each in ranking.contenders)
            gaps = (ranking.gaps.get((best, each)) for each in rivals)
            found[metric] = [each for each in gaps if each and each.from_length]
    return sentences_of([gaps for gaps in found.values() if gaps], name)


def sentences_of(
    by_metric: Sequence[Sequence[Difference]], name: Callable[[str], str] = str
) -> list[str]:
    """Each item has one metric's leads that come from length."""
    if not (by_metric and (first := length_sentence(by_metric[0], name))):
        return []
    metrics: dict[str, list[str]] = {}
    for gaps in by_metric[1:]:
        rivals = _some([name(_leader_first(each)[1]) for each in gaps])
        pair = f"{name(_leader_first(gaps[0])[0])} over {rivals}"
        metrics.setdefault(pair, []).append(gaps[0].metric)
    rest = "; ".join(f"{pair} on {', '.join(names)}" for pair, names in metrics.items())
    return [first, f"Length also makes most of the lead of {rest}."] if rest else [first]


def _leader_first(gap: Difference) -> tuple[str, str]:
    return (gap.a, gap.b) if gap.delta > 0 else (gap.b, gap.a)


def _some(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMED:
        names = [*names[: _MOST_NAMED - 1], f"{len(names) - _MOST_NAMED + 1} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
