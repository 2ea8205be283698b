"""`harness leaderboard build`: the entries of a folder as Markdown and HTML."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from harness.errors import InputError
from harness.files import write_bytes
from harness.leaderboards import explanations
from harness.leaderboards.add import slug
from harness.leaderboards.presentation import PresentedBoard
from harness.leaderboards.reading import read_entry
from harness.leaderboards.standings import Leaderboard, boards, tags
from harness.report.html import render
from harness.report.published_values import published_names, published_table
from harness.report.tables import Table, markdown, markdown_text
from harness.specs import unique
from harness.suites.published import TABLES

# Each table of published values, under its heading.
Published = Mapping[str, Table]
# By heading and term.
Meanings = Mapping[str, Mapping[str, str]]


def build_leaderboard(board: str | PathLike[str] = "leaderboards") -> list[Path]:
    """Write leaderboard.md and leaderboard.html in the folder, and return their paths."""
    folder = Path(board)
    if not (files := sorted(folder.rglob("*.json"))):
        raise InputError(f"{folder} has no entries; `harness leaderboard add` writes them")
    found = boards(map(read_entry, files))
    names = unique(slug(f"{b.about.suite} {b.about.split} {b.metric}") for b in found)
    presented = list(map(PresentedBoard, found, names))
    published, meanings = _published_and_meanings(found)
    page = render(
        "leaderboard.html", boards=presented, published=published, meanings=meanings, tags=tags
    )
    pages = {
        folder / "leaderboard.md": _markdown(presented, published, meanings),
        folder / "leaderboard.html": page,
    }
    for path, text in pages.items():
        write_bytes(path, text.encode())
    return list(pages)


def _published_and_meanings(found: Sequence[Leaderboard]) -> tuple[Published, Meanings]:
    official = [each.about for each in found if not each.about.variant]
    tables = {name: TABLES.get(name) for e in official for name in published_names(e.suite, None)}
    ours = {(each.suite, each.split) for each in official}
    published = {
        f"{table.suite} {table.split}: {table.description}": published_table(name, ours)
        for name, table in tables.items()
    }
    quoted = list(tables.values())
    return published, {
        "Words": explanations.words(found, quoted),
        "Suites": explanations.suites(found, quoted),
        "Metrics": explanations.metrics(found, quoted),
        "Systems": explanations.systems(found, quoted),
    }


def _markdown(presented: Sequence[PresentedBoard], published: Published, meanings: Meanings) -> str:
    parts = ["# Leaderboards\n", "[Every word, metric and system](#glossary) is explained below.\n"]
    for each in presented:
        hardware = [standing.entry.hardware or "" for standing in each.board.standings]
        table = replace(
            each.table,
            caption=f"{each.verdict} {each.tested}".strip(),
            header=[*each.table.header, "hardware"],
            rows=[[*row, text] for row, text in zip(each.table.rows, hardware, strict=True)],
        )
        parts += [f"## {markdown_text(each.title)}\n", markdown([table])]
    if published:
        parts.append("## Published values, not ranked\n")
    for heading, table in published.items():
        parts += [f"### {markdown_text(heading)}\n", markdown([table])]
    parts.append("## Glossary\n")
    for heading, terms in meanings.items():
        lines = (f"- **{markdown_text(t)}**: {markdown_text(text)}\n" for t, text in terms.items())
        parts += [f"### {heading}\n", "".join(lines)]
    return "\n".join(parts)
