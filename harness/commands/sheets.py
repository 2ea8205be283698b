"""`harness human export`: blind sheets for annotators, with their key kept in the store."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from harness.errors import InputError
from harness.files import hash_value, write_bytes
from harness.human import design
from harness.human.filled_sheets import Filled, read_sheets
from harness.human.findings import Findings, findings_of
from harness.human.ratings import Rating, add_ratings
from harness.human.study import REFERENCE, Mode, Study, load_studies
from harness.metrics.rubric import default_rubric, read_rubric
from harness.notes import collected_notes
from harness.records import Example
from harness.report import rating_sheets as sheets
from harness.specs import listed
from harness.split import Split, chunks_of
from harness.store.outputs import read_predictions, read_responses
from harness.store.selection import StoredResults
from harness.store.store import Store

MOST_ANNOTATORS = 500
MOST_ROWS = 500_000


@dataclass(frozen=True)
class Handout:
    """`examples` is the responses a system, and `workloads` each annotator's number of items."""

    study: str
    folder: str
    systems: list[str]
    examples: int
    conversations: int
    items: int
    ratings_per_item: int
    workloads: dict[str, int]


def export_sheets(
    folder: str | PathLike[str],
    *,
    store: str | PathLike[str] = "runs",
    suite: str | None = None,
    split: str | None = None,
    models: Sequence[str] = (),
    reference: bool = False,
    items: int = 822,
    per_conversation: int | None = None,
    annotators: int = 3,
    ratings_per_item: int | None = None,
    pairs: bool = False,
    rubric: str | PathLike[str] | None = None,
    seed: int = 1,
) -> Handout:
    """`items` is the responses a system. Each gets 3 ratings, or one from each of fewer people."""
    ratings_per_item = min(3, annotators) if ratings_per_item is None else ratings_per_item
    _check_numbers(items, per_conversation, annotators, ratings_per_item)
    chosen_rubric = read_rubric(Path(rubric)) if rubric else default_rubric()
    stored, mode = StoredResults.open(store, suite, split), _mode(pairs)
    systems = _systems(stored, listed(models), reference)
    pool = stored.examples.with_references() if reference else stored.examples
    examples = design.sample(pool, items, per_conversation, seed)
    if not any(example.context.turns for example in examples):
        raise InputError(
            "these predictions have no dialogues to show; add a question column, or --suite"
        )
    # Everything that shapes the study is in its seed, so the same command gives the same sheets.
    shape = [mode, seed, systems, [each.id for each in examples], annotators, ratings_per_item]
    rng = random.Random(
        hash_value([*shape, chosen_rubric.model_dump_json(), stored.examples.fingerprint])
    )
    name, said = design.code(rng), _said(stored, systems, examples)
    read = _read(stored, systems)
    responses = {
        each.id: design.distinct_responses(
            {s: said[s][each.id] for s in systems}, rng, {s: read[s].get(each.id) for s in systems}
        )
        for each in examples
    }
    count = sum(len(own) * (len(own) - 1) // 2 if pairs else len(own) for own in responses.values())
    _check_size(count, annotators, ratings_per_item)
    made = design.make_items(name, mode, responses, rng)
    study = Study(
        id=name,
        mode=mode,
        seed=seed,
        evaluation=stored.results[0].evaluation,
        examples_stage=stored.results[0].stages["examples"],
        rubric=chosen_rubric,
        systems=systems,
        responses=responses,
        items=made,
        sheets=design.assign(made, annotators, ratings_per_item, rng),
    )
    files = _files(study, {each.id: each for each in examples})
    _refuse_to_overwrite(Path(folder), files, stored.store.root)
    study.save(stored.store)
    for file, content in files.items():
        write_bytes(Path(folder, file), content)
    conversations = len({each.conversation for each in examples})
    workloads = {annotator: len(names) for annotator, names in study.sheets.items()}
    sizes = len(examples), conversations, count, ratings_per_item
    return Handout(name, str(folder), list(systems), *sizes, workloads)


def _mode(pairs: bool) -> Mode:
    return "pairs" if pairs else "ratings"


def _check_numbers(items: int, cap: int | None, annotators: int, ratings_per_item: int) -> None:
    given = {"items": items, "per-conversation": cap, "annotators": annotators}
    for option, value in (given | {"ratings-per-item": ratings_per_item}).items():
        if value is not None and value < 1:
            raise InputError(f"--{option} must be at least 1, not {value}")
    if annotators > MOST_ANNOTATORS:
        raise InputError(f"--annotators is over the limit of {MOST_ANNOTATORS}")
    if ratings_per_item > annotators:
        raise InputError(
            f"{ratings_per_item} ratings an item need as many annotators, and there are "
            f"{annotators}; change --annotators or --ratings-per-item"
        )


def _check_size(items: int, annotators: int, ratings_per_item: int) -> None:
    if not items:
        raise InputError("no two responses differ, so there is nothing to compare; add a system")
    if (rows := items * ratings_per_item) > MOST_ROWS:
        raise InputError(f"that is {rows:,} rows, over the limit of {MOST_ROWS:,}; lower --items")
    if rows < annotators:
        raise InputError(f"{rows} rows cannot be spread over {annotators} annotators")


def _systems(
    stored: StoredResults, models: Sequence[str], reference: bool
) -> dict[str, str | None]:
    """Of a system with several seeds, the lowest is rated."""
    rows = stored.named(models) if models else stored.rows
    systems: dict[str, str | None] = {}
    for name, (first, *_) in rows.items():
        if "predictions" not in first.stages:
            if models:
                raise InputError(f"{name} only ranks passages, so it has no responses to rate")
        elif models or not (first.info.floor or first.info.oracle):
            systems[name] = first.output
    if not systems:
        raise InputError(f"the store has only floors; name them with --model: {', '.join(rows)}")
    if reference and REFERENCE in systems:
        raise InputError(f"a system is named {REFERENCE}, which --reference needs; relabel it")
    return systems | {REFERENCE: None} if reference else systems


def _said(
    stored: StoredResults, systems: Mapping[str, str | None], examples: Sequence[Example]
) -> dict[str, dict[str, str]]:
    references = {each.id: each.references[0] for each in examples if each.references}
    return {
        name: read_responses(stored.store.stage(stage).folder) if stage else references
        for name, stage in systems.items()
    }


def _read(stored: StoredResults, systems: Mapping[str, str | None]) -> dict[str, dict[str, str]]:
    """By system and example, the contexts that it says it read.

    The reference is shown with the first system's, since having none would give it away.
    """
    first, found = next(filter(None, systems.values())), {}
    for name, stage in systems.items():
        rows = read_predictions(stored.store.stage(stage or first).folder)
        read = {row["id"]: chunks_of(row.get("contexts")) for row in rows}
        found[name] = {key: sheets.numbered(own) for key, own in read.items() if own is not None}
    return found


def _files(study: Study, examples: Mapping[str, Example]) -> dict[str, bytes]:
    files = {"rubric.md": sheets.rubric_text(study).encode()}
    for annotator in study.sheets:
        rows = sheets.shown_rows(study, annotator, examples)
        files[f"{annotator}.csv"] = sheets.sheet(study, rows).encode()
        files[f"{annotator}.html"] = sheets.rating_page(study, annotator, rows).encode()
    return files


def _refuse_to_overwrite(folder: Path, files: Mapping[str, bytes], store: Path) -> None:
    if store.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{folder} holds the store, and so the key; hand out another folder")
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; -o takes a folder")
    for path in sorted({*folder.glob("annotator-*"), *folder.glob("rubric.md")}):
        if not path.is_file() or path.read_bytes() != files.get(path.name):
            raise InputError(
                f"{path} has been filled in or is of another study, and is never overwritten; "
                "export to a new folder"
            )


def import_sheets(
    folder: str | PathLike[str], *, store: str | PathLike[str] = "runs", replace_all: bool = False
) -> Findings:
    """A new rating replaces the annotator's earlier one, and a blank erases nothing.

    With `replace_all`, these annotators' stored ratings become just those in their sheets.
    """
    opened = Store.existing(Path(store))
    with collected_notes() as notes:
        filled = read_sheets(Path(folder), load_studies(opened), opened.root)
    study = filled.study
    add_ratings(
        opened, study.ratings_name, filled.ratings, forget=filled.read if replace_all else ()
    )
    ratings = study.ratings(opened)
    split = Split.load("", opened.stage(study.examples_stage).folder)
    findings = findings_of(opened, study, ratings, split)
    return replace(findings, notes=[*notes, *_import_notes(filled, ratings), *findings.notes])


def _import_notes(filled: Filled, stored: Sequence[Rating]) -> list[str]:
    notes = [f"{name} has no ratings." for name in filled.blank]
    if kept := sum(each.annotator in filled.read for each in stored) - len(filled.ratings):
        notes.append(
            f"{kept:,} ratings from an earlier import are blank or absent in these sheets, and "
            "still count. To drop them, import with --replace."
        )
    return notes
