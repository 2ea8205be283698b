"""From stored results to a comparison: scores, intervals, slices and paired tests."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from harness.analysis.caveats import caveats, coverage_notes, spending_note, tokenization_notes
from harness.analysis.comparison import Comparison, Score, Slice, SystemScores
from harness.analysis.copying import copied_references
from harness.analysis.estimator import Estimator, Measured
from harness.analysis.length import with_length
from harness.analysis.pasted import PASTED, count_pasted
from harness.analysis.slices import GOLD_PASSAGE, gold_retrieved, positions
from harness.analysis.usage import latency_of, money_of, tokens_of
from harness.analysis.verdicts import Difference, judge
from harness.errors import InputError
from harness.languages import in_english
from harness.metrics.catalog import stored_metric
from harness.metrics.metric import Metric
from harness.runs.scoring_stages import outputs_as_read
from harness.split import Split
from harness.store.failures import FailedRun, open_failures
from harness.store.outputs import read_predictions
from harness.store.results import OUTPUTS, Result, named_rows
from harness.store.store import Store
from harness.store.sweeps import Sweep
from harness.text import normalize


class Comparer:
    """All the results are of `split`. With `chosen`, only the examples at those positions count,
    and there are no slices.
    """

    def __init__(
        self,
        store: Store,
        results: Sequence[Result],
        split: Split,
        chosen: Sequence[int] | None = None,
    ) -> None:
        self._is_whole = chosen is None
        self.chosen = range(len(split.examples)) if chosen is None else chosen
        self.store, self.split, self.rows = store, split, named_rows(results)
        self.evaluation = results[-1].evaluation
        self.metrics, self._unloaded = _installed_metrics(store, results)
        shown = (name for result in results for name in result.shown if name in self.metrics)
        self._held: dict[str, list[dict[str, Any]]] = {}
        self.shown = list(dict.fromkeys(shown))

    @cached_property
    def estimator(self) -> Estimator:
        return Estimator(self.store, self.rows, self.metrics, self.split.examples)

    @cached_property
    def measured(self) -> dict[str, dict[str, Measured]]:
        """By row and metric."""
        return self.estimator.measure(self.chosen)

    def comparison(self, more_slices: Sequence[str] = ()) -> Comparison:
        labels = dict.fromkeys([*self.evaluation.slices, *more_slices] if self._is_whole else ())
        slices = {label: self.slices_by(label) for label in labels}
        comparison = Comparison.of(
            self.evaluation,
            units=self._conversations(self.chosen),
            metrics=self.shown,
            systems=[
                self._system(name, {label: parts[name] for label, parts in slices.items()})
                for name in self.rows
            ],
            comparisons=[gap for each in self.shown for gap in _differences(each, self.measured)],
        )
        return replace(comparison, notes=self.notes + caveats(comparison))

    @cached_property
    def notes(self) -> list[str]:
        """On the examples and the outputs. A scored file's own are stored with its result."""
        results = (result for seeds in self.rows.values() for result in seeds)
        notes = list(dict.fromkeys(note for each in results for note in each.evaluation.notes))
        scores = {row: self._shown_scores(found) for row, found in self.measured.items()}
        notes += coverage_notes(scores, len(self.chosen))
        for name, (first, *_) in self.rows.items():
            said = []
            if "predictions" in first.stages and not first.info.floor:
                said = [row["prediction"] for row in self._predictions(first)]
            if sweep := _sweep_of(self.rows[name]):
                notes.append(f"{name}: {sweep.summary}")
            notes += tokenization_notes(name, said)
            notes += _spending_notes(self.store, name, self.rows[name])
            notes += self._language_notes(name, said)
        return notes + self.judge_notes() + self._unloaded

    def judge_notes(self) -> list[str]:
        """How far each model judge was checked. That takes ratings, which lie a layer above."""
        return []

    def _system(self, name: str, slices: dict[str, dict[str, Slice]]) -> SystemScores:
        seeds, size = self.rows[name], len(self.chosen)
        self._held_rows(seeds[0].output)  # a retriever's too, for its cost and its examples
        outputs = [self._predictions(each) for each in seeds if "predictions" in each.stages]
        info, counts, first = seeds[0].info, _count_outputs(outputs), next(iter(outputs), [])
        scores = {metric: each.score for metric, each in self.measured[name].items()}
        if first and not info.floor and any(self.metrics[m].rewards_pasting for m in scores):
            read = outputs_as_read(self.store, seeds[0], self.split.examples)
            counts[PASTED] = count_pasted(read, self.chosen)
        return SystemScores(
            name=name,
            examples=size,
            scores={metric: scores[metric] for metric in self.shown if metric in scores},
            checks={metric: scores[metric] for metric in scores if metric not in self.shown},
            slices=self._by_retrieval(name) | slices if self._is_whole else {},
            counts=counts,
            shares={what: 100 * count / size for what, count in counts.items()},
            floor=info.floor,
            preset=info.preset,
            source=info.source,
            overrides=info.overrides,
            seeds=[each.info.seed for each in seeds if each.info.seed is not None],
            folders={role: str(self.store.stages / each) for role, each in seeds[0].stages.items()},
            oracle=info.oracle,
            tokens=tokens_of(first),
            latency=latency_of(first),
            money=money_of(first, info.settings),
            suspect=self.suspicion(name),
            sweep=_sweep_of(seeds),
        )

    def _language_notes(self, name: str, said: Sequence[str]) -> list[str]:
        scores = self.measured[name]
        names = [each for each in self.shown if each in scores and self.metrics[each].for_english]
        if not names or in_english(said):
            return []
        return [
            f"{name} does not answer in English, which the default models of {', '.join(names)} "
            "are for. Name a multilingual one, as in --metric faithfulness,model=NAME."
        ]

    def _predictions(self, result: Result) -> list[dict[str, Any]]:
        rows = self._held_rows(result.output)
        return [rows[place] for place in self.chosen]

    def _held_rows(self, stage: str) -> list[dict[str, Any]]:
        """While this comparer lives, no other part of a report has to parse them again."""
        if stage not in self._held:
            self._held[stage] = read_predictions(self.store.stage(stage).folder)
        return self._held[stage]

    @cached_property
    def failures(self) -> list[FailedRun]:
        """Of any system on these examples."""
        return open_failures(self.store, self.evaluation)

    def suspicion(self, name: str) -> str | None:
        """Why a row's scores cannot be ranked, if they cannot."""
        for result in self.rows[name]:
            if any(failure.competes_with(result) for failure in self.failures):
                return "its last run failed, so its scores are from an earlier one."
            if why := copied_references(self.store, result, self.split):
                return why
        return None

    def slices_by(self, label: str) -> dict[str, dict[str, Slice]]:
        """By row and value."""
        slices: dict[str, dict[str, Slice]] = {name: {} for name in self.rows}
        for value, places in positions(self.split.examples, label).items():
            sizes = len(places), self._conversations(places)
            for name, found in self.estimator.measure(places).items():
                slices[name][value] = Slice(*sizes, self._shown_scores(found))
        return slices

    def _by_retrieval(self, name: str) -> dict[str, dict[str, Slice]]:
        """Each system has its own examples here. The sizes are those of its first seed."""
        seeds, examples = self.rows[name], self.split.examples
        if not all(set(OUTPUTS) <= each.stages.keys() for each in seeds):
            return {}
        found = [
            gold_retrieved(
                self._held_rows(each.stages["evidence"]), each.info.passages_read, examples
            )
            for each in seeds
        ]
        hits = [each for each in found if each is not None]
        if len(hits) < len(found):
            return {}
        slices = {}
        grounded = np.array([each.grounding is not None for each in self.split.examples])
        for value, masks in (("retrieved", hits), ("missed", [grounded & ~each for each in hits])):
            if all(mask.any() for mask in masks):
                places, scores = masks[0].nonzero()[0], self.estimator.measure_own(name, masks)
                sizes = len(places), self._conversations(places)
                slices[value] = Slice(*sizes, self._shown_scores(scores))
        return {GOLD_PASSAGE: slices}

    def _shown_scores(self, found: Mapping[str, Measured]) -> dict[str, Score]:
        return {name: found[name].score for name in self.shown if name in found}

    def _conversations(self, places: Iterable[int]) -> int:
        return len({self.split.examples[place].conversation for place in places})


