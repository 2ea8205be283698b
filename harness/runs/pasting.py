"""The floor that stands beside `faithfulness`: a system that pastes what it read is faithful."""

from collections.abc import Mapping, Sequence
from typing import Any

from harness.metrics.catalog import find_metric
from harness.metrics.outputs import Outputs
from harness.records import Chunk, Example, Prediction
from harness.runs.judging import drop_judges
from harness.runs.metric_plan import MetricPlan, SystemRun
from harness.runs.scoring_stages import KeepPredictions
from harness.runs.stage import Pipeline
from harness.split import Split, chunks_of
from harness.store.outputs import read_predictions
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
        said, ranked = (
            read_predictions(store.stage(result.stages.get(role, result.output)).folder)
            for role in ("predictions", "evidence")
        )
        read = list(map(_first_read, split.examples, said, ranked))
        if any(read):
            pasted = [Prediction(each[0].text if each else "", contexts=each) for each in read]
            stage = KeepPredictions(split, pasted)
            about = f"The first context that {result.info.label} read, word for word"
            info = SystemInfo(PASTE, PASTE, about, stage.content[:16], floor=True)
            floor = metric_plan.system_run(info, Pipeline({"predictions": stage}))
            drop_judges(floor)
            return floor
    return None


def _first_read(
    example: Example, said: Mapping[str, Any], ranked: Mapping[str, Any]
) -> Sequence[Chunk] | None:
    stated, collection = chunks_of(said.get("contexts")), example.context.collection
    if stated is None and collection and ranked.get("passages"):
        top = collection[ranked["passages"][0]]
        return [Chunk(top.text[top.body :])]
    (read,) = Outputs([example], contexts=[stated]).read
    return read and [each for each in read if each.text][:1]
