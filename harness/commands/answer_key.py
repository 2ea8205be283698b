"""What files of predictions are scored against: a suite, files of references, or themselves."""

from collections.abc import Sequence
from functools import reduce
from pathlib import Path
from typing import NamedTuple

from harness.errors import InputError
from harness.metrics.catalog import WITHOUT_A_SUITE, find_metrics
from harness.metrics.defaults import default_metrics
from harness.notes import collected_notes, note
from harness.runs.metric_plan import MetricPlan, ScoredSplit
from harness.split import Split
from harness.store.results import Evaluation
from harness.suites.catalog import find_suite
from harness.userfiles.examples import examples_of, labels_to_slice_by, merged_with, with_qrels
from harness.userfiles.joining import Target
from harness.userfiles.predictions import PredictionFile, read_by_id
from harness.userfiles.qrels import read_qrels


class AnswerKey(NamedTuple):
    """`notes` are those of the files that it was read from."""

    target: Target
    metric_plan: MetricPlan
    notes: Sequence[str]


def key_of_suite(
    sheets: Sequence[PredictionFile],
    spec: str,
    data: Path | None,
    split: str | None,
    ids: Path | None,
    metrics: Sequence[str],
) -> AnswerKey:
    with collected_notes() as notes:
        part = list(read_by_id(ids)) if ids else None
    suite, reads = find_suite(spec), _have_contexts(sheets)
    scored = ScoredSplit.load(spec, suite, data, split, metrics, part, has_contexts=reads)
    order = part or [each.id for each in scored.split.examples]
    owner = str(ids or f"{spec}'s {scored.split.name} split")
    target = Target(scored.split, order, owner, partial=bool(ids), suite=True)
    return AnswerKey(target, scored.metric_plan, notes)


def key_of_files(
    sheets: Sequence[PredictionFile],
    references: Sequence[Path],
    ids: Path | None,
    qrels: Path | None,
    metrics: Sequence[str],
) -> AnswerKey:
    given = [PredictionFile.read(file, "reference") for file in references]
    key = reduce(PredictionFile.with_references_of, given) if given else _leading(sheets)
    if not (key.exchanges or "gold_grounding" in key.columns or "document" in key.columns):
        _require_references(key)
    with collected_notes() as notes:
        examples = examples_of(key, _shares_documents(key, metrics))
        target = Target(examples, list(key.rows), str(key.path), source=key)
        if ids:
            part = list(read_by_id(ids))
            target = Target(examples.only(part), part, str(ids), partial=True, source=key)
        for sheet in sheets:
            if sheet is not key:
                _require_more_than_order(key, sheet)
                target = target._replace(examples=merged_with(target, sheet, not given))
        if qrels:
            graded = with_qrels(target.examples, read_qrels(qrels), qrels.name)
            target = target._replace(examples=graded)
        examples = target.examples
        grouped = "conversation" in key.columns or len(examples.conversations) < len(
            examples.examples
        )
        if not grouped and any("conversation" in sheet.columns for sheet in sheets):
            note("The column conversation is read only from the file that has the references")
        slices = list(labels_to_slice_by([examples]))
    evaluation = Evaluation(
        None,
        None,
        examples.fingerprint,
        limit=len(examples.examples) if len(examples.examples) < len(key.rows) else None,
        resampled="conversations" if grouped else "rows",
        slices=slices,
    )
    names = metrics or _default_metrics(key, sheets, examples)
    metric_plan = MetricPlan(evaluation, examples, names, by_default=not metrics)
    return AnswerKey(target, metric_plan, [*key.notes, *notes])


def _leading(sheets: Sequence[PredictionFile]) -> PredictionFile:
    """The file whose ids and conversations the others are joined to."""
    for sheet in sheets:
        if sheet.has("reference"):
            return sheet
    for sheet in sheets:
        if sheet.exchanges or "document" in sheet.columns:
            return sheet
    raise InputError(f"{sheets[0].path} has no references; add --suite or --references")


def _require_more_than_order(key: PredictionFile, sheet: PredictionFile) -> None:
    """With references, a wrong order of the rows can be seen. Without, nothing would show it."""
    has_gold = key.has("reference") or "gold_grounding" in key.columns
    if not (sheet.has_ids or (key.asks and sheet.asks) or has_gold):
        raise InputError(
            f"nothing but their order pairs the rows of {key.path} and {sheet.path}; give both an "
            "id or a question"
        )


def _require_references(key: PredictionFile) -> None:
    if not any(key.references().values()):
        first = next(iter(key.rows.values()))
        first.first_of("reference")
        raise InputError(f"{first.place}: the reference is blank, as are all the others")


def _shares_documents(key: PredictionFile, metrics: Sequence[str]) -> bool:
    """Only where a metric reads them, since they are then part of the examples' fingerprint."""
    found = find_metrics(metrics or (() if key.exchanges else _for_plain_rows(key)))
    statistics = [each for metric in found.values() for each in metric.statistics]
    return any(
        each.needs_documents or (each.reads_contexts and not key.exchanges) for each in statistics
    )


def _for_plain_rows(key: PredictionFile) -> Sequence[str]:
    answered = any(key.references().values())
    if "gold_grounding" in key.columns:
        return [*([*WITHOUT_A_SUITE, "total", "em"] if answered else []), "grounding"]
    return WITHOUT_A_SUITE if answered else ("knowledge-f1", "doc-bleu")


def _default_metrics(
    key: PredictionFile, sheets: Sequence[PredictionFile], examples: Split
) -> Sequence[str]:
    if not any(each.exchanges for each in (key, *sheets)):
        return _for_plain_rows(key)
    if names := default_metrics(examples, _have_contexts(sheets)):
        return names
    return WITHOUT_A_SUITE if any(each.references for each in examples.examples) else ["avg-len"]


def _have_contexts(sheets: Sequence[PredictionFile]) -> bool:
    logged = [each.contexts for sheet in sheets for each in sheet.exchanges.values()]
    return any(each is not None for each in logged)
