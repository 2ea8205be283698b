"""From stored results to a comparison: scores, intervals, slices and paired tests."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

from harness.errors import InputError
from harness.metrics.catalog import find_metric
from harness.metrics.metric import Metric
from harness.metrics.resampling import holm
from harness.records import Example
from harness.report.estimates import Estimator, Measured
from harness.report.rows import named_rows
from harness.report.scores import Comparison, Difference, Slice, SystemScores
from harness.runs.results import Result
from harness.runs.scoring_stages import read_predictions
from harness.runs.store import Store
from harness.suites.split import Split
from harness.text import normalize


def compare(store: Store, results: Sequence[Result], split: Split) -> Comparison:
    """All the results are of `split`."""
    rows, evaluation = named_rows(results), results[-1].evaluation
    metrics, notes = _installed_metrics(results)
    shown = list(dict.fromkeys(n for result in results for n in result.shown if n in metrics))
    estimator = Estimator(store, rows, metrics, split.examples)
    measured = estimator.measure()
    slices = {
        label: {
            value: (places, estimator.measure(places))
            for value, places in _positions(split.examples, label).items()
        }
        for label in evaluation.slices
    }
    systems = []
    for name, seeds in rows.items():
        entrant, counts = seeds[0].entrant, _count_outputs(store, seeds)
        scores = {metric: each.score for metric, each in measured[name].items()}
        systems.append(
            SystemScores(
                name=name,
                examples=len(split.examples),
                scores={metric: scores[metric] for metric in shown if metric in scores},
                checks={metric: scores[metric] for metric in scores if metric not in shown},
                slices={
                    label: {
                        value: _slice(split.examples, places, found[name], shown)
                        for value, (places, found) in parts.items()
                    }
                    for label, parts in slices.items()
                },
                counts=counts,
                shares={what: 100 * count / len(split.examples) for what, count in counts.items()},
                floor=entrant.floor,
                preset=entrant.preset,
                source=entrant.source,
                overrides=entrant.overrides,
                seeds=[each.entrant.seed for each in seeds if each.entrant.seed is not None],
                folders={role: str(store.stages / each) for role, each in seeds[0].stages.items()},
            )
        )
    comparison = Comparison.of(
        evaluation,
        units=len({example.conversation for example in split.examples}),
        metrics=shown,
        systems=systems,
        comparisons=[each for metric in shown for each in _differences(metric, measured)],
    )
    return replace(comparison, notes=comparison.notes + notes + _caveats(comparison))


def _installed_metrics(results: Sequence[Result]) -> tuple[dict[str, Metric], list[str]]:
    metrics, notes = {}, []
    for name in dict.fromkeys(name for each in results for name in (*each.shown, *each.metrics)):
        try:
            metrics[name] = find_metric(name)
        except InputError:
            notes.append(f"{name} is stored but not shown: its plug-in is not installed here.")
    return metrics, notes


def _positions(examples: Sequence[Example], label: str) -> dict[str, list[int]]:
    positions: dict[str, list[int]] = {}
    for place, example in enumerate(examples):
        if value := dict(example.labels).get(label):
            positions.setdefault(value, []).append(place)
    return dict(sorted(positions.items()))


def _slice(
    examples: Sequence[Example], places: list[int], found: Mapping[str, Measured], shown: list[str]
) -> Slice:
    conversations = len({examples[place].conversation for place in places})
    return Slice(len(places), conversations, {n: found[n].score for n in shown if n in found})


def _count_outputs(store: Store, seeds: Sequence[Result]) -> dict[str, float]:
    """The mean over seeds."""
    counts = Counter({"empty": 0, "commonest": 0})
    for result in seeds:
        if "predictions" not in result.stages:
            return {}
        rows = read_predictions(store.stage(result.output).folder)
        texts = Counter(normalize(row["prediction"]) for row in rows)
        counts.update({"empty": texts[""], "commonest": max(texts.values())})
        counts.update(flag for row in rows for flag in row["flags"])
    return {what: count / len(seeds) if len(seeds) > 1 else count for what, count in counts.items()}


def _differences(metric: str, measured: Mapping[str, Mapping[str, Measured]]) -> list[Difference]:
    having = {name: found[metric] for name, found in measured.items() if metric in found}
    gaps = {
        (a, b): having[a].estimate - having[b].estimate
        for a, b in combinations(having, 2)
        if having[a].score.signature == having[b].score.signature
    }
    tested = {pair: p for pair, gap in gaps.items() if (p := gap.p) is not None}
    corrected = dict(zip(tested, holm(list(tested.values())), strict=True))
    return [
        Difference(*pair, metric, gap.value, *gap.interval, corrected.get(pair), tested.get(pair))
        for pair, gap in gaps.items()
    ]


def _caveats(comparison: Comparison) -> list[str]:
    notes = []
    if comparison.partial:
        notes.append("Partial result: --limit scored only some of the split's conversations.")
    if comparison.resampled == "rows":
        notes.append(
            "Rows were resampled, as none names its conversation. If some share one, the "
            "intervals are too narrow: add a `conversation` field."
        )
    reasons: dict[str, list[str]] = {}
    for metric in comparison.metrics:
        scores = [each.scores[metric] for each in comparison.systems if metric in each.scores]
        if len({score.signature for score in scores}) > 1:
            reasons.setdefault("systems with different signatures are not compared", []).append(
                metric
            )
        for note in {score.note for score in scores if score.note}:
            reasons.setdefault(note, []).append(metric)
    return notes + [f"{', '.join(metrics)}: {reason}." for reason, metrics in reasons.items()]
