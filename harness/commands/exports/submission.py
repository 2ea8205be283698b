"""What every shared task asks of the system that is submitted."""

from harness.errors import InputError
from harness.store.results import Result
from harness.store.selection import StoredResults


def submitted(stored: StoredResults, model: str, seed: int | None) -> Result:
    result = stored.one(model, seed)
    if "predictions" not in result.stages:
        raise InputError(f"{model} only ranks passages; name a reader or a generator")
    if result.info.oracle:
        raise InputError(f"{model} was given gold evidence, so its answers are no submission")
    return result