def _installed_metrics(
    store: Store, results: Sequence[Result]
) -> tuple[dict[str, Metric], list[str]]:
    metrics, notes = {}, []
    for name in dict.fromkeys(name for each in results for name in (*each.shown, *each.metrics)):
        stages = [stage for each in results for stage in each.metrics.get(name, ())]
        signatures = (store.stage(stage).manifest["facts"]["signature"] for stage in stages)
        try:
            metrics[name] = stored_metric(name, signatures)
        except InputError:
            notes.append(f"{name} is stored but not shown: its code is not loaded here.")
    return metrics, notes


def _sweep_of(seeds: Sequence[Result]) -> Sweep | None:
    """The latest, since seeds that were run apart each had their own."""
    return max(seeds, key=lambda each: each.time).info.sweep


def _spending_notes(store: Store, name: str, seeds: Sequence[Result]) -> list[str]:
    """Of all the seeds together. What several metrics share counts once, for the first."""
    metric_of: dict[str, str] = {}
    for metric, stages in (each for result in seeds for each in result.metrics.items()):
        metric_of = dict.fromkeys(stages, metric) | metric_of
    spent: dict[str, Counter[str]] = {m: Counter() for result in seeds for m in result.metrics}
    for stage, metric in metric_of.items():
        spent[metric].update(store.stage(stage).manifest["facts"].get("spent", {}))
    return [spending_note(name, metric, own) for metric, own in spent.items() if own]


def _count_outputs(seeds: Sequence[list[dict[str, Any]]]) -> dict[str, float]:
    """The mean over seeds."""
    if not seeds:
        return {}
    counts = Counter({"empty": 0, "commonest": 0})
    for rows in seeds:
        texts = Counter(normalize(row["prediction"]) for row in rows)
        counts.update({"empty": texts[""], "commonest": max(texts.values())})
        counts.update(flag for row in rows for flag in row["flags"])
    return {what: count / len(seeds) if len(seeds) > 1 else count for what, count in counts.items()}


def _differences(metric: str, measured: Mapping[str, Mapping[str, Measured]]) -> list[Difference]:
    having = {name: found[metric] for name, found in measured.items() if metric in found}
    gaps = {
        (a, b, metric): having[a] - having[b]
        for a, b in combinations(having, 2)
        if having[a].score.signature == having[b].score.signature
    }
    return [with_length(each, measured[each.a], measured[each.b]) for each in judge(gaps)]
