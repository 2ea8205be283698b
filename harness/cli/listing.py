"""`harness list`."""

from typing import Annotated

from typer import Argument

from harness.cli.options import Json, print_json

Kind = Annotated[str | None, Argument(metavar="[suites|models|metrics|tables]")]


def list_installed(kind: Kind = None, as_json: Json = False) -> None:
    """List the suites, models, metrics or published tables; by default, all."""
    from harness.commands.listing import KINDS, available

    found = {each: available(each) for each in ([kind] if kind else KINDS)}
    if as_json:
        rows = {
            each: [{"name": name, "description": text} for name, text in entries.items()]
            for each, entries in found.items()
        }
        print_json(rows[kind] if kind else rows)
        return
    width = max(len(name) for entries in found.values() for name in entries)
    for each, entries in found.items():
        if not kind:
            print(f"{each}:")
        for name, text in entries.items():
            print(f"{'' if kind else '  '}{name:{width}}  {text}")
