"""The command that adds seeds to a system that has only one."""

import shlex
from collections.abc import Sequence

from harness.report.provenance import provenance
from harness.report.rows import Rows
from harness.runs.results import Result
from harness.runs.store import Store


def seed_commands(store: Store, rows: Rows) -> dict[str, str]:
    return {
        name: _command(store, seeds)
        for name, seeds in rows.items()
        if len(seeds) == 1 and seeds[0].entrant.seed is not None
    }


def _command(store: Store, seeds: Sequence[Result]) -> str:
    """It keeps the system's label and store, so that the new seeds join its row."""
    entrant, words = seeds[0].entrant, shlex.split(provenance(store, seeds).command)
    place, (head, comma, settings) = words.index("--model") + 1, entrant.label.partition(",")
    if comma or head in (words[place], words[place].rpartition(":")[2]):
        words[place] += comma + settings
    else:
        words[place] = f"{head}={words[place]}"
    for seed in [each for each in (1, 2, 3) if each != entrant.seed][:2]:
        words += ["--seed", str(seed)]
    if (folder := store.root.resolve().name) != "runs":
        words += ["--out", folder]
    return shlex.join(words)
