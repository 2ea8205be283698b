"""What an annotator is handed: a sheet, the page that fills in the same sheet, and the rubric."""

from collections.abc import Mapping, Sequence

from harness.human.study import Response, Study, header
from harness.records import Chunk, Example
from harness.report.html import embedded, render
from harness.report.tables import csv_text, inert

PAIR_CHOICES = {"a": "A is better", "tie": "Neither is better", "b": "B is better"}

_TURNS_SHOWN = 10
# A spreadsheet's cell holds 32,767 characters.
_MOST_CHARACTERS = {
    "document": 30_000,
    "one of two documents": 15_000,
    "turn": 2_000,
    "response": 10_000,
}


def shown_rows(study: Study, annotator: str, examples: Mapping[str, Example]) -> list[list[str]]:
    """Each item's id, document, history and one or two responses."""
    rows = []
    for name in study.sheets[annotator]:
        example, shown = examples[study.items[name].example], study.shown(name)
        responses = [_cut(each.text, "response") for each in shown]
        rows.append([name, _document(example, shown), _history(example), *responses])
    return rows


def numbered(chunks: Sequence[Chunk]) -> str:
    """With the numbers that a response may cite."""
    texts = (f"[{number}] {each.text}" for number, each in enumerate(chunks, 1))
    return "\n\n".join(texts) or "(no contexts)"


def _document(example: Example, shown: Sequence[Response]) -> str:
    chunks = example.context.chunks
    given = example.knowledge if chunks is None else numbered(chunks)
    read = [given if each.read is None else each.read for each in shown]
    if len(set(read)) == 1:
        return _cut(read[0], "document")
    first, second = (_cut(each, "one of two documents") for each in read)
    return f"A read:\n\n{first}\n\nB read:\n\n{second}"


def sheet(study: Study, rows: Sequence[Sequence[str]]) -> str:
    blanks = [""] * len(study.rubric.criteria)
    return csv_text([header(study), *([*map(inert, row), *blanks] for row in rows)])


def rating_page(study: Study, annotator: str, rows: Sequence[Sequence[str]]) -> str:
    texts: dict[str, int] = {}
    items = [[name, *(texts.setdefault(t, len(texts)) for t in rest)] for name, *rest in rows]
    data = {
        "study": study.id,
        "annotator": annotator,
        "header": header(study),
        "items": items,
        "texts": list(texts),
        "guarded": [number for text, number in texts.items() if inert(text) != text],
    }
    return render(
        "rating.html",
        annotator=annotator,
        instructions=study.rubric.instructions,
        criteria={
            name: (criterion.question, _choices(study, name))
            for name, criterion in study.rubric.criteria.items()
        },
        data=embedded(data),
    )


def rubric_text(study: Study) -> str:
    what = "a, b or tie" if study.mode == "pairs" else "one number"
    lines = [
        "# How to rate",
        "",
        study.rubric.instructions,
        "",
        "Open your .html page in a browser and save your ratings from there, or open your .csv "
        f"in a spreadsheet and put {what} in each empty cell. Leave a cell blank to skip it. "
        "Keep the file's name and its item column as they are.",
        "",
        "All responses are in lower case with the same spacing, so do not judge either. "
        "Ignore an apostrophe at the start of a cell: it keeps the cell as text.",
    ]
    for name, criterion in study.rubric.criteria.items():
        lines += [
            "",
            f"## {name}",
            "",
            *filter(None, [criterion.question and f"{criterion.question}\n"]),
        ]
        lines += [f"- {value}: {text}".rstrip(": ") for _, value, text in _choices(study, name)]
    return "\n".join(lines) + "\n"


def _choices(study: Study, name: str) -> list[tuple[str, str, str]]:
    """The key to press, the value to write, and its description."""
    if study.mode == "pairs":
        return [(value[0], value, text) for value, text in PAIR_CHOICES.items()]
    letters = iter("qwertyuiopasdfghjklzx")
    return [
        (str(value) if 0 <= value <= 9 else next(letters), str(value), text)
        for value, text in study.rubric.criteria[name].scale.items()
    ]


def _history(example: Example) -> str:
    turns = example.context.turns
    lines = [f"{turn.speaker}: {_cut(turn.text, 'turn')}" for turn in turns[-_TURNS_SHOWN:]]
    if len(turns) > _TURNS_SHOWN:
        lines.insert(0, f"({len(turns) - _TURNS_SHOWN} earlier)")
    return "\n".join([*lines, f"({example.context.responder} speaks next)"]) if turns else ""


def _cut(text: str, what: str) -> str:
    limit = _MOST_CHARACTERS[what]
    return text if len(text) <= limit else f"{text[:limit]} […]"
