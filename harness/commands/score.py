"""`harness score`: predictions that were made elsewhere join the store like any system's."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path

from harness.analysis.comparison import PlannedSystem, SystemsFailed
from harness.commands.answer_key import AnswerKey, key_of_files, key_of_suite
from harness.commands.comparing import comparer_of
from harness.commands.framed import FramedComparison, framed
from harness.commands.rerun.recording import Recording
from harness.errors import InputError
from harness.files import write_json
from harness.metrics.catalog import find_metric
from harness.notes import collected_notes
from harness.runs.executor import Executor
from harness.runs.history import origin_of
from harness.runs.judging import forecasts, prepare_judges, say_forecasts
from harness.runs.metric_plan import MetricPlan, SystemRun, is_repeatable
from harness.runs.pasting import pasting_run
from harness.runs.scoring_stages import KeepPredictions
from harness.runs.stage import Pipeline
from harness.specs import check_device, listed, unique
from harness.store.results import Result, SystemInfo
from harness.store.selection import StoredResults
from harness.store.store import Store
from harness.userfiles.answers import predictions_of
from harness.userfiles.joining import Target
from harness.userfiles.predictions import PredictionFile

PathName = str | PathLike[str]


def score(
    files: PathName | Sequence[PathName],
    *,
    suite: PathName | None = None,
    data: PathName | None = None,
    split: str | None = None,
    references: PathName | Sequence[PathName] | None = None,
    ids: PathName | None = None,
    qrels: PathName | None = None,
    metrics: Sequence[str] = (),
    out: PathName = "runs",
    device: str = "auto",
    dry_run: bool = False,
) -> FramedComparison:
    """Score files of predictions or logs, against a suite, files of references, or themselves.

    `ids` is a file that lists the only examples to score, and `qrels` one of gold passages. If a
    metric fails, the others finish, and then `SystemsFailed` is raised. A `dry_run` gives only
    the plan, which says what a judge would cost.
    """
    executor = Executor(Store(Path(out)), device=check_device(device))
    sheets, key = read_with_key(listed(files), suite, data, split, references, ids, qrels, metrics)
    recording = Recording(
        listed(metrics),
        files=listed(files),
        references=listed(references or ()),
        suite=suite,
        data=data,
        ids=ids,
        qrels=qrels,
    )
    return score_sheets(executor, sheets, key, floor=True, dry_run=dry_run, recording=recording)


def read_with_key(
    files: Sequence[PathName],
    suite: PathName | None,
    data: PathName | None,
    split: str | None,
    references: PathName | Sequence[PathName] | None,
    ids: PathName | None,
    qrels: PathName | None,
    metrics: Sequence[str],
) -> tuple[list[PredictionFile], AnswerKey]:
    if suite and references:
        raise InputError("--suite brings its own references; give it or --references, not both")
    if suite and qrels:
        raise InputError("--suite brings its own gold passages; put the qrels in its folder")
    if not suite and (data or split):
        raise InputError("--data and --split choose within a suite; name it with --suite")
    sheets = [PredictionFile.read(Path(file), "prediction") for file in files]
    if not sheets:
        raise InputError("name at least one file of predictions")
    listing, names = Path(ids) if ids else None, listed(metrics)
    if suite:
        folder = Path(data) if data else None
        return sheets, key_of_suite(sheets, fspath(suite), folder, split, listing, names)
    given = [Path(each) for each in listed(references or ())]
    return sheets, key_of_files(sheets, given, listing, Path(qrels) if qrels else None, names)


def score_beside(
    file: PathName, stored: StoredResults, like: Result, metrics: Sequence[str], out: Path
) -> FramedComparison:
    """Score a file on the examples of a stored result, and by default with its metrics."""
    names = metrics or [n for n in like.shown if ":" not in n and is_repeatable(find_metric(n))]
    examples = stored.examples
    metric_plan = MetricPlan(like.evaluation, examples, names)
    sheet, notes = PredictionFile.read(Path(file), "prediction"), []
    order: list[str] | None = [each.id for each in examples.examples]
    if not like.evaluation.suite:  # references from a file are stored sorted, not in its order
        numbers = [str(number) for number in range(1, len(examples.examples) + 1)]
        order = numbers if set(numbers) == set(order or ()) else None
        if not (sheet.has_ids or (sheet.asks and examples.examples[0].context.turns)):
            notes.append("Rows without ids were matched to the stored examples by their number.")
    target = Target(examples, order, like.info.label, suite=bool(like.evaluation.suite))
    return score_sheets(Executor(Store(out)), [sheet], AnswerKey(target, metric_plan, notes))


def score_sheets(
    executor: Executor,
    sheets: Sequence[PredictionFile],
    key: AnswerKey,
    floor: bool = False,
    dry_run: bool = False,
    recording: Recording | None = None,
) -> FramedComparison:
    store, examples, system_runs, notes = executor.store, key.target.examples, [], []
    by_origin: dict[str, PredictionFile] = {}
    for sheet in sheets:
        if (first := by_origin.setdefault(origin_of(sheet.path, store), sheet)) is not sheet:
            notes.append(f"{first.path} and {sheet.path} are one file, which was scored once.")
    labels = _labels([sheet.path for sheet in by_origin.values()])
    judges_responses = bool(examples.documents) or any(
        each.references or each.context.turns for each in examples.examples
    )
    has_gold = any(each.grounding for each in examples.examples)
    for (origin, sheet), label in zip(by_origin.items(), labels, strict=True):
        with collected_notes() as of_joining:
            stage = KeepPredictions(examples, predictions_of(sheet, key.target))
        roles = ["predictions"] if sheet.responds and (judges_responses or sheet.exchanges) else []
        if stage.has_evidence or (has_gold and stage.predictions[0].contexts is not None):
            roles.append("evidence")
        if not roles:
            has = "responses" if sheet.responds else "no responses"
            raise InputError(
                f"{sheet.path} has {has}, and {key.target.owner} has nothing to score it by"
            )
        info = SystemInfo(
            label, str(sheet.path), "Predictions from a file", stage.content[:16], origin=origin
        )
        system_run = key.metric_plan.system_run(info, Pipeline(dict.fromkeys(roles, stage)))
        own = dict.fromkeys([*system_run.evaluation.notes, *key.notes, *sheet.notes, *of_joining])
        system_runs.append(
            replace(system_run, evaluation=replace(system_run.evaluation, notes=list(own)))
        )
    prepare_judges(system_runs, store)
    if dry_run:
        costs = zip(system_runs, forecasts(system_runs, executor), strict=True)
        plan = [_planned(system_run, executor, cost) for system_run, cost in costs]
        return FramedComparison.of(key.metric_plan.evaluation, plan=plan)
    say_forecasts(system_runs, executor)
    store.create()
    results = [system_run.finish(executor) for system_run in system_runs]
    if floor and (pasting := pasting_run(store, results, examples, key.metric_plan)):
        system_runs.append(pasting)
        results.append(pasting.finish(executor))
    comparison = framed(comparer_of(store, results, examples))
    failures = {what: why for each in system_runs for what, why in each.failures.items()}
    if store.read_only:
        notes.append(f"{store.root} is read-only, so these scores were not added to it.")
    comparison = replace(comparison, failures=failures, notes=comparison.notes + notes)
    if not store.read_only:
        write_json(store.root / "scores.json", comparison.to_dict())
    if recording:
        recording.save(comparison)
    if failures:
        raise SystemsFailed(comparison)
    return comparison


def _planned(system_run: SystemRun, executor: Executor, forecast: list[str]) -> PlannedSystem:
    stored = [name for name, own in system_run.metrics.items() if all(map(executor.stored, own))]
    to_run = [name for name in system_run.metrics if name not in stored]
    return PlannedSystem(system_run.title, None, None, to_run, stored, forecast)


def _labels(paths: Sequence[Path]) -> list[str]:
    """File stems, or whole paths where different files share a stem."""
    distinct = len({path.stem for path in paths}) == len(set(paths))
    return unique(path.stem if distinct else str(path) for path in paths)
