"""`harness store`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import harness
from harness.cli.options import Out, StoreFolder

app = Typer(help="Move results between stores.")


@app.command()
def export(
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The .zip to write.")],
    store: StoreFolder = Path("runs"),
) -> None:
    """Pack a store's results, without weights."""
    print(f"Results exported to {output}: {harness.export_results(store, output)}")


@app.command()
def merge(
    archive: Annotated[Path, Argument(metavar="FILE", help="An export.")], out: Out = None
) -> None:
    """Add an export's results to a store."""
    store = out or Path("runs")
    print(f"New results in {store}: {harness.merge_results(archive, store)}")
