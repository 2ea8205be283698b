"""Writing one row an example, so that an interrupted stage redoes only the rows that it lacks."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import orjson

from harness.errors import HarnessError
from harness.files import json_lines, replacing
from harness.progress import progress
from harness.runs.stage import Job


def write_rows(
    job: Job,
    name: str,
    ids: Sequence[str],
    chunk: int,
    compute: Callable[[slice], list[Any]],
    doing: str | None = None,
) -> int:
    """Fill `name`.jsonl with what `compute` gives for each chunk. Returns the rows added."""
    journal = job.scratch / f"{name}.jsonl"
    already = done = _keep_sound_rows(journal, ids)
    with (
        journal.open("ab") as file,
        progress(f"{job.label} {doing or name}", len(ids), "examples", done) as bar,
    ):
        while done < len(ids):
            # Chunks end where they would in an unbroken run, and so the batches are the same.
            span = slice(done, (done // chunk + 1) * chunk)
            wanted, rows = ids[span], compute(span)
            if len(rows) != len(wanted):
                raise HarnessError(f"the model gave {len(rows)} results for {len(wanted)} contexts")
            file.write(json_lines({"id": id_} | row for id_, row in zip(wanted, rows, strict=True)))
            file.flush()
            done += len(rows)
            bar.update(len(rows))
    # A copy, so that a kill before the stage is committed still finds the journal.
    with replacing(job.output / journal.name) as copy:
        shutil.copyfile(journal, copy)
    return len(ids) - already


def _keep_sound_rows(journal: Path, ids: Sequence[str]) -> int:
    """Cut the journal off at its first line that is not a whole row of the next id."""
    journal.touch()
    rows = size = 0
    with journal.open("rb+") as file:
        for line, wanted in zip(file, ids, strict=False):
            try:
                if not line.endswith(b"\n") or orjson.loads(line)["id"] != wanted:
                    break
            except (ValueError, KeyError, TypeError):
                break
            rows, size = rows + 1, size + len(line)
        file.truncate(size)
    return rows
