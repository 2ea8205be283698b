"""A comparison's tables: scores, paired tests and slices."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from harness.analysis.comparison import Comparison, Score, SystemScores
from harness.analysis.verdicts import Difference, both_ways
from harness.errors import unknown_name
from harness.report import wording
from harness.report.captions import NO_VERDICT, SIGNIFICANT, Method, sentences, verdict_marks
from harness.report.tables import Mark, Number, Table
from harness.report.tables.table import group_starts
from harness.report.view import DEFAULT_VIEW, View

_OF_A_DIFFERENCE = (
    "delta",
    "low",
    "high",
    "p",
    "significant",
    "reason",
    "p_this_run",
    "from_length",
)


def scores_table(comparison: Comparison, view: View = DEFAULT_VIEW) -> Table:
    """A row for each of the comparison's systems, in its order."""
    systems, method = comparison.systems, Method.of(comparison, view)
    gaps = method.from_baseline
    caption = [method.data(), method.training()]
    if view.baseline:
        caption.append(
            f"A signed number is the difference from {view.baseline}{verdict_marks(gaps.values())}."
        )
    if view.intervals:
        caption.append(f"In brackets: {'its' if view.baseline else 'the'} {method.intervals()}.")
    tested = any(method.marks.values()) or any(gap.p is not None for gap in gaps.values())
    records = [
        (row, _score_record(method, system, record))
        for row, system in enumerate(systems)
        for record in score_records(system.scores)
    ]
    return Table(
        sentences(caption),
        ["System", *map(method.title, method.metrics)],
        [[method.name(s), *(_cell(method, s, m) for m in method.metrics)] for s in systems],
        [record for _, record in records],
        label=method.label("scores", view.baseline or ""),
        fine_print=sentences(
            [method.test()] if tested else [],
            method.unmarked(),
            method.remarks(),
        ),
        notes=method.notes(),
        rules=group_starts(each.floor for each in systems),
        record_rows=[row for row, _ in records],
    )


def score_cell(score: Score | None, mark: Mark | None = None, intervals: bool = True) -> str:
    if not score:
        return wording.ABSENT
    interval = wording.interval(score) if intervals else _size(score.examples)
    return Number(f"{score.value:.2f}", _deviation(score), interval, mark)


def _cell(method: Method, system: SystemScores, metric: str) -> str:
    if not (score := system.scores.get(metric)):
        return wording.ABSENT
    view, gap = method.view, method.from_baseline.get((system.name, metric))
    # The caption gives the number of examples, if it is the same for all.
    size = ""
    if method.sizes_differ(metric):
        size = f"({_size((gap or score).examples or system.examples)})"
    interval = ""
    if view.intervals and (gap or not view.baseline):
        interval = _ends(gap or score)
    return Number(
        f"{score.value:z.2f}",
        _deviation(score),
        f"{interval} {size}".strip(),
        method.marks[metric].get(system.name),
        sign=method.sign(metric, system),
        difference=f"{gap.delta:+z.2f}" if gap else "",
        verdict=_verdict_mark(gap) if gap else "",
    )


def _deviation(score: Score) -> str:
    return "" if score.sd is None else f"{score.sd:.2f}"


def _ends(found: Score | Difference) -> str:
    return "" if found.low is None else f"[{found.low:z.2f}, {found.high:z.2f}]"


def _size(examples: int | None) -> str:
    return "" if examples is None else f"n={examples:,}"


def _verdict_mark(gap: Difference) -> str:
    if gap.p is None:
        return NO_VERDICT
    return SIGNIFICANT if gap.significant else ""


def _score_record(method: Method, system: SystemScores, score: dict[str, Any]) -> dict[str, Any]:
    """Programs may read the columns by place, so later ones follow the first release's."""
    comparison, metric = method.comparison, score["metric"]
    record = _about(comparison, system) | score
    record |= {"other_data": comparison.variant, "oracle": system.oracle}
    record |= {"floor": system.floor, "seeds": len(system.seeds)}
    record["mark"] = method.marks.get(metric, {}).get(system.name)
    record |= _brevity(system.scores[metric])
    if method.view.baseline:
        gap = method.from_baseline.get((system.name, metric))
        record["baseline"] = method.view.baseline
        for name in _OF_A_DIFFERENCE:
            column = f"delta_{name}" if name in ("low", "high") else name
            record[column] = getattr(gap, name, None)
    return record


def _brevity(score: Score) -> dict[str, float | None]:
    if score.brevity_penalty is None:
        return {}
    return {"brevity_penalty": score.brevity_penalty, "length_ratio": score.length_ratio}


def pairs_table(title: str, differences: Iterable[Difference]) -> Table:
    gaps = list(differences)
    caption = [
        f"{title}: a less b, with the 95% interval. p has Holm's correction over a metric's pairs.",
        *(f"No p where {reason}." for reason in dict.fromkeys(g.reason for g in gaps) if reason),
        wording.DETECTABLE_NOTE,
    ]
    return Table(
        " ".join(caption),
        ["metric", "a", "b", "difference", "verdict", *wording.PLANNING],
        [
            [g.metric, g.a, g.b, _gap_cell(g), wording.verdict(g), *wording.planning(g)]
            for g in gaps
        ],
        list(map(asdict, gaps)),
        names=3,
        label="pairs",
        rules=group_starts(gap.metric for gap in gaps),
    )


