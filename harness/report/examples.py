"""The data behind the report's example browser."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup

from harness.analysis.slices import DERIVED, positions
from harness.metrics.judge.names import parse
from harness.records import Example, Turn
from harness.report import wording
from harness.report.contents import Contents
from harness.report.example_passages import example_passages
from harness.report.example_scores import example_scores
from harness.report.html import embedded
from harness.split import Split
from harness.store.outputs import read_predictions
from harness.store.results import Result

# Enough for the whole of either data set's test split; a browser struggles far beyond it.
MOST_EXAMPLES = 20_000
MOST_BYTES = 7_500_000


class Browser(NamedTuple):
    data: Markup
    examples: int


def browser_data(contents: Contents) -> Browser:
    """All the examples or, where they would not fit, whole conversations spread over the split."""
    stages = {
        s.stages[r]
        for s, *_ in contents.rows.values()
        for r in ("predictions", "evidence")
        if r in s.stages
    }
    rows = {name: read_predictions(contents.store.stage(name).folder) for name in stages}
    shown = contents.split.limited(MOST_EXAMPLES)
    while len(data := embedded(_data(contents, shown, rows), compress=True)) > MOST_BYTES:
        fewer = contents.split.limited(int(0.95 * len(shown.examples) * MOST_BYTES / len(data)))
        if len(fewer.examples) == len(shown.examples):
            break
        shown = fewer
    return Browser(data, len(shown.examples))


def _data(contents: Contents, shown: Split, rows: Mapping[str, list[Any]]) -> dict[str, Any]:
    """Each text is stored once and named by its number, as floors and models repeat theirs."""
    texts: dict[str, int] = {}

    def number(text: str) -> int:
        return texts.setdefault(text, len(texts))

    def numbered(turns: Sequence[Turn]) -> list[list[int]]:
        return [[number(turn.speaker), number(turn.text)] for turn in turns]

    def history(own: tuple[Turn, ...], whole: tuple[Turn, ...]) -> int | list[list[int]]:
        """Its length, if it is the start of its conversation. In a log, each row has its own."""
        return len(own) if own == whole[: len(own)] else numbered(own)

    place = {example.id: n for n, example in enumerate(contents.split.examples)}
    places = [place[example.id] for example in shown.examples]
    floors_last = sorted(contents.rows.items(), key=lambda row: row[1][0].info.floor)
    firsts = {name: seeds[0] for name, seeds in floors_last}
    said = [rows.get(result.stages.get("predictions", "")) for result in firsts.values()]
    documents = {document: n for n, document in enumerate(shown.documents)}
    conversations = [
        {
            "id": talk.id,
            "turns": numbered(talk.turns),
            "examples": [
                [
                    number(each.id.removeprefix(talk.id))
                    if each.id.startswith(talk.id)
                    else each.id,
                    history(each.context.turns, talk.turns),
                    each.context.document and documents[each.context.document],
                    list(map(number, each.references)),
                    [own and number(own[place[each.id]]["prediction"]) for own in said],
                ]
                for each in talk.examples
            ],
        }
        for talk in shown.conversations
    ]
    return {
        "systems": [wording.marked(name, each.info.source) for name, each in firsts.items()],
        "floors": [each.info.floor for each in firsts.values()],
        "documents": [[document.topic, document.text] for document in shown.documents],
        "conversations": conversations,
        "texts": list(texts),
        "filters": _filters(contents, shown.examples),
        "metrics": example_scores(contents, list(firsts.values()), places),
        "explanations": [_explanations(contents, each, places) for each in firsts.values()],
        **example_passages(shown, list(firsts.values()), rows, places),
    }


def _filters(contents: Contents, examples: Sequence[Example]) -> list[dict[str, Any]]:
    filters = []
    for label in dict.fromkeys([*contents.evaluation.slices, *DERIVED]):
        if len(groups := positions(examples, label)) > 1:
            owners = np.full(len(examples), -1)
            for number, members in enumerate(groups.values()):
                owners[members] = number
            filters.append({"label": label, "values": list(groups), "of": owners})
    return filters


def _explanations(contents: Contents, result: Result, places: list[int]) -> dict[str, Any]:
    """By metric, and then by the example's number on the page."""
    found: dict[str, Any] = {}
    for name in contents.shown:
        if (judged := parse(name)) and judged.kind == "flips":
            continue  # its reasons are those of the wins
        for stage in result.metrics.get(name, ()):
            own = contents.estimator.measurements(stage)
            said = own.explanations | {n: f"failed: {why}" for n, why in own.failed.items()}
            if said:
                found[name] = {
                    str(n): said[place] for n, place in enumerate(places) if place in said
                }
    return found
