"""`harness score`: predictions that were made elsewhere join the store like any system's."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from harness.errors import InputError
from harness.files import write_json
from harness.metrics.catalog import WITHOUT_A_SUITE
from harness.report.compare import compare
from harness.report.scores import Comparison
from harness.runs.executor import Executor
from harness.runs.results import Entrant, Evaluation
from harness.runs.scorecard import Scorecard
from harness.runs.scoring_stages import KeepPredictions
from harness.runs.stage import Pipeline
from harness.runs.store import Store
from harness.runs.target import Target
from harness.specs import listed, unique
from harness.userfiles.predictions import Sheet, read_by_id

PathName = str | PathLike[str]


def score(
    files: PathName | Sequence[PathName],
    *,
    suite: str | None = None,
    data: PathName | None = None,
    split: str | None = None,
    references: PathName | None = None,
    ids: PathName | None = None,
    metrics: Sequence[str] = (),
    out: PathName = "runs",
) -> Comparison:
    """Score files of predictions against a suite, a file of references, or their own references.

    `ids` is a file that lists the only examples of the suite to score.
    """
    if suite and references:
        raise InputError("--suite brings its own references; give it or --references, not both")
    if not suite and (data or split or ids):
        raise InputError("--data, --split and --ids choose within a suite; name it with --suite")
    store = Store(Path(out))
    sheets = [Sheet.read(Path(file), "prediction") for file in listed(files)]
    if not sheets:
        raise InputError("name at least one file of predictions")
    if suite:
        part = list(read_by_id(Path(ids))) if ids else None
        target = Target.load(suite, Path(data) if data else None, split, listed(metrics), part)
        examples, scorecard = target.split, target.scorecard
        order = part or [each.id for each in examples.examples]
        owner = str(ids or f"{suite}'s {examples.name} split")
    else:
        key = Sheet.read(Path(references), "reference") if references else _own_references(sheets)
        examples, order, owner = key.as_split(), list(key.rows), str(key.path)
        unit = "conversations" if "conversation" in key.columns else "rows"
        evaluation = Evaluation(None, None, examples.fingerprint, resampled=unit)
        scorecard = Scorecard(evaluation, examples, listed(metrics) or _metrics_for(key))
    entries = []
    for sheet, label in zip(sheets, _labels([sheet.path for sheet in sheets]), strict=True):
        stage = KeepPredictions(examples, sheet.predictions(order, examples, owner))
        roles = ["predictions"] * (sheet.responds and bool(examples.examples[0].references))
        roles += ["evidence"] * stage.has_evidence
        if not roles:
            has = "responses" if sheet.responds else "no responses"
            raise InputError(f"{sheet.path} has {has}, and {owner} has nothing to score it against")
        entrant = Entrant(label, str(sheet.path), "Predictions from a file", stage.content[:16])
        entries.append(scorecard.entry(entrant, Pipeline(dict.fromkeys(roles, stage))))
    store.create()
    comparison = compare(store, [entry.finish(Executor(store)) for entry in entries], examples)
    write_json(store.root / "scores.json", comparison.to_dict())
    return comparison


def _metrics_for(key: Sheet) -> Sequence[str]:
    if "gold_grounding" not in key.columns:
        return WITHOUT_A_SUITE
    return [*(*WITHOUT_A_SUITE, "total", "em") * key.has("reference"), "grounding"]


def _own_references(sheets: Sequence[Sheet]) -> Sheet:
    """The first file with references. Any others must agree with it."""
    holders = [sheet for sheet in sheets if sheet.has("reference")]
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
