"""Adding the scoring stages to a system's pipeline, and recording its result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Self

from harness.errors import HarnessError, InputError
from harness.metrics.catalog import find_metric, find_metrics, metric_code
from harness.metrics.defaults import default_metrics
from harness.metrics.judge.stored import is_stored_only
from harness.metrics.metric import Metric, Statistic
from harness.metrics.own import OwnCode, is_users
from harness.metrics.pretrained import Pretrained
from harness.runs.executor import Executor, Existing, in_order
from harness.runs.history import placed
from harness.runs.judging import prepare_judges, say_forecasts
from harness.runs.scoring_stages import KeepExamples, Measure, MeasureFailed
from harness.runs.stage import Pipeline, Stage
from harness.split import Split
from harness.store.results import OUTPUTS, Evaluation, Result, SystemInfo
from harness.store.store import Store
from harness.suites.catalog import SUITES, suite_name
from harness.suites.suite import Dataset, Suite


@dataclass(frozen=True, eq=False)
class SystemRun:
    """All of one system's stages, by role and by metric. In a sweep's grid it has a `point`."""

    evaluation: Evaluation
    info: SystemInfo
    stages: dict[str, Stage]
    metrics: dict[str, list[Measure]]
    shown: list[str]
    failures: dict[str, str] = field(default_factory=dict)
    point: str = ""

    @property
    def title(self) -> str:
        seed, point = self.info.seed, f" [{self.point}]" if self.point else ""
        return self.info.label + point + ("" if seed in (None, 1) else f" (seed {seed})")

    @property
    def targets(self) -> list[Stage]:
        return [*self.stages.values(), *(each for group in self.metrics.values() for each in group)]

    @property
    def all_stages(self) -> list[Stage]:
        """Its targets and all that they need, each after those that it needs."""
        return list(dict.fromkeys(each for target in self.targets for each in in_order(target)))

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
            self.info,
            stages={role: done[stage].name for role, stage in self.stages.items()},
            metrics={name: [done[s].name for s in group] for name, group in self.metrics.items()},
            shown=self.shown,
            time=datetime.now(UTC).isoformat(timespec="microseconds"),
        )


class MetricPlan:
    """The metrics to measure on one split. All that they need is checked before any work."""

    def __init__(
        self,
        evaluation: Evaluation,
        split: Split,
        names: Sequence[str],
        train: Callable[[], Split] | None = None,
        by_default: bool = False,
        checks: bool = True,
    ) -> None:
        """If the metrics were chosen `by_default`, one whose model is not to be had is left out.

        With `checks`, the metrics that help to judge these are measured too.
        """
        if not split.examples:
            raise InputError(f"the {split.name} split has no examples to score")
        self.evaluation, self._split, self._train = evaluation, split, train
        self._metrics = find_metrics(names)
        asked = list(self._metrics)
        for name in [check for metric in self._metrics.values() for check in metric.checks]:
            # One that is asked for with other settings serves as well.
            if checks and not any(each.partition(",")[0] == name for each in asked):
                check = find_metric(name)
                if all(any(map(each.applies_to, split.examples)) for each in check.statistics):
                    self._metrics[name] = check
        for name, metric in list(self._metrics.items()):
            self._check(name, metric)
            self._check_installed(name, optional=by_default or name not in asked)
        self._shown = [name for name in asked if name in self._metrics]
        self._code = {name: metric_code(name) for name in self._metrics}

    def system_run(self, info: SystemInfo, pipeline: Pipeline) -> SystemRun:
        stages: dict[str, Stage] = {"examples": KeepExamples(self._split)}
        if pipeline.training:
            stages["training"] = pipeline.training
        if pipeline.length:
            stages["length"] = pipeline.length
        stages |= {f"{role}-training": each for role, each in pipeline.earlier_training.items()}
        stages |= {role: pipeline.outputs[role] for role in OUTPUTS if role in pipeline.outputs}
        own_data = not is_published(self.evaluation.suite)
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
                    if each.source == "predictions" and own_data and not own:
                        measure = replace(measure, cuts_markers=True)
                    if each.reads_contexts and (evidence := pipeline.outputs.get("evidence")):
                        measure = replace(measure, evidence=evidence, depth=info.passages_read)
                    metrics[name].append(measures.setdefault((each, own), measure))
        return SystemRun(self.evaluation, info, stages, metrics, self._shown)

    def _check_installed(self, name: str, optional: bool) -> None:
        for statistic in self._metrics[name].statistics:
            try:
                statistic.check_installed()
            except InputError:
                if not (optional and isinstance(statistic, Pretrained)):
                    raise
                note = (
                    f"{name} was left out, as its model {statistic.model} is not here and could "
                    f"not be downloaded. Run once online, or pass --metric {name},model=FOLDER"
                )
                self.evaluation = replace(self.evaluation, notes=[*self.evaluation.notes, note])
                del self._metrics[name]

    def _check(self, name: str, metric: Metric) -> None:
        for statistic in metric.statistics:
            split = self._split
            if statistic.lacking and not any(map(statistic.applies_to, split.examples)):
                raise InputError(f"{name} needs {statistic.lacking}, and these examples have none")
            if statistic.needs_references and not any(each.references for each in split.examples):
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


def is_published(suite: str | None) -> bool:
    """Such a suite keeps its official scoring. The rest is a user's data."""
    return suite in SUITES.names()


