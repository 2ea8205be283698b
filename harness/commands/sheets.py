"""`harness human export`: blind sheets for annotators, with their key kept in the store."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from os import PathLike
from pathlib import Path

from harness.errors import InputError
from harness.files import hash_value, write_bytes
from harness.human import design
from harness.human.filled_sheets import Filled, read_sheets
from harness.human.findings import Findings, findings_of
from harness.human.material import material_of
from harness.human.ratings import Rating, add_ratings
from harness.human.study import REFERENCE, Mode, Study, load_studies
from harness.metrics.rubric import Rubric, default_rubric, read_rubric
from harness.notes import collected_notes
from harness.report import rating_sheets as sheets
from harness.report.rating_items import View, has_contexts, views_of
from harness.specs import listed
from harness.split import Split
from harness.store.results import Result
from harness.store.selection import StoredResults
from harness.store.store import Store

MOST_ANNOTATORS = 500
MOST_ROWS = 500_000
MOST_CHARACTERS = 1_000_000_000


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
    notes: list[str]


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
    chosen_rubric = read_rubric(rubric) if rubric else default_rubric()
    stored, mode = StoredResults.open(store, suite, split), _mode(pairs)
    results = _systems(stored, listed(models), reference)
    systems = {name: result.output if result else None for name, result in results.items()}
    pool = _pool(stored.examples, reference, chosen_rubric)
    examples = design.sample(pool, items, per_conversation, seed)
    if not rubric and not any(example.context.turns for example in examples):
        raise InputError(
            "these predictions have no dialogues to show; score them with a question column or "
            "--suite, or pass a --rubric that needs none"
        )
    with collected_notes() as notes:
        material = material_of(stored, results, examples, seed)
    # Everything that shapes the study is in its seed, so the same command gives the same sheets.
    shape: list[object] = [mode, seed, systems, [each.id for each in examples], annotators]
    shape += [ratings_per_item, chosen_rubric.model_dump_json(), stored.examples.fingerprint]
    if has_contexts(material):
        shape.append([list(map(astuple, own.values())) for own in material.values()])
    rng = random.Random(hash_value(shape))
    name = design.code(rng)
    responses = {key: design.distinct_responses(own, rng) for key, own in material.items()}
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
    views = views_of(study, {each.id: each for each in examples}, material)
    _check_length(views, ratings_per_item)
    if cut := sum(view.is_cut for view in views.values()):
        notes.append(
            f"{cut:,} of the items are too long for a spreadsheet's cell, and are cut in the .csv "
            "sheets. The .html pages show them whole."
        )
    files = _files(study, views)
    _refuse_to_overwrite(Path(folder), files, stored.store.root)
    study.save(stored.store)
    for file, content in files.items():
        write_bytes(Path(folder, file), content)
    conversations = len({each.conversation for each in examples})
    workloads = {annotator: len(names) for annotator, names in study.sheets.items()}
    sizes = len(examples), conversations, count, ratings_per_item
    return Handout(name, str(folder), list(systems), *sizes, workloads, notes)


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


def _check_length(views: Mapping[str, View], ratings_per_item: int) -> None:
    once = sum(len(piece) for view in views.values() for cell in view.cells for piece in cell)
    if (length := once * ratings_per_item) > MOST_CHARACTERS:
        raise InputError(
            f"the sheets would hold {length:,} characters, over the limit of "
            f"{MOST_CHARACTERS:,}; lower --items"
        )


def _pool(examples: Split, reference: bool, rubric: Rubric) -> Split:
    if not (reference or rubric.shows_reference):
        return examples
    if reference and rubric.shows_reference:
        raise InputError("this rubric shows raters the reference, so --reference cannot hide it")
    if not any(each.references for each in examples.examples):
        raise InputError(
            f"{'--reference' if reference else 'this rubric'} needs references, and these rows "
            "have none"
        )
    return examples.with_references()


def _systems(
    stored: StoredResults, models: Sequence[str], reference: bool
) -> dict[str, Result | None]:
    """Of a system with several seeds, the lowest is rated."""
    rows = stored.named(models) if models else stored.rows
    systems: dict[str, Result | None] = {}
    for name, (first, *_) in rows.items():
        if "predictions" not in first.stages:
            if models:
                raise InputError(f"{name} only ranks passages, so it has no responses to rate")
        elif models or not (first.info.floor or first.info.oracle):
            systems[name] = first
    if not systems:
        raise InputError(f"the store has only floors; name them with --model: {', '.join(rows)}")
    if reference and REFERENCE in systems:
        raise InputError(f"a system is named {REFERENCE}, which --reference needs; relabel it")
    return systems | {REFERENCE: None} if reference else systems


def _files(study: Study, views: Mapping[str, View]) -> dict[str, bytes]:
    files = {"rubric.md": sheets.rubric_text(study, views).encode()}
    for annotator, names in study.sheets.items():
        own = {name: views[name] for name in names}
        files[f"{annotator}.csv"] = sheets.sheet(study, own).encode()
        files[f"{annotator}.html"] = sheets.rating_page(study, annotator, own).encode()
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
    before = study.ratings(opened)
    _refuse_two_names(study, [*before, *filled.ratings])
    forget = filled.read if replace_all else ()
    add_ratings(opened, study.ratings_name, filled.ratings, forget=forget, drop=filled.cleared)
    ratings = study.ratings(opened)
    split = Split.load("", opened.stage(study.examples_stage).folder)
    findings = findings_of(opened, study, ratings, split)
    notes += _import_notes(filled, before, ratings)
    return replace(findings, notes=[*notes, *findings.notes])


def _refuse_two_names(study: Study, ratings: Sequence[Rating]) -> None:
    """Whoever filled in annotator-1's sheet would count again under a name of their own."""
    by_sheet = {each.id: each.annotator for each in ratings if each.annotator in study.sheets}
    for each in ratings:
        if each.annotator not in study.sheets and each.id in by_sheet:
            raise InputError(
                f"{each.annotator!r} and {by_sheet[each.id]} both rated {each.id}, here or in an "
                "earlier import, and may be one person; name everyone the same way each time"
            )


def _import_notes(filled: Filled, before: Sequence[Rating], after: Sequence[Rating]) -> list[str]:
    notes = [f"{name} has no ratings." for name in filled.blank]
    if kept := sum(each.annotator in filled.read for each in after) - len(filled.ratings):
        notes.append(
            f"{kept:,} ratings from an earlier import are blank or absent in these sheets, and "
            "still count. To drop them, import with --replace."
        )
    values = {each.key: each.value for each in after}
    changed = sum(values.get(each.key, each.value) != each.value for each in before)
    dropped = sum(each.key not in values for each in before)
    if changed or dropped:
        notes.append(
            f"Of the ratings from earlier imports, this one changed {changed:,} and dropped "
            f"{dropped:,}."
        )
    planned = Counter(item for given in filled.study.sheets.values() for item in given)
    counts = Counter((each.id, each.criterion) for each in after)
    if over := {item for (item, _), count in counts.items() if count > planned[item]}:
        notes.append(
            f"{len(over):,} of the items have more ratings than were planned. Check that nobody "
            "is there under two names."
        )
    return notes
