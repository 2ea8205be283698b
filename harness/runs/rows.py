"""Writing one row an example, so that an interrupted stage redoes only the rows that it lacks."""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, chain, groupby, pairwise, takewhile
from typing import Any

from harness.errors import HarnessError
from harness.files import json_lines, write_bytes
from harness.journal import Journal
from harness.process_group import current_processes
from harness.progress import progress
from harness.runs.stage import Job


def write_rows(
    job: Job,
    name: str,
    ids: Sequence[str],
    chunk: int,
    compute: Callable[[Sequence[int]], list[Any]],
    doing: str,
    rounds: Sequence[int] | None,
    order: Sequence[int] | None,
) -> int:
    """Fill `name`.jsonl with what `compute` gives for each chunk's places. Returns the rows added.

    With a round for each id, a chunk stays within one round, and the lower rounds go first.
    `order` has the places as they are to be computed. The file keeps the order of the ids.
    """
    journal, processes = Journal(job.scratch / f"{name}.jsonl"), current_processes()
    chunks = chunks_by_round(rounds or [0] * len(ids), chunk, order)
    order = list(chain.from_iterable(chunks))
    done = {row["id"] for row in _rows_of(journal)} if processes.is_main else set()
    already, *_ = processes.gather(len([*takewhile(lambda place: ids[place] in done, order)]))
    # Chunks end where they would in an unbroken run of one process, so the batches are the same.
    ends = [already, *(end for end in accumulate(map(len, chunks)) if end > already)]
    spans = [slice(*each) for each in pairwise(ends)]

    def lines(span: slice) -> bytes:
        wanted, rows = [ids[place] for place in order[span]], compute(order[span])
        if len(rows) != len(wanted):
            raise HarnessError(f"the model gave {len(rows)} results for {len(wanted)} contexts")
        return json_lines({"id": id_} | row for id_, row in zip(wanted, rows, strict=True))

    with progress(f"{job.label} {doing}", len(ids), "examples", already) as bar:
        for start in range(0, len(spans), processes.size):
            turn = spans[start : start + processes.size]
            gathered = processes.gather(b"".join(map(lines, processes.share(turn))))
            if processes.is_main:
                journal.append_lines(b"".join(gathered))
            bar.update(turn[-1].stop - turn[0].start)
    if processes.is_main:
        found = {row["id"]: json_lines([row]) for row in _rows_of(journal)}
        write_bytes(job.output / journal.path.name, b"".join(found[each] for each in ids))
    processes.wait()
    return len(ids) - already


def chunks_by_round(
    rounds: Sequence[int], chunk: int, order: Sequence[int] | None = None
) -> list[list[int]]:
    """Places, at most `chunk` together, the lowest round first."""
    order = sorted(order or range(len(rounds)), key=rounds.__getitem__)
    groups = [list(places) for _, places in groupby(order, rounds.__getitem__)]
    return [each[start : start + chunk] for each in groups for start in range(0, len(each), chunk)]


def _rows_of(journal: Journal) -> Iterator[dict[str, Any]]:
    return (row for row in journal if isinstance(row, dict) and "id" in row)
