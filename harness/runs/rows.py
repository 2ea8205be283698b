"""Writing one row an example, so that an interrupted stage redoes only the rows that it lacks."""

import shutil
from collections.abc import Callable, Sequence
from itertools import accumulate, chain, groupby, pairwise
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
    compute: Callable[[Sequence[int]], list[Any]],
    doing: str | None = None,
    rounds: Sequence[int] | None = None,
) -> int:
    """Fill `name`.jsonl with what `compute` gives for each chunk's places. Returns the rows added.

    With a round for each id, a chunk stays within one round, and the lower rounds go first.
    """
    journal, team = job.scratch / f"{name}.jsonl", working_team()
    chunks = chunks_by_round(rounds or [0] * len(ids), chunk)
    order = list(chain.from_iterable(chunks))
    done = _keep_sound_rows(journal, [ids[place] for place in order]) if team.leads else 0
    already = team.gather(done)[0]
    # Chunks end where they would in an unbroken run of one process, so the batches are the same.
    ends = [already, *(end for end in accumulate(map(len, chunks)) if end > already)]
    spans = [slice(*each) for each in pairwise(ends)]

    def lines(span: slice) -> bytes:
        wanted, rows = [ids[place] for place in order[span]], compute(order[span])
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
            if rounds:
                placed = sorted(zip(order, journal.read_bytes().splitlines(True), strict=True))
                copy.write_bytes(b"".join(line for _, line in placed))
            else:
                shutil.copyfile(journal, copy)
    team.wait()
    return len(ids) - already


def chunks_by_round(rounds: Sequence[int], chunk: int) -> list[list[int]]:
    """Places, at most `chunk` together, the lowest round first."""
    order = sorted(range(len(rounds)), key=rounds.__getitem__)
    groups = [list(places) for _, places in groupby(order, rounds.__getitem__)]
    return [each[start : start + chunk] for each in groups for start in range(0, len(each), chunk)]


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