def is_repeatable(metric: Metric) -> bool:
    """Whether a store has all that measuring it takes."""
    return not (metric.needs_train or is_stored_only(metric))


def with_metrics(
    store: Store, result: Result, split: Split, metrics: Sequence[str], device: str = "auto"
) -> Result:
    """The store keeps the measurements, and no result of them, so later reports are as before.

    The stored value stands of a metric that needs the training split, or a judge's named alone.
    """
    found = find_metrics(metrics)
    names = list(found)
    fixed = [name for name in names if name in result.shown and not is_repeatable(found[name])]
    typed = [each for each in metrics if each.lower() not in fixed]
    stages = {role: Existing(name) for role, name in result.stages.items()}
    earlier = {role: Existing(name) for role, name in result.trainings.items()}
    pipeline = Pipeline(stages, earlier.pop("", None), earlier, stages.get("length"))
    system_run = MetricPlan(result.evaluation, split, typed).system_run(result.info, pipeline)
    executor = Executor(store, device=device)
    prepare_judges([system_run], store)
    say_forecasts([system_run], executor)
    measured = system_run.measure(executor)
    for what, why in system_run.failures.items():
        raise HarnessError(f"{what} failed: {why}")
    kept = {name: result.metrics[name] for name in fixed if name in result.metrics}
    return replace(measured, metrics=measured.metrics | kept, shown=names, time=result.time)


@dataclass(frozen=True)
class ScoredSplit:
    data: Dataset
    split: Split
    metric_plan: MetricPlan

    @classmethod
    def load(
        cls,
        spec: str,
        suite: Suite,
        source: Path | Dataset | None,
        split: str | None,
        metrics: Sequence[str],
        limit: int | Sequence[str] | None,
        has_contexts: bool = False,
        checks: bool = True,
    ) -> Self:
        """`limit` is about how many examples to score, or the ids of those to score.

        `has_contexts` is whether a system will say what it read.
        """
        data = source if isinstance(source, Dataset) else suite.load(source)
        whole = data.split(split or suite.split)
        part = whole.only(limit) if isinstance(limit, Sequence) else whole.limited(limit)
        size = len(limit) if isinstance(limit, Sequence) else limit
        evaluation = Evaluation(
            suite_name(spec),
            whole.name,
            part.fingerprint,
            data.variant,
            limit=None if len(part.examples) == len(whole.examples) else size,
            notes=list(data.notes),
            slices=list(suite.slices),
            headline=suite.headline,
            headline_slice=suite.headline_slice,
        )
        train = partial(data.split, "train") if "train" in data.builders else None
        is_folder = not is_published(spec) and Path(spec).expanduser().is_dir()
        # Other data in the format of a suite for assistants may lack some of its fields.
        adapts = is_folder or (data.variant and "faithfulness" in suite.metrics)
        own = default_metrics(part, has_contexts) if adapts else ()
        names = metrics or own or suite.metrics
        metric_plan = MetricPlan(evaluation, part, names, train, not metrics, checks)
        return cls(data, part, metric_plan)
