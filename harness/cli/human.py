"""`harness human`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

import harness
from harness.cli.options import Json, SplitName, StoreFolder, StoreOption, Suite, print_json

app = Typer(help="Have people rate the stored responses.")

Folder = Annotated[Path, Option("--output", "-o", metavar="FOLDER", help="Where the sheets go.")]
Models = Annotated[
    list[str] | None,
    Option("--model", metavar="NAME", help="Repeatable. Default: all but the floors."),
]
Reference = Annotated[bool, Option("--reference", help="Hide the human response among them.")]
Items = Annotated[int, Option("--items", metavar="N", help="Responses a system.")]
Cap = Annotated[
    int | None, Option("--per-conversation", metavar="N", help="The most from one conversation.")
]
Annotators = Annotated[int, Option("--annotators", metavar="N", help="People to spread it over.")]
RatingsPerItem = Annotated[
    int | None, Option("--ratings-per-item", metavar="N", help="Default: 3, or all the annotators.")
]
Pairs = Annotated[bool, Option("--pairs", help="Ask which of two responses is better.")]
Rubric = Annotated[
    str | None,
    Option(
        "--rubric",
        metavar="FILE",
        help="Your criteria in TOML, or faithfulness, correctness or relevance.",
    ),
]
Seed = Annotated[int, Option("--seed", metavar="N", help="For the sample and the order.")]
Sheets = Annotated[Path, Argument(metavar="FOLDER", help="The filled sheets, or one file.")]
Replace = Annotated[
    bool, Option("--replace", help="Drop earlier ratings that are blank in these sheets.")
]


@app.command()
def export(
    folder: Folder,
    store: StoreFolder = Path("runs"),
    suite: Suite = None,
    split: SplitName = None,
    models: Models = None,
    reference: Reference = False,
    items: Items = 822,
    per_conversation: Cap = None,
    annotators: Annotators = 3,
    ratings_per_item: RatingsPerItem = None,
    pairs: Pairs = False,
    rubric: Rubric = None,
    seed: Seed = 1,
    as_json: Json = False,
) -> None:
    """Write a blind sheet and a rating page for each annotator."""
    options: dict[str, Any] = locals() | {"models": models or ()}
    del options["as_json"]
    handout = harness.export_sheets(**options)
    if as_json:
        print_json(handout)
        return
    from harness.report.wording import counted

    print(
        f"Systems: {'; '.join(handout.systems)}\n"
        f"{counted(handout.examples, 'responses')} a system, from "
        f"{counted(handout.conversations, 'conversations')}: "
        f"{counted(handout.items, 'distinct items')}, "
        f"{counted(handout.ratings_per_item, 'ratings')} each."
    )
    for annotator, size in handout.workloads.items():
        print(f"  {annotator}: {counted(size, 'items')}")
    print(
        f"Give each person their .html page or .csv sheet from {folder}, with rubric.md.\n"
        f"The key stays in {store}."
    )
    for note in handout.notes:
        print(note)


@app.command("import")
def import_(
    folder: Sheets,
    store: StoreOption = Path("runs"),
    replace: Replace = False,
    as_json: Json = False,
) -> None:
    """Store the ratings of filled sheets, and analyse them."""
    from harness.report.human_tables import terminal_tables
    from harness.report.terminal import table_text

    findings = harness.import_sheets(folder, store=store, replace_all=replace)
    if as_json:
        print_json(findings.to_dict())
    else:
        print(*map(table_text, terminal_tables(findings)), sep="\n\n")
