"""Adding the scoring stages to a system's pipeline, and recording its result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from harness.errors import InputError
from harness.metrics.catalog import find_metric, metric_code, metric_names
from harness.metrics.metric import Metric, Statistic
from harness.metrics.own import OwnCode, is_users
from harness.runs.executor import Executor
from harness.runs.history import placed
from harness.runs.results import OUTPUTS, Entrant, Evaluation, Result
from harness.runs.scoring_stages import KeepExamples, Measure, MeasureFailed
from harness.runs.stage import Pipeline, Stage
from harness.suites.split import Split


@dataclass(frozen=True, eq=False)
class Entry:
    """All of one entrant's stages, by role and by metric."""

    evaluation: Evaluation
    entrant: Entrant
    stages: dict[str, Stage]
    metrics: dict[str, list[Measure]]
    shown: list[str]
    failures: dict[str, str] = field(default_factory=dict)

    @property
    def title(self) -> str:
        seed = self.entrant.seed
        return self.entrant.label + ("" if seed in (None, 1) else f" (seed {seed})")

    @property
    def targets(self) -> list[Stage]:
        return [*self.stages.values(), *(each for group in self.metrics.values() for each in group)]

    def finish(self, executor: Executor) -> Result:
        """Measure it, and add the result to the store."""
        result = placed(self.measure(executor), executor.store)
        if not executor.store.read_only:
            result.save(executor.store)
        return result

    def measure(self, executor: Executor) -> Result:
        """A metric that fails is left out of the result, and named in `failures`."""
        while True:
            try:
                done = executor.finish(self.title, self.targets)
                break
            except MeasureFailed as error:
                for name in [name for name in self.metrics if error.stage in self.metrics[name]]:
                    del self.metrics[name]
                    self.failures[f"the metric {name}"] = str(error)
        return Result(
            self.evaluation,
            self.entrant,
            stages={role: done[stage].name for role, stage in self.stages.items()},
            metrics={name: [done[s].name for s in group] for name, group in self.metrics.items()},
            shown=self.shown,
            time=datetime.now(UTC).isoformat(timespec="microseconds"),
        )


class Scorecard:
    """The metrics to measure on one split. All that they need is checked before any work."""

    def __init__(
        self,
        evaluation: Evaluation,
        split: Split,
        names: Sequence[str],
        train: Callable[[], Split] | None = None,
    ) -> None:
        if not split.examples:
            raise InputError(f"the {split.name} split has no examples to score")
        self.evaluation, self._split, self._train = evaluation, split, train
        self._shown = metric_names(names)
        checks = [check for name in self._shown for check in find_metric(name).checks]
        self._metrics = {name: find_metric(name) for name in self._shown + checks}
        self._code = {name: metric_code(name) for name in self._metrics}
        for name, metric in self._metrics.items():
            self._check(name, metric)

    def entry(self, entrant: Entrant, pipeline: Pipeline) -> Entry:
        stages: dict[str, Stage] = {"examples": KeepExamples(self._split)}
        if pipeline.training:
            stages["training"] = pipeline.training
        stages |= {f"{role}-training": each for role, each in pipeline.earlier_training.items()}
        stages |= {role: pipeline.outputs[role] for role in OUTPUTS if role in pipeline.outputs}
        measures: dict[tuple[Statistic, OwnCode | None], Measure] = {}
        metrics: dict[str, list[Measure]] = {}
        for name, metric in self._metrics.items():
            if all(each.source in pipeline.outputs for each in metric.statistics):
                metrics[name] = []
                for each in metric.statistics:
                    source = stages[each.source] = pipeline.outputs[each.source]
                    train = self._train() if self._train and each.needs_train else None
                    own = self._code[name] if is_users(each) else None
                    measure = Measure(each, source, self._split, train, own)
                    metrics[name].append(measures.setdefault((each, own), measure))
        return Entry(self.evaluation, entrant, stages, metrics, self._shown)

    def _check(self, name: str, metric: Metric) -> None:
        for statistic in metric.statistics:
            statistic.check_installed()
            split = self._split
            if statistic.needs_references and not split.examples[0].references:
                raise InputError(f"{name} needs references; add them, or --suite")
            if statistic.needs_collection and not split.collection:
                raise InputError(f"{name} needs a suite with passages, such as multidoc2dial")
            if statistic.needs_grounding and not any(each.grounding for each in split.examples):
                raise InputError(f"{name} needs gold groundings, and these examples have none")
            if statistic.needs_documents and not (split.documents or split.collection):
                raise InputError(f"{name} needs the documents; add a document column, or --suite")
            if statistic.needs_train and not self._train:
                raise InputError(
                    f"{name} needs a training split; use run or score, with a suite that has one"
                )
