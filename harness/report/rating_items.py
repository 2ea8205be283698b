"""Each item of a study as a rater sees it: whole on the page, and as the cells of a sheet."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from harness.human.material import Material, Shown
from harness.human.study import Study
from harness.metrics.shown import history
from harness.records import Example
from harness.report.tables import inert

# A spreadsheet's cell holds 32,767 characters.
_MOST_IN_CELL = 30_000
_MOST_IN_TURN = 2_900
_CUT = " […] (cut here; the rating page shows the rest)"


@dataclass(frozen=True)
class Panel:
    """Texts to judge by. If they are `cited`, each has its number."""

    title: str
    texts: Sequence[str]
    cited: bool = False


@dataclass(frozen=True)
class View:
    example: Example
    panels: list[Panel]
    responses: list[str]

    @cached_property
    def cells(self) -> list[list[str]]:
        """The document, history and responses, in pieces so that a page holds each text once."""
        document: list[str] = []
        for panel in self.panels:
            if len(self.panels) > 1:
                document += ["\n\n" if document else "", f"{panel.title}:\n\n"]
            document += _cut(list(_pieces(panel)), _MOST_IN_CELL // len(self.panels))
        talk = history(self.example, lambda turn: "".join(_cut([turn], _MOST_IN_TURN)))
        cells = [document, [talk], *(_cut([each], _MOST_IN_CELL) for each in self.responses)]
        return list(map(_guarded, cells))

    @property
    def is_cut(self) -> bool:
        return any(_CUT in piece for cell in self.cells for piece in cell)


def has_contexts(material: Material) -> bool:
    return any(each.contexts is not None for own in material.values() for each in own.values())


def views_of(study: Study, examples: Mapping[str, Example], material: Material) -> dict[str, View]:
    """By item."""
    views, with_contexts = {}, has_contexts(material)
    for name, item in study.items.items():
        example = examples[item.example]
        shown = [material[item.example][each.systems[0]] for each in study.shown(name)]
        panels = []
        if study.rubric.shows_reference:
            panels.append(Panel("Reference answer", example.references[:1]))
        if with_contexts:
            panels += _contexts(shown)
        elif knowledge := _with_headings(example):
            panels.append(Panel("Document", [knowledge]))
        views[name] = View(example, panels, [each.response for each in shown])
    return views


def _with_headings(example: Example) -> str:
    """Each on a line of its own, as in Markdown."""
    document = example.context.document
    if not (document and document.headings):
        return example.knowledge
    lines, done = [], 0
    for start, end in document.headings:
        lines += [document.text[done:start].strip(), f"# {document.text[start:end]}"]
        done = end
    return "\n".join(filter(None, [*lines, document.text[done:].strip()]))


def _contexts(shown: Sequence[Shown]) -> Iterator[Panel]:
    lists = list(dict.fromkeys(each.contexts for each in shown))
    titles = ["Document"] if len(lists) == 1 else ["Document of A", "Document of B"]
    for title, contexts in zip(titles, lists, strict=True):
        if contexts:
            yield Panel(title, contexts, cited=True)
        else:
            yield Panel(title, ["(not recorded)" if contexts is None else "(no contexts)"])


def _pieces(panel: Panel) -> Iterator[str]:
    for number, text in enumerate(panel.texts, 1):
        if panel.cited:
            yield f"[{number}] " if number == 1 else f"\n\n[{number}] "
        yield text


def _cut(pieces: list[str], room: int) -> list[str]:
    for place, piece in enumerate(pieces):
        if len(piece) > room:
            return [*pieces[:place], piece[:room], _CUT]
        room -= len(piece)
    return pieces


def _guarded(pieces: list[str]) -> list[str]:
    text = "".join(pieces)
    return pieces if inert(text) == text else ["'", *pieces]
