"""Writing one row an example, so that an interrupted stage redoes only the rows that it lacks."""

import shutil
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import orjson

from harness.errors import HarnessError
from harness.files import json_lines, replacing
from harness.progress import progress
from harness.runs.stage import Job
from harness.team import working_team


def write_rows(
    job: Job,
    name: str,
    ids: Sequence[str],
    chunk: int,
    compute: Callable[[slice], list[Any]],
    doing: str | None = None,
) -> int:
    """Fill `name`.jsonl with what `compute` gives for each chunk. Returns the rows added."""
    journal, team = job.scratch / f"{name}.jsonl", working_team()
    already = team.gather(_keep_sound_rows(journal, ids) if team.leads else 0)[0]
    # Chunks end where they would in an unbroken run of one process, so the batches are the same.
    ends = [already, *range(already - already % chunk + chunk, len(ids), chunk), len(ids)]
    spans = [slice(*each) for each in pairwise(ends) if already < len(ids)]

    def lines(span: slice) -> bytes:
        wanted, rows = ids[span], compute(span)
        if len(rows) != len(wanted):
            raise HarnessError(f"the model gave {len(rows)} results for {len(wanted)} contexts")
        return json_lines({"id": id_} | row for id_, row in zip(wanted, rows, strict=True))

    with progress(f"{job.label} {doing or name}", len(ids), "examples", already) as bar:
        for start in range(0, len(spans), team.size):
            turn = spans[start : start + team.size]
            gathered = team.gather(b"".join(map(lines, team.share(turn))))
            if team.leads:
                with journal.open("ab") as file:
                    file.writelines(gathered)
            bar.update(turn[-1].stop - turn[0].start)
    if team.leads:
        # A copy, so that a kill before the stage is committed still finds the journal.
        with replacing(job.output / journal.name) as copy:
            shutil.copyfile(journal, copy)
    team.wait()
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
