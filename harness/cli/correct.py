"""`harness human correct`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import harness
from harness.cli.options import Json, StoreOption, print_json

Judge = Annotated[str, Argument(metavar="SCORE", help="A stored metric, or a column of --scores.")]
Criterion = Annotated[str | None, Option("--criterion", metavar="NAME", help="What people rated.")]
Scores = Annotated[
    Path | None, Option("--scores", metavar="FILE", help="Rows of id, system and that score.")
]
Study = Annotated[str | None, Option("--study", metavar="ID", help="If the store has several.")]


def correct(
    judge: Judge,
    criterion: Criterion = None,
    scores: Scores = None,
    store: StoreOption = Path("runs"),
    study: Study = None,
    as_json: Json = False,
) -> None:
    """Check a score against people's ratings, and correct its means with them."""
    from harness.report.correction_tables import correction_tables
    from harness.report.terminal import table_text

    found = harness.correct_with(
        judge, criterion=criterion, scores=scores, store=store, study=study
    )
    if as_json:
        print_json(found.to_dict())
    else:
        print(*map(table_text, correction_tables(found.corrections)), sep="\n\n")
