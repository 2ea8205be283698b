"""All that a report can show of one set of results. Each part is worked out when it is needed."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from harness.analysis.comparison import Comparison
from harness.analysis.cost import Cost, cost_of
from harness.analysis.slices import DERIVED
from harness.files import read_json_lines
from harness.human.findings import Findings
from harness.human.rated import RatedComparer
from harness.human.ratings import load_ratings, mean_ratings
from harness.report import human_tables, wording
from harness.report.correction_tables import correction_tables
from harness.report.cost_table import cost_table
from harness.report.example_table import examples_table
from harness.report.length import brevity_table
from harness.report.published_values import published_tables
from harness.report.score_tables import (
    score_cell,
    score_records,
    scores_table,
    slice_tables,
    system_pairs_table,
)
from harness.report.sweep_table import sweep_tables
from harness.report.tables import Table
from harness.report.view import DEFAULT_VIEW, View
from harness.split import Split
from harness.store.results import Result
from harness.store.store import Store


class Contents(RatedComparer):
    def __init__(
        self,
        store: Store,
        results: Sequence[Result],
        split: Split,
        chosen: Sequence[int] | None = None,
        view: View = DEFAULT_VIEW,
    ) -> None:
        super().__init__(store, results, split, chosen)
        self.view, self.rows = view, view.arranged(self.rows)

    @cached_property
    def sliced(self) -> Comparison:
        """With the slices that any suite has, beside its own."""
        return self.comparison(list(DERIVED))

    @cached_property
    def costs(self) -> dict[str, Cost]:
        return {
            wording.marked(name, first.info.source): cost_of(self.store, first)
            for name, (first, *_) in self.rows.items()
        }

    @cached_property
    def trainings(self) -> dict[str, dict[int | None, list[Any]]]:
        """The logs, by a title and by seed. One that several systems share is there once."""
        owners: dict[str, tuple[str, str, int | None]] = {}
        for name, seeds in self.rows.items():
            for result in seeds:
                for role, stage in result.trainings.items():
                    # A training is named for the system that it is all of, if there is one.
                    if stage not in owners or (owners[stage][1] and not role):
                        marked = wording.marked(name, result.info.source)
                        owners[stage] = marked, role, result.info.seed
        logs: dict[str, dict[int | None, list[Any]]] = {}
        for stage, (name, role, seed) in owners.items():
            if (path := self.store.stage(stage).folder / "log.jsonl").exists():
                title = f"{name}'s {role}" if role else name
                logs.setdefault(title, {})[seed] = read_json_lines(path)
        return logs

    @property
    def training_logs(self) -> dict[str, list[Any]]:
        return {
            title + (f", seed {seed}" if len(seeds) > 1 else ""): log
            for title, seeds in self.trainings.items()
            for seed, log in seeds.items()
        }

    @cached_property
    def published(self) -> list[Table]:
        evaluation = self.evaluation
        return published_tables(evaluation.suite, evaluation.split, evaluation.variant)

    @cached_property
    def studies(self) -> list[Findings]:
        return list(map(self.view.of_study, self.findings))

    @cached_property
    def imported_ratings(self) -> list[Table]:
        """Those that came with `reproduce --ratings`, outside any study."""
        means = {
            name: found
            for name, (first, *_) in self.rows.items()
            if (found := mean_ratings(load_ratings(self.store, first.output), self.split.examples))
        }
        criteria = list(dict.fromkeys(name for each in means.values() for name in each))
        table = Table(
            "Mean ratings imported from a file, with the 95% interval over conversations.",
            ["system", *criteria],
            [[name, *(score_cell(each.get(c)) for c in criteria)] for name, each in means.items()],
            [{"system": name} | record for name in means for record in score_records(means[name])],
            label="imported-ratings",
            record_rows=[row for row, each in enumerate(means.values()) for _ in each],
        )
        return [table] if means else []


def _of_studies(make: Callable[[Findings], Table]) -> Callable[[Contents], list[Table]]:
    return lambda contents: list(map(make, contents.studies))


TABLES: dict[str, Callable[[Contents], list[Table]]] = {
    "scores": lambda contents: [scores_table(contents.comparison(), contents.view)],
    "pairs": lambda contents: [system_pairs_table(contents.comparison(), contents.view)],
    "slices": lambda contents: list(slice_tables(contents.sliced, contents.view)),
    "brevity": lambda contents: list(filter(None, [brevity_table(contents.comparison())])),
    "examples": lambda contents: [examples_table(contents)],
    "sweep": lambda contents: sweep_tables(contents.comparison()),
    "cost": lambda contents: [cost_table(contents.costs)],
    "published": lambda contents: contents.published,
    "human": lambda each: _of_studies(human_tables.means_table)(each) + each.imported_ratings,
    "human-pairs": _of_studies(human_tables.tests_table),
    "annotators": _of_studies(human_tables.annotators_table),
    "corrected": lambda each: [t for s in each.studies for t in correction_tables(s.corrections)],
    "correlations": _of_studies(human_tables.correlations_table),
}