def _gap_cell(gap: Difference, mark: str = "") -> str:
    interval = f"{_ends(gap)} {_size(gap.examples)}".strip()
    return Number(f"{gap.delta:+z.2f}", interval=interval, verdict=mark)


def system_pairs_table(comparison: Comparison, view: View) -> Table:
    """With a baseline, it has only the pairs that end in it."""
    method, gaps = Method.of(comparison, replace(view, intervals=True)), comparison.comparisons
    if view.baseline:
        gaps = [gap for gap in gaps if view.baseline in (gap.a, gap.b)]
        gaps = [g if g.b == view.baseline else both_ways([g])[g.b, g.a] for g in gaps]
    names = {each.name: method.name(each) for each in comparison.systems}
    caption = [
        method.data("Paired tests"),
        method.training("mean over"),
        f"Difference: A less B{verdict_marks(gaps)}.",
        f"In brackets: its {method.intervals()}, with no correction.",
        method.test(),
    ]
    if any(gap.one_run for gap in gaps):
        caption.append("A p in parentheses is of that run alone.")
    return Table(
        sentences(caption, [wording.DETECTABLE_NOTE], method.terms()),
        ["Metric", "A", "B", "Difference", "p", *map(str.capitalize, wording.PLANNING)],
        [[method.title(gap.metric), names[gap.a], names[gap.b], *_test_cells(gap)] for gap in gaps],
        list(map(asdict, gaps)),
        names=3,
        label=method.label("pairs", view.baseline or ""),
        notes=method.notes(),
        rules=group_starts(gap.metric for gap in gaps),
    )


def _test_cells(gap: Difference) -> list[str]:
    p = wording.ABSENT if gap.p is None else wording.p_number(gap.p)
    if gap.one_run and gap.p_this_run is not None:
        p = f"({wording.p_number(gap.p_this_run)})"
    return [_gap_cell(gap, _verdict_mark(gap)), p, *wording.planning(gap)]


def slice_groups(comparison: Comparison, view: View) -> dict[str, list[str]]:
    """The groups of each label, or of the one that was asked for."""
    labels = comparison.slice_values()
    if not view.slice:
        return labels
    if view.slice not in labels:
        raise unknown_name("slice", view.slice, labels)
    return {view.slice: labels[view.slice]}


def slice_tables(comparison: Comparison, view: View = DEFAULT_VIEW) -> Iterator[Table]:
    for label, values in slice_groups(comparison, view).items():
        yield _slice_table(comparison, view, label, values)


def _slice_table(comparison: Comparison, view: View, label: str, values: Sequence[str]) -> Table:
    parts = [
        (value, system, part)
        for value in values
        for system in comparison.systems
        if (part := system.slices.get(label, {}).get(value))
    ]
    metrics = [m for m in comparison.metrics if any(m in part.scores for *_, part in parts)]
    method = Method(comparison, view, metrics)
    title = wording.slice_title(label, values)
    caption = [method.data(f"Results {title[0].lower()}{title[1:]},"), method.training()]
    if view.intervals:
        caption.append(f"In brackets: the {method.intervals()}.")
    if any(each.examples is not None for *_, part in parts for each in part.scores.values()):
        caption.append("n: the examples that a metric applies to, if not all.")

    def cell(system: SystemScores, metric: str, score: Score | None) -> str:
        if not score:
            return wording.ABSENT
        size = f"({_size(score.examples)})" if score.examples is not None else ""
        interval = f"{_ends(score)} {size}".strip() if view.intervals else size
        sign = method.sign(metric, system)
        return Number(f"{score.value:z.2f}", _deviation(score), interval, sign=sign)

    return Table(
        sentences(caption, ["Nothing is tested within a group."]),
        [label, "System", "Examples", *map(method.title, metrics)],
        [
            [value, method.name(system), f"{part.examples:,}"]
            + [cell(system, metric, part.scores.get(metric)) for metric in metrics]
            for value, system, part in parts
        ],
        [
            _about(comparison, system)
            | {"examples": part.examples, "slice": label, "group": value}
            | record
            | _brevity(part.scores[record["metric"]])
            for value, system, part in parts
            for record in score_records(part.scores)
        ],
        names=2,
        label=method.label("by", label),
        fine_print=sentences(method.terms(), method.signatures()),
        rules=group_starts(value for value, *_ in parts),
        record_rows=[row for row, (*_, part) in enumerate(parts) for _ in part.scores],
    )


def score_records(scores: Mapping[str, Score]) -> Iterator[dict[str, Any]]:
    for metric, score in scores.items():
        fields = ["value", "low", "high", "sd", "signature"]
        if score.examples is not None:
            fields.append("examples")
        yield {"metric": metric} | {name: getattr(score, name) for name in fields}


def _about(comparison: Comparison, system: SystemScores) -> dict[str, Any]:
    return {
        "suite": comparison.suite,
        "split": comparison.split,
        "partial": comparison.partial,
        "system": system.name,
        "preset": system.preset,
        "source": system.source,
        "examples": system.examples,
    }
