"""`harness export` and `harness store`: results for other tools, and for other stores."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import harness
from harness.cli.options import Device, Out, Seed, SplitName, StoreFolder, StoreOption, Suite

app = Typer(help="Write a stored system's outputs for other tools.")
store_app = Typer(help="Move results between stores.")

Model = Annotated[str, Argument(metavar="MODEL", help="A system's name in the store.")]
Output = Annotated[Path, Option("--output", "-o", metavar="FILE", help="The file to write.")]
Qrels = Annotated[
    Path | None, Option("--qrels", metavar="FILE", help="Also write the gold passages here.")
]
Inputs = Annotated[
    Path | None,
    Option("--inputs", metavar="FILE", help="The task's dialogues to answer, or its list of ids."),
]
Documents = Annotated[
    Path | None,
    Option("--documents", metavar="FILE", help="Another multidoc2dial_doc.json to answer from."),
]
Rerun = Annotated[
    bool,
    Option("--rerun", help="Add the commands, code, configuration and versions that repeat them."),
]
Include = Annotated[
    list[Path] | None,
    Option("--include", metavar="PATH", help="A file or folder for --rerun to add. Repeatable."),
]


@app.command()
def trec(
    model: Model,
    output: Output,
    qrels: Qrels = None,
    store: StoreOption = Path("runs"),
    suite: Suite = None,
    split: SplitName = None,
    seed: Seed = None,
) -> None:
    """Write a system's rankings as a TREC run."""
    count = harness.export_trec(
        model, output, qrels=qrels, store=store, suite=suite, split=split, seed=seed
    )
    print(f"Queries written to {output}: {count}")


@app.command()
def dialdoc(
    model: Model,
    output: Output,
    inputs: Inputs = None,
    documents: Documents = None,
    store: StoreOption = Path("runs"),
    suite: Suite = None,
    split: SplitName = None,
    seed: Seed = None,
    device: Device = None,
) -> None:
    """Write a submission to the DialDoc shared task."""
    count = harness.export_dialdoc(
        model,
        output,
        inputs=inputs,
        documents=documents,
        store=store,
        suite=suite,
        split=split,
        seed=seed,
        device=device or "auto",
    )
    print(f"Answers written to {output}: {count}")


@app.command()
def mtrag(
    model: Model,
    output: Output,
    store: StoreOption = Path("runs"),
    suite: Suite = None,
    split: SplitName = None,
    seed: Seed = None,
) -> None:
    """Write a submission to the MTRAG shared task."""
    count = harness.export_mtrag(model, output, store=store, suite=suite, split=split, seed=seed)
    print(f"Answers written to {output}: {count}")


@store_app.command("export")
def export_store(
    output: Output, store: StoreFolder = Path("runs"), rerun: Rerun = False, include: Include = None
) -> None:
    """Pack a store's results into a .zip, with the scored examples and without weights."""
    count = harness.export_results(store, output, rerun=rerun, include=include or ())
    print(f"Results exported to {output}: {count}")


@store_app.command()
def merge(
    archive: Annotated[Path, Argument(metavar="FILE", help="An export.")], out: Out = None
) -> None:
    """Add an export's results to a store."""
    store = out or Path("runs")
    print(f"New results in {store}: {harness.merge_results(archive, store)}")
