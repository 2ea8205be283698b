"""`harness reproduce`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import harness
from harness.cli.options import print_json
from harness.cli.run_flags import RunFlags, with_run_flags

Table = Annotated[str, Argument(metavar="TABLE", help="One of `harness list tables`.")]
Ratings = Annotated[
    Path | None, Option("--ratings", metavar="FILE", help="Human ratings to import first.")
]


@with_run_flags
def reproduce(flags: RunFlags, table: Table, ratings: Ratings = None) -> None:
    """Set a published table beside our values.

    It runs what the table needs and reuses what is stored. With a GPU, the preset defaults to the
    paper's. --model keeps only some rows.
    """
    from harness.report.reproduction_text import render

    result = harness.reproduce(table, ratings=ratings, **flags.arguments())
    if flags.as_json:
        print_json(result.to_dict())
    elif result.cells:
        print(render(result))
    if result.comparison:
        flags.conclude(result.comparison)
