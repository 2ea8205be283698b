"""A comparison's tables: scores, paired tests and slices."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from typing import Any

from harness.analysis.comparison import Comparison, Score, SystemScores
from harness.analysis.verdicts import Difference
from harness.report import wording
from harness.report.tables import Table


def scores_table(comparison: Comparison) -> Table:
    metrics, systems = comparison.metrics, comparison.systems
    return Table(
        " ".join([f"{wording.title(comparison)}: {wording.method(comparison)}", *comparison.notes]),
        ["system", *metrics],
        [[wording.tagged(s), *(wording.cell(s.scores.get(m)) for m in metrics)] for s in systems],
        [
            _about(comparison, system) | record | _origin(comparison, system)
            for system in systems
            for record in score_records(system.scores)
        ],
    )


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
            [g.metric, g.a, g.b, wording.gap(g), wording.verdict(g), *wording.planning(g)]
            for g in gaps
        ],
        list(map(asdict, gaps)),
        names=3,
    )


def slice_tables(comparison: Comparison) -> Iterator[Table]:
    metrics = comparison.metrics
    for label, values in comparison.slice_values().items():
        parts = [
            (value, system, part)
            for value in values
            for system in comparison.systems
            if (part := system.slices.get(label, {}).get(value))
        ]
        yield Table(
            f"{wording.title(comparison)}, {wording.slice_title(label, values).lower()}.",
            [label, "system", "examples", *metrics],
            [
                [value, wording.tagged(system), f"{part.examples:,}"]
                + [wording.cell(part.scores.get(metric)) for metric in metrics]
                for value, system, part in parts
            ],
            [
                _about(comparison, system)
                | {"examples": part.examples, "slice": label, "group": value}
                | record
                for value, system, part in parts
                for record in score_records(part.scores)
            ],
            names=2,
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


def _origin(comparison: Comparison, system: SystemScores) -> dict[str, Any]:
    return {"other_data": comparison.variant, "oracle": system.oracle}
