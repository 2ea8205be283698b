"""Systems whose responses come with the data set."""

from harness.records import Prediction
from harness.runs.metric_plan import ScoredSplit, SystemRun
from harness.runs.scoring_stages import KeepPredictions
from harness.runs.stage import Pipeline
from harness.store.results import SystemInfo

# What stands for such a system in a result, where others have their name or file.
RECORDED = "(recorded)"


def recorded_runs(target: ScoredSplit) -> list[SystemRun]:
    rated, split, system_runs = target.data.rated, target.split, []
    for name, said in rated.responses.items() if rated else ():
        stage = KeepPredictions(split, [Prediction(said[each.id]) for each in split.examples])
        info = SystemInfo(name, RECORDED, "Responses that come with the data", stage.content[:16])
        system_runs.append(target.metric_plan.system_run(info, Pipeline({"predictions": stage})))
    return system_runs


def is_the_reference(info: SystemInfo) -> bool:
    """The data's references are among its rated responses under this name."""
    return (info.system, info.label) == (RECORDED, "reference")
