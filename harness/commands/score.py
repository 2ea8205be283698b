"""`harness score`: predictions that were made elsewhere join the store like any system's."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from os import PathLike, fspath
from pathlib import Path
from typing import NamedTuple

from harness.analysis.comparer import compare
from harness.analysis.comparison import Comparison, SystemsFailed
from harness.errors import InputError
from harness.files import write_json
from harness.metrics.catalog import WITHOUT_A_SUITE, find_metric, metric_names
from harness.notes import collected_notes
from harness.runs.executor import Executor
from harness.runs.history import origin_of
from harness.runs.metric_plan import MetricPlan, ScoredSplit
from harness.runs.scoring_stages import KeepPredictions
from harness.runs.stage import Pipeline
from harness.specs import check_device, listed, unique
from harness.split import Split
from harness.store.results import Evaluation, Result, SystemInfo
from harness.store.selection import StoredResults
from harness.store.store import Store
from harness.suites.catalog import find_suite
from harness.userfiles.predictions import PredictionFile, read_by_id

PathName = str | PathLike[str]


def score(
    files: PathName | Sequence[PathName],
    *,
    suite: PathName | None = None,
    data: PathName | None = None,
    split: str | None = None,
    references: PathName | Sequence[PathName] | None = None,
    ids: PathName | None = None,
    metrics: Sequence[str] = (),
    out: PathName = "runs",
    device: str = "auto",
) -> Comparison:
    """Score files of predictions against a suite, files of references, or their own references.

    `ids` is a file that lists the only examples of the suite to score. If a metric fails, the
    others finish, and then `SystemsFailed` is raised.
    """
    if suite and references:
        raise InputError("--suite brings its own references; give it or --references, not both")
    if not suite and (data or split or ids):
        raise InputError("--data, --split and --ids choose within a suite; name it with --suite")
    executor, metrics = Executor(Store(Path(out)), device=check_device(device)), listed(metrics)
    sheets = [PredictionFile.read(Path(file), "prediction") for file in listed(files)]
    if not sheets:
        raise InputError("name at least one file of predictions")
    if not suite:
        return _score(executor, sheets, _own_key(sheets, listed(references or ()), metrics))
    with collected_notes() as notes:
        spec, part = fspath(suite), list(read_by_id(Path(ids))) if ids else None
    target = ScoredSplit.load(
        spec, find_suite(spec), Path(data) if data else None, split, metrics, part
    )
    order = part or [each.id for each in target.split.examples]
    owner = str(ids or f"{spec}'s {target.split.name} split")
    return _score(executor, sheets, _Key(target.split, target.metric_plan, order, owner, notes))


def score_beside(
    file: PathName, stored: StoredResults, like: Result, metrics: Sequence[str], out: Path
) -> Comparison:
    """Score a file on the examples of a stored result, and by default with its metrics."""
    names = metrics or [n for n in like.shown if ":" not in n and not find_metric(n).needs_train]
    examples = stored.examples
    metric_plan = MetricPlan(like.evaluation, examples, names)
    sheet, notes = PredictionFile.read(Path(file), "prediction"), []
    order: list[str] | None = [each.id for each in examples.examples]
    if not like.evaluation.suite:  # references from a file are stored sorted, not in its order
        numbers = [str(number) for number in range(1, len(examples.examples) + 1)]
        order = numbers if set(numbers) == set(order or ()) else None
        if not sheet.has_ids:
            notes.append("Rows without ids were matched to the stored examples by their number.")
    key = _Key(examples, metric_plan, order, like.info.label, notes)
    return _score(Executor(Store(out)), [sheet], key)


class _Key(NamedTuple):
    """What to score against. `order` is that of a file without ids, and `owner` is for errors.

    `notes` are those of the files that it was read from.
    """

    examples: Split
    metric_plan: MetricPlan
    order: Sequence[str] | None
    owner: str
    notes: Sequence[str]


def _score(executor: Executor, sheets: Sequence[PredictionFile], key: _Key) -> Comparison:
    store, examples, system_runs, notes = executor.store, key.examples, [], []
    by_origin: dict[str, PredictionFile] = {}
    for sheet in sheets:
        if (first := by_origin.setdefault(origin_of(sheet.path, store), sheet)) is not sheet:
            notes.append(f"{first.path} and {sheet.path} are one file, which was scored once.")
    labels = _labels([sheet.path for sheet in by_origin.values()])
    judges_responses = bool(examples.documents) or any(e.references for e in examples.examples)
    for (origin, sheet), label in zip(by_origin.items(), labels, strict=True):
        with collected_notes() as of_joining:
            stage = KeepPredictions(examples, sheet.predictions(key.order, examples, key.owner))
        roles = ["predictions"] if sheet.responds and judges_responses else []
        if stage.has_evidence:
            roles.append("evidence")
        if not roles:
            has = "responses" if sheet.responds else "no responses"
            raise InputError(f"{sheet.path} has {has}, and {key.owner} has nothing to score it by")
        info = SystemInfo(
            label, str(sheet.path), "Predictions from a file", stage.content[:16], origin=origin
        )
        system_run = key.metric_plan.system_run(info, Pipeline(dict.fromkeys(roles, stage)))
        own = dict.fromkeys([*system_run.evaluation.notes, *key.notes, *sheet.notes, *of_joining])
        system_runs.append(
            replace(system_run, evaluation=replace(system_run.evaluation, notes=list(own)))
        )
    store.create()
    comparison = compare(store, [each.finish(executor) for each in system_runs], examples)
    failures = {what: why for each in system_runs for what, why in each.failures.items()}
    if store.read_only:
        notes.append(f"{store.root} is read-only, so these scores were not added to it.")
    comparison = replace(comparison, failures=failures, notes=comparison.notes + notes)
    if not store.read_only:
        write_json(store.root / "scores.json", comparison.to_dict())
    if failures:
        raise SystemsFailed(comparison)
    return comparison


def _own_key(
    sheets: Sequence[PredictionFile], files: Sequence[PathName], metrics: Sequence[str]
) -> _Key:
    given = [PredictionFile.read(Path(file), "reference") for file in files]
    key = reduce(PredictionFile.with_references_of, given) if given else _own_references(sheets)
    metrics = metrics or _metrics_for(key)
    statistics = [each for name in metric_names(metrics) for each in find_metric(name).statistics]
    examples = key.as_split(with_documents=any(each.needs_documents for each in statistics))
    unit = "conversations" if "conversation" in key.columns else "rows"
    evaluation = Evaluation(None, None, examples.fingerprint, resampled=unit)
    metric_plan, notes = MetricPlan(evaluation, examples, metrics), list(key.notes)
    if unit == "rows" and any("conversation" in sheet.columns for sheet in sheets):
        notes.append("The column conversation is read only from the file that has the references.")
    return _Key(examples, metric_plan, list(key.rows), str(key.path), notes)


def _metrics_for(key: PredictionFile) -> Sequence[str]:
    if "gold_grounding" in key.columns:
        of_responses = [*WITHOUT_A_SUITE, "total", "em"] if key.has("reference") else []
        return [*of_responses, "grounding"]
    return WITHOUT_A_SUITE if key.has("reference") else ("knowledge-f1", "doc-bleu")


def _own_references(sheets: Sequence[PredictionFile]) -> PredictionFile:
    """The first file with references. Any others must agree with it."""
    holders = [sheet for sheet in sheets if sheet.has("reference")]
    if not holders and len(sheets) == 1 and "document" in sheets[0].columns:
        return sheets[0]
    if not holders:
        raise InputError(f"{sheets[0].path} has no references; add --suite or --references")
    first, *others = holders
    wanted = first.references() if others else {}
    for sheet in others:
        for name, references in sheet.references().items():
            if wanted.get(name, references) != references:
                raise InputError(
                    f"{first.path} and {sheet.path} differ in the reference of {name!r}"
                )
    return first


def _labels(paths: Sequence[Path]) -> list[str]:
    """File stems, or whole paths where different files share a stem."""
    distinct = len({path.stem for path in paths}) == len(set(paths))
    return unique(path.stem if distinct else str(path) for path in paths)
