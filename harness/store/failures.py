"""Runs that failed, kept in the store so that an older score is never taken for the present one."""

import traceback
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from pydantic import TypeAdapter

from harness.credentials import scrubbed
from harness.errors import HarnessError, InputError, describe
from harness.files import hash_value, write_bytes, write_json
from harness.store.results import Evaluation, Result, SystemInfo, load_results
from harness.store.store import Store

_FOLDER = "failures"


@dataclass(frozen=True)
class FailedRun:
    """`row` is that of its `SystemInfo`, and `fingerprint` that of the examples."""

    label: str
    row: str
    recipe: str
    seed: int | None
    fingerprint: str
    why: str
    time: str

    def competes_with(self, result: Result) -> bool:
        """Whether one of the two replaces the other, as another seed of the same code does not."""
        info = result.info
        return info.row == self.row and (info.seed == self.seed or info.recipe != self.recipe)


def record_failure(
    store: Store,
    evaluation: Evaluation,
    info: SystemInfo,
    why: str,
    only_beside: Sequence[Result] | None = None,
) -> None:
    """With `only_beside`, just if it makes one of those results out of date."""
    now, examples = datetime.now(UTC).isoformat(timespec="microseconds"), evaluation.fingerprint
    failure = FailedRun(info.label, info.row, info.recipe, info.seed, examples, why, now)
    if only_beside is not None and not any(map(failure.competes_with, only_beside)):
        return
    name = hash_value([failure.fingerprint, failure.row, failure.seed])[:24]
    with suppress(OSError):  # the failure itself may be a full disk
        write_json(store.root / _FOLDER / f"{name}.json", asdict(failure))


def record_load_failure(store: Store, system: str, why: str) -> None:
    """For every stored row of a system whose code does not load, and so has no recipe or seed."""
    for result in load_results(store):
        if result.info.system == system:
            unknown = replace(result.info, recipe="", seed=None)
            record_failure(store, result.evaluation, unknown, why)


def open_failures(store: Store, evaluation: Evaluation) -> list[FailedRun]:
    """Those on these examples that no later result, of that seed or of other code, has replaced."""
    failures = map(_load, sorted((store.root / _FOLDER).glob("*.json")))
    if not (found := [each for each in failures if each.fingerprint == evaluation.fingerprint]):
        return []
    results = [each for each in load_results(store) if each.evaluation == evaluation]
    return [f for f in found if not any(r.time > f.time and f.competes_with(r) for r in results)]


def _load(path: Path) -> FailedRun:
    try:
        return TypeAdapter(FailedRun).validate_json(path.read_bytes(), strict=True)
    except ValueError as error:
        raise InputError(f"{path} is damaged; delete it and repeat its command") from error


def explain_failure(error: Exception, log: Path) -> str:
    """One line. The traceback of an error that we did not foresee goes to `log`."""
    why = scrubbed(describe(error))
    if not isinstance(error, HarnessError):
        with suppress(OSError):  # the failure itself may be a full disk
            trace = scrubbed("".join(traceback.format_exception(error)))
            write_bytes(log, trace.encode(errors="replace"))
            return f"{why} (the traceback is in {log})"
    return why
