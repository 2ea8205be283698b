"""Published tables as data: one TOML file a paper, with its citation and protocol."""

import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, Literal

from harness.registry import Registry


@dataclass(frozen=True)
class Counterpart:
    """Our measure for a printed column. `differs` is why the two cannot be compared, if so."""

    metric: str
    differs: str | None = None
    instead: "Counterpart | None" = None


@dataclass(frozen=True)
class PublishedRow:
    """`name` is our name for the system or split. A value that was not printed is NaN.

    `paper_size` is the `--model` that stands for the row at paper size, where that is another.
    """

    name: str
    values: list[float]
    differs: str | None = None
    paper_size: str | None = None


@dataclass(frozen=True)
class PublishedTable:
    """`ours` is said after the `protocol` only where our values stand beside the paper's."""

    description: str
    kind: Literal["scores", "counts", "ratings"]
    columns: dict[str, list[Counterpart]]
    rows: list[PublishedRow]
    citation: str
    protocol: str
    suite: str
    split: str
    preset: str
    ours: str = ""
    note: str = ""


@cache
def _built_in() -> dict[str, PublishedTable]:
    tables = {}
    for file in sorted(files(__name__).iterdir(), key=lambda each: each.name):
        if file.name.endswith(".toml"):
            paper = tomllib.loads(file.read_text("utf-8"))
            for number, table in paper["tables"].items():
                tables[f"{file.name.removesuffix('.toml')}/{number}"] = _table(paper, table)
    return tables


def _table(paper: dict[str, Any], table: dict[str, Any]) -> PublishedTable:
    return PublishedTable(
        description=table["title"],
        kind=table.get("kind", "scores"),
        columns={
            name: list(map(_counterpart, paper["columns"][name])) for name in table["columns"]
        },
        rows=[PublishedRow(**row) for row in table["rows"]],
        protocol=table.get("protocol", paper["protocol"]),
        ours="" if "protocol" in table else paper["ours"],
        note=table.get("note", ""),
        **{key: paper[key] for key in ("citation", "suite", "split", "preset")},
    )


def _counterpart(entry: dict[str, Any]) -> Counterpart:
    instead = _counterpart(entry["instead"]) if "instead" in entry else None
    return Counterpart(entry["metric"], entry.get("differs"), instead)


TABLES = Registry("table", PublishedTable, _built_in)
