"""What each system costs, all its components together."""

from dataclasses import dataclass

from harness.analysis.usage import Latency, Money, latency_of, money_of, tokens_of
from harness.store.outputs import read_predictions
from harness.store.results import Result
from harness.store.store import Store


@dataclass(frozen=True)
class Cost:
    """Of a system's first seed. What it does not report is None."""

    parameters: int | None
    training_seconds: float | None
    responses_per_second: float | None
    prompt_tokens: int | None
    completion_tokens: int | None
    hardware: str | None
    responses: int
    latency: Latency | None
    money: Money | None


def cost_of(store: Store, result: Result) -> Cost:
    trainings = [store.stage(name).manifest for name in result.trainings.values()]
    parameters, seconds = 0, 0.0
    stage: str | None = result.output
    while stage:
        manifest = store.stage(stage).manifest
        facts, inputs = manifest["facts"], manifest["inputs"]
        learned = store.stage(inputs["learning"]).manifest["facts"] if "learning" in inputs else {}
        parameters += learned.get("parameters") or facts.get("parameters", 0)
        seconds += 1 / rate if (rate := facts.get("responses_per_second")) else 0
        stage = inputs.get("evidence")
    last = store.stage(result.output).manifest
    rows = read_predictions(store.stage(result.output).folder)
    tokens = tokens_of(rows) or {}
    device = next((each["facts"].get("device") for each in reversed(trainings)), None)
    return Cost(
        parameters or None,
        sum(each["facts"].get("training_seconds", each["seconds"]) for each in trainings) or None,
        1 / seconds if seconds else None,
        tokens.get("prompt"),
        tokens.get("completion"),
        None if last["kind"] == "import" else device or last["hardware"],
        len(rows),
        latency_of(rows),
        money_of(rows, result.info.settings),
    )
