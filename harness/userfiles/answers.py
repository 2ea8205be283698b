"""A file's rows as predictions for the examples, checked against what is known of those."""

from collections.abc import Sequence
from dataclasses import replace

from harness.errors import InputError
from harness.notes import note
from harness.records import Chunk, Example, Passage, Prediction
from harness.split import Split
from harness.text import normalize
from harness.userfiles.joining import Target, have_questions, joined
from harness.userfiles.logs import Exchange
from harness.userfiles.order import check_order
from harness.userfiles.predictions import PredictionFile, given_references
from harness.userfiles.row import Row


def predictions_of(sheet: PredictionFile, target: Target) -> list[Prediction]:
    """One for each of the examples."""
    examples, names = target.examples, joined(sheet, target)
    rows = {example: sheet.rows[name] for example, name in names.items()}
    # With no gold to rank against, a log without responses has misnamed them.
    has_gold = any(each.grounding for each in examples.examples)
    responds = sheet.responds or (bool(sheet.exchanges) and not has_gold)
    passages = examples.collection
    ranks = bool(passages) and "passages" in sheet.columns
    grounds = "grounding" in sheet.columns and has_gold
    for column, used in (("passages", ranks), ("grounding", grounds)):
        if column in sheet.columns and not used:
            sentence = f"The examples have no gold {column}, so that column is not scored in"
            note(sentence, [sheet.path.name])
    found = [
        Prediction(
            row.text("prediction") if responds else "",
            passages=_ranking(row, passages.passages) if ranks and passages else None,
            grounding=row.text("grounding", null="") if grounds else None,
        )
        for row in (rows[example.id] for example in examples.examples)
    ]
    if sheet.exchanges:
        logged = [sheet.exchanges[names[each.id]] for each in examples.examples]
        found = _with_what_was_logged(sheet, found, logged, target)
    _refuse_if_document(sheet, found, examples)
    if sheet.has("reference"):
        _compare_references(sheet, rows, examples, target.owner)
    by_order = not (sheet.has_ids or (sheet.asks and have_questions(examples)))
    by_order = by_order and sheet is not target.source
    if responds and by_order and list(rows) != list(sheet.rows):
        texts = {name: row.text("prediction") for name, row in rows.items()}
        check_order(sheet.path, texts, examples.examples)
    return found


def _with_what_was_logged(
    sheet: PredictionFile, found: Sequence[Prediction], logged: Sequence[Exchange], target: Target
) -> list[Prediction]:
    pairs = zip(logged, target.examples.examples, strict=True)
    if count := sum(not _has_history_of(each, example) for each, example in pairs):
        note(
            f"{count:,} responses followed other answers from the assistant than those that "
            "raters and judges see as their history, in",
            [sheet.path.name],
        )
    examples = target.examples.examples
    gold = {name for each in examples if each.grounding for name, _ in each.grounding.relevant}
    read = {chunk.id for each in logged for chunk in each.contexts or () if chunk.id}
    if gold and read and gold.isdisjoint(read) and not target.examples.collection:
        note(
            "No context has the id of any gold passage, so the ids may be of different kinds",
            [min(read), min(gold)],
        )
    texts = _texts_by_id(target.examples, logged)
    return [
        replace(
            own,
            contexts=_with_texts(each.contexts, texts),
            seconds=each.seconds,
            tokens=each.tokens,
        )
        for own, each in zip(found, logged, strict=True)
    ]


def _has_history_of(exchange: Exchange, example: Example) -> bool:
    """Whether all that the example shows the assistant to have said is what it did say."""
    context, own = example.context, {turn.text for turn in exchange.turns}
    said = (turn.text for turn in context.turns if turn.speaker == context.responder)
    return not exchange.whole or own.issuperset(said)


def _texts_by_id(examples: Split, logged: Sequence[Exchange]) -> dict[str, str]:
    """The suite's texts for the contexts that are only an id, be it logged as one or as a text."""
    wanted = {chunk.text or chunk.id for each in logged for chunk in each.contexts or ()}
    parts: dict[str, list[str]] = {}
    for passage in examples.collection or ():
        if passage.document in wanted:
            parts.setdefault(passage.document, []).append(passage.text[passage.body :])
    whole = {each.id: each.text for each in examples.documents if each.id in wanted}
    return whole | {name: " ".join(own) for name, own in parts.items()}


def _with_texts(contexts: Sequence[Chunk] | None, texts: dict[str, str]) -> Sequence[Chunk] | None:
    if not (contexts and texts):
        return contexts
    return [
        Chunk(texts[name], name) if (name := each.text or each.id) in texts else each
        for each in contexts
    ]


def _compare_references(
    sheet: PredictionFile, rows: dict[str, Row], examples: Split, owner: str
) -> None:
    """Where other references are scored against, the file's own show whether rows line up."""
    # Mostly they are the same to the letter, which is far quicker to see.
    unlike = (
        e.id
        for e in examples.examples
        if tuple(rows[e.id].cells.get("reference", ())) != e.references
    )
    if not (own := {name: set(given_references(rows[name])) for name in unlike}):
        return
    used = {each.id: set(map(normalize, each.references)) for each in examples.examples}
    if not (differing := [name for name in own if not own[name] <= used[name]]):
        return
    owners = {text for texts in used.values() for text in texts}
    if not sheet.has_ids and all(own[name] <= owners for name in differing):
        raise InputError(
            f"{rows[differing[0]].place} has the reference of another example of {owner}, "
            "so the rows are in another order; add an id column"
        )
    note(
        f"{len(differing):,} rows have other references than those scored against, in",
        [sheet.path.name],
    )


def _refuse_if_document(
    sheet: PredictionFile, found: Sequence[Prediction], examples: Split
) -> None:
    """Systems that search the documents would find this file's answers there."""
    if sheet.path.suffix.lower() != ".txt":
        return
    stem, passages = normalize(sheet.path.stem), examples.collection or ()
    bodies = [p.text[p.body :] for p in passages if p.document.rpartition("/")[2] == stem]
    if bodies and "".join(" ".join(bodies).split()) == "".join(
        normalize(" ".join(each.text for each in found)).split()
    ):
        raise InputError(
            f"{sheet.path} is among the suite's documents; move it out of their folder"
        )


def _ranking(row: Row, passages: Sequence[Passage]) -> list[Passage]:
    names = " ".join(row.texts("passages")).translate(str.maketrans("[],;'\"", " " * 6)).split()
    for name in names:
        if not (name.isascii() and name.isdigit() and len(name) < 10 and int(name) < len(passages)):
            raise InputError(
                f"{row.place}: {name[:40]!r} is not a passage's id; "
                "`harness data export --passages` lists them"
            )
    return [passages[int(name)] for name in names]
