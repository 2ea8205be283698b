"""`harness data`."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

from typer import Argument, Option, Typer

import harness
from harness.cli.options import Data, Json, SplitName, print_json
from harness.errors import InputError

if TYPE_CHECKING:
    from harness.split import Split
    from harness.suites.suite import Dataset

app = Typer(help="Count, check, show or export a suite's data.")

Suite = Annotated[str, Option("--suite", metavar="SUITE", help="A suite's name, or your folder.")]
Ids = Annotated[list[str] | None, Argument(metavar="[ID]...", help="Default: the first 3.")]
Output = Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Default: stdout.")]
_MOST_NAMED = 10
Found = TypeVar("Found")


@app.command()
def stats(suite: Suite, data: Data = None, as_json: Json = False) -> None:
    """Count each split's conversations, examples and words."""
    from harness.report.terminal import columns

    for title, splits in _inspect(suite, data, as_json, "splits", harness.data_stats).items():
        counts = splits.values()
        rows = [
            [name, *(f"{getattr(each, name):,}" for each in counts)]
            for name in ("conversations", "examples", "documents", "utterances")
        ]
        rows.append(["words per utterance", *(f"{c.words_per_utterance:.2f}" for c in counts)])
        for name in dict.fromkeys(name for each in counts for name in each.retrieval):
            rows.append([name, *(f"{each.retrieval.get(name, 0):,}" for each in counts)])
        for label in sorted({label for each in counts for label in each.labels}):
            found = (each.labels.get(label, 0) for each in counts)
            rows.append([f"examples with {label}", *(f"{count:,}" for count in found)])
        rows.append(["fingerprint", *(each.fingerprint for each in counts)])
        print(columns([title, *splits], rows), end="\n\n")


@app.command()
def audit(suite: Suite, data: Data = None, as_json: Json = False) -> None:
    """Find the conversations that are in two splits, or nearly so. --json names them all."""
    from harness.report.terminal import columns

    for title, overlaps in _inspect(suite, data, as_json, "overlaps", harness.audit_data).items():
        rows = [
            [f"{o.a} and {o.b}", f"{o.conversations:,}", f"{o.examples:,}", f"{len(o.near):,}"]
            for o in overlaps
        ]
        header = [title, "shared conversations", "their examples", "near-duplicates"]
        print(columns(header, rows), end="\n\n")
        for each in overlaps:
            for name, twin in list(each.near.items())[:_MOST_NAMED]:
                print(f"{each.b} {name} is nearly {each.a} {twin}")
            for name in each.ids[:_MOST_NAMED] if len(each.ids) <= _MOST_NAMED else ():
                print(f"{each.b} {name} is also in {each.a}")


@app.command()
def show(
    suite: Suite, ids: Ids = None, data: Data = None, split: SplitName = None, as_json: Json = False
) -> None:
    """Show examples: the context that a model gets, and the reference."""
    from harness.suites.inspection import example_row

    chosen, notes = _split(suite, data, split)
    by_id = {example.id: example for example in chosen.examples}
    for name in set(ids or ()) - by_id.keys():
        raise InputError(f"{name!r} is not an id in {suite}'s {chosen.name} split")
    _print_notes(notes)
    rows = [example_row(by_id[name]) for name in ids or list(by_id)[:3]]
    if as_json:
        print_json(rows)
        return
    for row in rows:
        print(f"id: {row['id']}")
        if row["document"] is not None:
            print(f"document {row['document_id']}: {row['document']}")
        print(*(f"  {turn['speaker']}: {turn['text']}" for turn in row["history"]), sep="\n")
        if "gold_grounding" in row:
            print(f"grounding, in {row['gold_document']}: {row['gold_grounding']}")
        print(f"reference, from {row['responder']}: {row['reference']}\n")


@app.command()
def export(
    suite: Suite,
    data: Data = None,
    split: SplitName = None,
    output: Output = None,
    passages: Annotated[bool, Option("--passages", help="The passages instead.")] = False,
    as_json: Annotated[bool, Option("--json", help="One JSON list, not JSON Lines.")] = False,
) -> None:
    """Write a split's examples as JSON Lines."""
    from harness.files import json_lines, write_bytes
    from harness.suites.inspection import example_row

    chosen, notes = _split(suite, data, split)
    rows = chosen.collection if passages else map(example_row, chosen.examples)
    if rows is None:
        raise InputError(f"{suite} has no passages: each of its examples names its document")
    _print_notes(notes)
    content = json_lines([list(rows)] if as_json else rows)
    if output:
        write_bytes(output, content)
    else:
        sys.stdout.buffer.write(content)


def _split(suite: str, data: Path | None, split: str | None) -> tuple["Split", Sequence[str]]:
    from harness.suites.catalog import find_suite

    found = find_suite(suite)
    loaded = found.load(data)
    return loaded.split(split or found.split), loaded.notes


def _print_notes(notes: Sequence[str]) -> None:
    for note in notes:
        print(note, file=sys.stderr)


def _inspect(
    suite: str, data: Path | None, as_json: bool, key: str, inspect: Callable[["Dataset"], Found]
) -> dict[str, Found]:
    """Look at the suite, and at its source if it cleans one. Returns what is left to print."""
    loaded = harness.load_suite(suite, data)
    own, source = inspect(loaded), inspect(loaded.source) if loaded.source else None
    if as_json:
        print_json({"suite": suite, "notes": loaded.notes, key: own, "as_distributed": source})
        return {}
    _print_notes(loaded.notes)
    return {suite: own} if source is None else {"as distributed": source, suite: own}
