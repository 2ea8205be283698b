"""What a judge needs of a whole command: whom to pair each system with, and a forecast of cost."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import orjson

from harness.errors import InputError, unknown_name
from harness.metrics.judge import names
from harness.metrics.judge.forecast import Forecast
from harness.metrics.judge.names import REFERENCE
from harness.metrics.outputs import Outputs
from harness.progress import say
from harness.records import Chunk, Example
from harness.runs.executor import Executor, Existing
from harness.runs.scoring_stages import (
    KeepPredictions,
    Measure,
    outputs_of,
    with_passages,
    with_rival,
)
from harness.runs.stage import Stage
from harness.store.outputs import prediction_row, read_predictions
from harness.store.results import Evaluation, SystemInfo, current, load_results
from harness.store.store import Store

# Stands in the forecast for a response that is not yet written and has no reference.
_USUAL_RESPONSE = "word " * 60


class Responses(NamedTuple):
    """A system's stages, and how much of its ranking it read."""

    predictions: Stage
    evidence: Stage | None
    depth: int | None


class _Run(Protocol):
    @property
    def evaluation(self) -> Evaluation: ...
    @property
    def info(self) -> SystemInfo: ...
    @property
    def title(self) -> str: ...
    @property
    def stages(self) -> dict[str, Stage]: ...
    @property
    def metrics(self) -> dict[str, list[Measure]]: ...


def _judged(run: _Run) -> dict[str, Measure]:
    return {n: m for n, (m, *_) in run.metrics.items() if m.statistic.name == "judge" and not m.own}


def drop_judges(run: _Run) -> None:
    """For a floor that the user did not ask for, and would not expect to pay for."""
    for name in _judged(run):
        del run.metrics[name]


def prepare_judges(runs: Sequence[_Run], store: Store) -> None:
    """Give each judge of pairs the responses of its rival, from these runs or else the store."""
    for run in runs:
        paired: dict[Measure, Measure] = {}
        for name, measure in _judged(run).items():
            if not any(each.context.turns for each in measure.split.examples):
                raise InputError(f"{name} needs the dialogues; add a question column, or --suite")
            against = getattr(measure.statistic, "against", None)
            if against in (None, REFERENCE):
                continue
            rival = _rival(str(against), runs, run.evaluation, store)
            new = replace(
                measure,
                rival=rival.predictions,
                rival_evidence=rival.evidence,
                rival_depth=rival.depth,
            )
            run.metrics[name] = [paired.setdefault(measure, new)]
            parsed = names.parse(name)
            if run.info.label == against and parsed and parsed.kind == "flips":
                del run.metrics[name]  # against itself, no pair is judged


def _rival(label: str, runs: Sequence[_Run], evaluation: Evaluation, store: Store) -> Responses:
    """Of several seeds, the lowest, as in people's sheets."""
    stored = current(each for each in load_results(store) if each.evaluation == evaluation)
    here = [(each.info, each.stages) for each in runs]
    before = [(r.info, {role: Existing(s) for role, s in r.stages.items()}) for r in stored]
    groups: list[Sequence[tuple[SystemInfo, Mapping[str, Stage]]]] = [here, before]
    for group in groups:
        found = [each for each in group if each[0].label == label and "predictions" in each[1]]
        if len({info.row for info, _ in found}) > 1:
            raise InputError(
                f"several systems are named {label}; put the one to judge against in this command"
            )
        if found:
            info, stages = min(found, key=lambda each: each[0].seed or 0)
            return Responses(stages["predictions"], stages.get("evidence"), info.passages_read)
    known = {info.label for group in groups for info, stages in group if "predictions" in stages}
    raise unknown_name("system to judge against:", label, known | {REFERENCE})


def forecasts(runs: Sequence[_Run], executor: Executor) -> list[list[str]]:
    """For each run, a line for each judge that has work to do. The total follows the last."""
    found = [list(_forecasts(run, executor)) for run in runs]
    lines = [[f"{title}: {each}" for title, each in own] for own in found]
    if len(sent := [each for own in found for _, each in own if each.sends]) > 1:
        next(filter(None, reversed(lines))).append(
            f"all systems together: {Forecast.total(sent).bill}"
        )
    return lines


def _forecasts(run: _Run, executor: Executor) -> Iterator[tuple[str, Forecast]]:
    first_names = {measure: name for name, measure in reversed(_judged(run).items())}
    for measure, name in reversed(first_names.items()):
        if executor.stored(measure):
            continue
        examples = measure.split.examples
        own = Responses(measure.outputs, measure.evidence, measure.depth)
        outputs, known = _expected(own, examples, executor)
        if measure.rival:
            theirs = Responses(measure.rival, measure.rival_evidence, measure.rival_depth)
            rival, rival_known = _expected(theirs, examples, executor)
            outputs, known = with_rival(outputs, rival), known and rival_known
        statistic: Any = measure.statistic
        places = [n for n, example in enumerate(examples) if statistic.applies_to(example)]
        guess = "" if known else " (the responses and what they read are not known yet)"
        if places and (forecast := statistic.forecast(outputs.only(places, None))).prompts:
            yield name + guess, forecast


def say_forecasts(runs: Sequence[_Run], executor: Executor) -> None:
    planned = zip(runs, forecasts(runs, executor), strict=True)
    if lines := ["\n    ".join([f"  {run.title}:", *own]) for run, own in planned if own]:
        say("\n".join(["Plan:", *lines]))


def _expected(
    responses: Responses, examples: Sequence[Example], executor: Executor
) -> tuple[Outputs, bool]:
    """A system's outputs and True or, before it has run, others of a likely size and False."""
    if (rows := _rows(responses.predictions, executor)) is not None:
        ranked = _rows(responses.evidence, executor) if responses.evidence else None
        return with_passages(outputs_of(examples, rows), ranked or (), responses.depth), True
    # The mark keeps two systems' responses from tying unseen.
    mark = responses.predictions.recipe[:8]
    texts = [
        f"{each.references[0] if each.references else _USUAL_RESPONSE} {mark}" for each in examples
    ]
    return Outputs(
        examples, texts, contexts=[_likely_read(e, responses.depth) for e in examples]
    ), False


def _likely_read(example: Example, depth: int | None) -> Sequence[Chunk] | None:
    context = example.context
    if context.document or context.chunks is not None:
        return None
    passages = context.collection.passages[: depth or 3] if context.collection else ()
    return [Chunk(each.text) for each in passages]


def _rows(stage: Stage, executor: Executor) -> list[dict[str, Any]] | None:
    if isinstance(stage, KeepPredictions):
        return orjson.loads(orjson.dumps(list(map(prediction_row, stage.predictions))))
    found = executor.stored(stage)
    return read_predictions(found.folder) if found else None
