"""`harness leaderboard build`: the entries of a folder as Markdown and HTML."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from harness.errors import InputError
from harness.files import write_bytes
from harness.leaderboards.reading import read_entry
from harness.leaderboards.standings import Leaderboard, boards
from harness.report import wording
from harness.report.html import render
from harness.report.published_values import published_tables
from harness.report.tables import Table, markdown, markdown_text

GLOSSARY = (
    "Entries are ranked together only where their examples and signatures are the same. A floor "
    "needs no learned weights. smoke, quick, standard and paper are presets, from the smallest "
    "model to the published size. A reconstruction was built from an outline, so it may differ "
    "from the original. Other data is not the suite's official release."
)


def build_leaderboard(board: str | PathLike[str] = "leaderboards") -> list[Path]:
    """Write leaderboard.md and leaderboard.html in the folder, and return their paths."""
    folder = Path(board)
    if not (files := sorted(folder.rglob("*.json"))):
        raise InputError(f"{folder} has no entries; `harness leaderboard add` writes them")
    found = boards(map(read_entry, files))
    published = {
        table.caption: table
        for about in (each.about for each in found)
        for table in published_tables(about.suite, about.split, about.variant)
    }
    pages = {
        folder / "leaderboard.md": _markdown(found, list(published.values())),
        folder / "leaderboard.html": render(
            "leaderboard.html", boards=found, published=published.values(), glossary=GLOSSARY
        ),
    }
    for path, text in pages.items():
        write_bytes(path, text.encode())
    return list(pages)


def _markdown(found: Sequence[Leaderboard], published: Sequence[Table]) -> str:
    parts = ["# Leaderboards\n", f"{markdown_text(GLOSSARY)}\n"]
    for board in found:
        rows = [
            [each.place, each.name]
            + [wording.cell(each.scores.get(column)) for column in board.columns]
            + [each.entry.hardware or wording.ABSENT]
            for each in board.standings
        ]
        table = Table(board.method, ["rank", "system", *board.columns, "hardware"], rows, names=2)
        parts += [f"## {markdown_text(board.title)}\n", markdown([table])]
    if published:
        parts += ["## Published values, not ranked\n", markdown(published)]
    return "\n".join(parts)
