"""Telling apart stored scores that counted citation markers as words, as release 0.2.0 did."""

from collections.abc import Sequence
from dataclasses import replace

from harness.metrics.metric import Statistic
from harness.metrics.own import is_users
from harness.records import Example
from harness.runs.metric_plan import is_published
from harness.runs.scoring_stages import outputs_of
from harness.store.outputs import read_predictions
from harness.store.results import Result
from harness.store.store import Store

COUNTED = "markers:counted"


def counted_markers(
    store: Store, result: Result, statistic: Statistic, stage: str, examples: Sequence[Example]
) -> bool:
    """Only where the texts have some. Otherwise such a score is the same as one of today."""
    if is_published(result.evaluation.suite) or statistic.source != "predictions":
        return False
    if is_users(statistic) or store.stage(stage).manifest["identity"].get("cuts_markers"):
        return False
    outputs = outputs_of(examples, read_predictions(store.stage(result.output).folder))
    cut = replace(outputs, cuts_markers=True)
    return any(
        (said, *references) != (plain, *plain_references)
        for (said, references), (plain, plain_references) in zip(
            outputs.texts, cut.texts, strict=True
        )
    )
