"""A folder's qrels files, as the gold passages of its dialogues."""

from collections.abc import Sequence

from harness.errors import InputError
from harness.notes import note
from harness.suites.own.dialogues import Dialogue
from harness.suites.own.layout import Layout
from harness.userfiles.qrels import Relevant, read_qrels


def with_qrels(dialogues: Sequence[Dialogue], layout: Layout) -> list[Dialogue]:
    """A query's id is an example's, or a dialogue's for its last example.

    As in BEIR, files that are named after splits decide which queries each split has.
    """
    judged: dict[str, tuple[Relevant, str | None]] = {}
    for path, split in layout.qrels.items():
        for query, gold in read_qrels(path).items():
            if judged.setdefault(query, (gold, split)) != (gold, split):
                raise InputError(f"{path} judges the query {query!r}, as does another qrels file")
    found, used, without_split = [], set(), 0
    for dialogue in dialogues:
        messages, split, places = list(dialogue.messages), dialogue.split, dialogue.responses
        for place in places:
            names = [dialogue.example_id(place), *([dialogue.id] if place == places[-1] else [])]
            own = messages[place]
            if query := next((name for name in names if name in judged), ""):
                used.add(query)
                own, split = own._replace(gold=judged[query][0]), split or judged[query][1]
            # Beside people's judgments, no gold passage is guessed.
            messages[place] = own if own.gold else own._replace(grounding=own.grounding or "")
        if dialogue.is_question and not split and all(layout.qrels.values()):
            without_split += 1
        else:
            found.append(dialogue._replace(messages=tuple(messages), split=split))
    if not used:
        raise InputError(
            f"no query of {next(iter(layout.qrels))}, such as {next(iter(judged))!r}, is the id of "
            "a question, a dialogue or an example"
        )
    if unused := [query for query in judged if query not in used]:
        note(f"{len(unused):,} queries of the qrels are not among the questions", unused)
    if without_split:
        note(f"{without_split:,} questions are in no split's qrels, and were left out")
    return found
