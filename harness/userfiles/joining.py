"""Which row of a file belongs to which example: by id, by question or by order."""

from collections.abc import Sequence
from typing import NamedTuple

from harness.errors import InputError, name_some
from harness.notes import note
from harness.split import Split
from harness.userfiles.pairing import asked_in, asks_the_same, pair_by_question
from harness.userfiles.predictions import PredictionFile, given_references


class Target(NamedTuple):
    """The examples to join rows to. `owner` says whose they are, for errors.

    `order` is that of a file without ids, if it is known. With `partial`, they are the few that
    the user listed, and a file may have more. A `suite` has its own wording of each question.
    """

    examples: Split
    order: Sequence[str] | None
    owner: str
    partial: bool = False
    suite: bool = False
    source: PredictionFile | None = None  # the file that the examples were made of


def have_questions(examples: Split) -> bool:
    return any(each.context.turns for each in examples.examples)


def joined(sheet: PredictionFile, target: Target) -> dict[str, str]:
    """The name of each example's row, by the example's id."""
    if target.source is sheet:
        return {each.id: each.id for each in target.examples.examples}
    by_question = sheet.asks and have_questions(target.examples)
    try:
        if sheet.has_ids:
            names = _by_their_ids(sheet, target)
        elif by_question:
            return _by_question(sheet, target)
        else:
            return _by_order(sheet, target)
    except InputError:
        if by_question and (found := _otherwise(sheet, target)):
            return found
        raise
    if by_question:
        _compare_questions(sheet, names, target)
    return names


def _by_their_ids(sheet: PredictionFile, target: Target) -> dict[str, str]:
    known = {each.id: each.id for each in target.examples.examples}
    unknown = [name for name in sheet.rows if name not in known]
    if unknown and not target.partial:
        raise InputError(
            f"{sheet.path} has ids that are not in {target.owner}: {name_some(unknown)}"
        )
    if missing := [name for name in target.order or known if name not in sheet.rows]:
        raise InputError(f"{sheet.path} lacks ids of {target.owner}: {name_some(missing)}")
    return known


def _by_question(sheet: PredictionFile, target: Target) -> dict[str, str]:
    references = {name: tuple(given_references(row)) for name, row in sheet.rows.items()}
    examples = target.examples.examples
    return pair_by_question(
        sheet.path, sheet.exchanges, references, examples, target.owner, target.partial
    )


def _otherwise(sheet: PredictionFile, target: Target) -> dict[str, str] | None:
    """Ids may be a tracer's, new in each run. Repeated questions may come in the same order."""
    try:
        names = _by_question(sheet, target) if sheet.has_ids else _by_order(sheet, target)
    except InputError:
        return None
    if sheet.has_ids:
        sentence = "Rows were paired by their questions, as the ids are other ones in"
        note(sentence, [sheet.path.name])
        return names
    examples = target.examples.examples
    if all(asks_the_same(sheet.exchanges[names[each.id]], each) for each in examples):
        return names
    known = {asked_in(each)[-1:] for each in examples}
    if target.suite and not any(e.asked[-1:] in known for e in sheet.exchanges.values()):
        sentence = "No question is the suite's, so rows were paired by their order in"
        note(sentence, [sheet.path.name])
        return names
    return None


def _compare_questions(sheet: PredictionFile, names: dict[str, str], target: Target) -> None:
    examples = target.examples.examples
    unlike = [e for e in examples if not asks_the_same(sheet.exchanges[names[e.id]], e)]
    if not unlike:
        return
    known = {asked_in(each)[-1:] for each in examples}
    for example in unlike:
        own = sheet.exchanges[names[example.id]].asked[-1:]
        moved = own in known and own != asked_in(example)[-1:]
        if moved or not target.suite:
            raise InputError(
                f"{sheet.rows[names[example.id]].place} has the id {example.id!r}, for which "
                f"the user says something else in {target.owner}; correct the ids, or remove "
                "them to pair the rows by their questions"
            )
    note(f"{len(unlike):,} rows have other questions than the suite's, in", [sheet.path.name])


def _by_order(sheet: PredictionFile, target: Target) -> dict[str, str]:
    ids, owner = target.order, target.owner
    if ids is None:
        raise InputError(
            f"{sheet.path} has no ids, and the order of the rows of {owner} is not stored; "
            "add an id column, or name their file with --references"
        )
    rows = list(sheet.rows.values())
    blank = [n for n, row in enumerate(rows) if not "".join(map(str, row.cells.values())).strip()]
    # A blank line among the others could be an empty prediction, or one line too many.
    if len(rows) < len(ids) or (len(rows) > len(ids) and blank != list(range(len(ids), len(rows)))):
        hint = f"; {rows[blank[0]].place} is blank" if blank else ""
        count = f"{len(rows):,} rows without ids, for the {len(ids):,} of {owner}"
        raise InputError(f"{sheet.path} has {count}{hint}")
    return dict(zip(ids, sheet.rows, strict=False))
