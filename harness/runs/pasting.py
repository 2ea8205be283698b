"""The floor that stands beside `faithfulness`: a system that pastes what it read is faithful."""

from collections.abc import Sequence
from dataclasses import replace

from harness.errors import HarnessError
from harness.metrics.catalog import find_metric, find_metrics
from harness.records import Prediction
from harness.runs.executor import Executor
from harness.runs.judging import drop_judges
from harness.runs.metric_plan import MetricPlan, SystemRun, is_repeatable
from harness.runs.scoring_stages import KeepPredictions, outputs_as_read
from harness.runs.stage import Pipeline
from harness.split import Split
from harness.store.results import Result, SystemInfo
from harness.store.store import Store

PASTE = "paste"


def pasting_run(
    store: Store, results: Sequence[Result], split: Split, metric_plan: MetricPlan
) -> SystemRun | None:
    """It pastes from the first system that has a faithfulness, unless `paste` has run already.

    The registered floor cannot do this: logs and endpoints bring contexts that no suite has.
    """
    if any(PASTE in (each.info.label, each.info.system) for each in results):
        return None
    for result in results:
        if result.info.floor or not any(find_metric(n).rewards_pasting for n in result.metrics):
            continue
        chunks = outputs_as_read(store, result, split.examples).read
        read = [own and [each for each in own if each.text][:1] for own in chunks]
        if any(read):
            pasted = [Prediction(each[0].text if each else "", contexts=each) for each in read]
            stage = KeepPredictions(split, pasted)
            about = f"The first context that {result.info.label} read, word for word"
            info = SystemInfo(PASTE, PASTE, about, stage.content[:16], floor=True)
            floor = metric_plan.system_run(info, Pipeline({"predictions": stage}))
            drop_judges(floor)
            return floor
    return None


def pasting_results(
    store: Store, results: Sequence[Result], split: Split, metrics: Sequence[str], device: str
) -> list[Result]:
    """The floor, if the metrics that a report asks for need it. As with them, none is stored."""
    if not any(each.rewards_pasting for each in find_metrics(metrics).values()):
        return []
    typed = [each for each in metrics if all(map(is_repeatable, find_metrics([each]).values()))]
    floor = pasting_run(store, results, split, MetricPlan(results[-1].evaluation, split, typed))
    if not floor:
        return []
    measured = floor.measure(Executor(store, device=device))
    for what, why in floor.failures.items():
        raise HarnessError(f"{what} failed: {why}")
    return [replace(measured, shown=results[-1].shown)]
