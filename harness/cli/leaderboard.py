"""`harness leaderboard`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import harness
from harness.cli.options import SplitName, StoreFolder, Suite

app = Typer(help="Keep results as small files, and rank them.")

Board = Annotated[Path, Argument(metavar="[FOLDER]", help="The folder of entries.")]
BoardOption = Annotated[Path, Option("--board", "-o", metavar="FOLDER", help="For the entries.")]
Models = Annotated[
    list[str] | None, Option("--model", metavar="NAME", help="Repeatable. Default: every system.")
]
Name = Annotated[str | None, Option("--name", metavar="TEXT", help="Another name for one system.")]
Replace = Annotated[bool, Option("--replace", help="Overwrite an entry of the same name.")]


@app.command()
def add(
    store: StoreFolder = Path("runs"),
    board: BoardOption = Path("leaderboards"),
    suite: Suite = None,
    split: SplitName = None,
    models: Models = None,
    name: Name = None,
    replace: Replace = False,
) -> None:
    """Write an entry for each stored system."""
    paths = harness.add_entries(
        store, board, suite=suite, split=split, models=models or (), name=name, replace=replace
    )
    print(*paths, sep="\n")


@app.command()
def build(board: Board = Path("leaderboards")) -> None:
    """Check the entries, and rank them in Markdown and HTML."""
    print(*harness.build_leaderboard(board), sep="\n")
