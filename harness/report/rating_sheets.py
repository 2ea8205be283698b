"""What an annotator is handed: a sheet, the page that fills in the same sheet, and the rubric."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from harness.human.saves import STAMP_COLUMN
from harness.human.study import Study, header
from harness.metrics.rubric import default_rubric
from harness.metrics.shown import TURNS_SHOWN
from harness.report.html import embedded, render
from harness.report.rating_items import View
from harness.report.tables import csv_text

PAIR_CHOICES = {"a": "A is better", "tie": "Neither is better", "b": "B is better"}

_LETTER_KEYS = "qwertyuiopasdfghjklzx"


class Choice(NamedTuple):
    """The key to press, the value to write, and its description."""

    key: str
    value: str
    text: str


def sheet(study: Study, views: Mapping[str, View]) -> str:
    blanks = [""] * len(study.rubric.criteria)
    rows = ([name, *map("".join, view.cells), *blanks] for name, view in views.items())
    return csv_text([header(study), *rows])


def rating_page(study: Study, annotator: str, views: Mapping[str, View]) -> str:
    texts: dict[str, int] = {}
    items = [_item(name, view, texts) for name, view in views.items()]
    signature = {} if "annotator" in study.rubric.criteria else {"annotator": annotator}
    data = {
        "study": study.id,
        "annotator": annotator,
        "file": f"{annotator}-{study.mode}-{study.id}.csv",
        "header": [*header(study), *signature, STAMP_COLUMN],
        "signature": list(signature.values()),
        "items": items,
        "texts": list(texts),
    }
    return render(
        "rating.html",
        annotator=annotator,
        study=study.id,
        task=_task(study, views),
        criteria={n: (_question(study, n), _choices(study, n)) for n in study.rubric.criteria},
        data=embedded(data),
    )


def _item(name: str, view: View, texts: dict[str, int]) -> dict[str, Any]:
    """Texts are named by their numbers in `texts`."""

    def number(text: str) -> int:
        return texts.setdefault(text, len(texts))

    turns = view.example.context.turns
    return {
        "id": name,
        "cells": [list(map(number, cell)) for cell in view.cells],
        "panels": [[each.title, each.cited, list(map(number, each.texts))] for each in view.panels],
        "earlier": max(len(turns) - TURNS_SHOWN, 0),
        "turns": [[number(each.speaker), number(each.text)] for each in turns[-TURNS_SHOWN:]],
        "responder": number(view.example.context.responder) if turns else None,
        "responses": list(map(number, view.responses)),
    }


def rubric_text(study: Study, views: Mapping[str, View]) -> str:
    what = "a, b or tie" if study.mode == "pairs" else "one number"
    paragraphs = [
        "# How to rate",
        *_task(study, views),
        "Open your .html page in a browser and save your ratings from there, or open your .csv "
        f"in a spreadsheet and put {what} in each empty cell. Leave a cell blank to skip it. "
        "Keep the file's name and its item column as they are. Ignore an apostrophe at the start "
        "of a cell: it keeps the cell as text.",
    ]
    for name in study.rubric.criteria:
        choices = (f"- {each.value}: {each.text}".rstrip(": ") for each in _choices(study, name))
        paragraphs += [f"## {name}", _question(study, name), "\n".join(choices)]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _task(study: Study, views: Mapping[str, View]) -> list[str]:
    panels = [panel for view in views.values() for panel in view.panels]
    has_turns = any(view.example.context.turns for view in views.values())
    parts = {
        "the reference answer": study.rubric.shows_reference,
        "the document": any(panel.title.startswith("Document") for panel in panels),
        "the conversation so far": has_turns,
    }
    to_read = " and ".join(part for part, is_there in parts.items() if is_there)
    if study.mode == "pairs":
        job = (
            "compare responses A and B: on each criterion, say which is better, or that neither is"
        )
    else:
        job = "rate the response on each criterion. Higher is better"
    task = [f"Read {to_read}, then {job}." if to_read else f"For each item, {job}."]
    # The default instructions say no more than that, and speak of one response.
    if (own := study.rubric.instructions) and own != default_rubric().instructions:
        if study.mode == "pairs":
            task.append(f"For each of the two: {own}")
        else:
            task = [own, "On every scale, higher is better."]
    else:
        task.append("Judge each criterion on its own.")
    remarks = ["All responses are in lower case with the same spacing, so do not judge either."]
    if any(panel.cited for panel in panels):
        remarks.append(
            "The document is what was read for that response, so it can differ between responses. "
            "A number such as [2] in a response cites that part of it."
        )
    return [" ".join(task), " ".join(remarks)]


def _question(study: Study, name: str) -> str:
    criterion = study.rubric.criteria[name]
    if study.mode != "pairs":
        return criterion.question
    parts = ["Which is better, A or B?"]
    if criterion.question:
        parts.append(f"Ask of each: {criterion.question}")
    if best := criterion.scale[max(criterion.scale)]:
        parts.append(f"(Best: “{best}”)")
    return " ".join(parts)


def _choices(study: Study, name: str) -> list[Choice]:
    if study.mode == "pairs":
        return [Choice(value[0], value, text) for value, text in PAIR_CHOICES.items()]
    scale = study.rubric.criteria[name].scale
    ends = {min(scale): "worst", max(scale): "best"}
    # With digits for keys, someone who types 10 or -1 would give a 1.
    all_values = (value for each in study.rubric.criteria.values() for value in each.scale)
    keys = map(str, scale) if all(0 <= value <= 9 for value in all_values) else _LETTER_KEYS
    return [
        Choice(key, str(value), text or ends.get(value, ""))
        for key, (value, text) in zip(keys, scale.items(), strict=False)
    ]
