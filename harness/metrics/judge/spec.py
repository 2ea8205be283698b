"""From `judge,model=...,rubric=...` to a metric for each criterion."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from harness.client.settings import EndpointClientSettings, LocalClientSettings
from harness.client.typed import REQUEST, with_address, with_request
from harness.errors import InputError, explain, unknown_name
from harness.metrics.judge.models import JudgeModel, LocalJudge, RemoteJudge
from harness.metrics.judge.names import REFERENCE, JudgeName, Kind, parse
from harness.metrics.judge.prompt import Question
from harness.metrics.judge.settings import JudgeSettings
from harness.metrics.judge.statistic import Judge
from harness.metrics.judge.stored import stored_judge
from harness.metrics.metric import Metric
from harness.metrics.rubric import read_rubric
from harness.specs import split_spec

_OF_ENDPOINTS = (
    *("base_url", "key_variable", "temperature", "output_tokens"),
    *("concurrency", "timeout", "retries", "backoff"),
)
_ONLY_REMOTE = {"json_schema", "input_price", "output_price"}


def judge_metrics(specs: Iterable[str]) -> dict[str, Metric]:
    found: dict[str, Metric] = {}
    for spec in dict.fromkeys(specs):
        try:
            own = _metrics(split_spec(spec)[1])
        except ValidationError as error:
            raise InputError(f"judge: {explain(error)}") from None
        for name in own.keys() & found.keys():
            raise InputError(f"two judges would both be {name}; give one of them a label=NAME")
        found |= own
    return found


def _metrics(typed: Mapping[str, str]) -> dict[str, Metric]:
    if not typed.get("model", "").startswith(("openai:", "hf:")):
        raise InputError("judge needs a model: judge,model=openai:NAME or judge,model=hf:NAME")
    settings = JudgeSettings.model_validate(
        {key: value for key, value in typed.items() if key in JudgeSettings.model_fields}
    )
    rubric = read_rubric(settings.rubric)
    if rubric.shows_reference and settings.against == REFERENCE:
        raise InputError("this rubric shows the reference, which therefore cannot be one of a pair")
    chosen = [settings.criterion.lower()] if settings.criterion else list(rubric.criteria)
    for name in set(chosen) - rubric.criteria.keys():
        raise unknown_name("criterion", name, rubric.criteria)
    questions = [
        Question(rubric.instructions, name, rubric.criteria[name], bool(settings.against))
        for name in chosen
    ]
    model, found = _model(settings, typed, questions), {}
    kinds: Sequence[Kind] = ("wins", "flips") if settings.against else ("scale",)
    for question in questions:
        judge = Judge(model, question, rubric.shows_reference, settings.against)
        for kind in kinds:
            named = JudgeName(kind, question.name, settings.label and settings.label.lower())
            if parse(str(named)) != named:
                raise InputError(f"judge: {named} would be the name of another metric; rename it")
            found[str(named)] = replace(stored_judge(named), statistics=(judge,))
    return found


def _model(
    settings: JudgeSettings, typed: Mapping[str, str], questions: Sequence[Question]
) -> JudgeModel:
    kind, _, name = settings.model.partition(":")
    ours = set(JudgeSettings.model_fields) - {"response_price"}
    known = ours | set(_OF_ENDPOINTS) if kind == "openai" else ours - _ONLY_REMOTE | {"precision"}
    for key in typed.keys() - known:
        if not (kind == "openai" and key.startswith(REQUEST)):
            raise unknown_name(f"setting of a judge with {kind}:", key, known)
    values: dict[str, Any] = {
        k: None if v == "none" else v for k, v in typed.items() if k not in ours
    }
    if kind == "hf":
        return LocalJudge(
            LocalClientSettings(backbone=name, output_tokens=1, **values), tuple(questions)
        )
    return RemoteJudge(
        EndpointClientSettings(name=name, **with_request(with_address(values))), settings
    )
