"""The error of a command that finished all that it could."""

import traceback
from contextlib import suppress
from pathlib import Path

from harness.credentials import scrubbed
from harness.errors import HarnessError, describe
from harness.files import write_bytes
from harness.report.scores import Comparison


class SystemsFailed(HarnessError):
    """Some systems or metrics failed. `comparison` holds the scores of the others."""

    def __init__(self, comparison: Comparison) -> None:
        super().__init__(
            "; ".join(f"{name} failed: {why}" for name, why in comparison.failures.items())
        )
        self.comparison = comparison


def explain_failure(error: Exception, log: Path) -> str:
    """One line. The traceback of an error that we did not foresee goes to `log`."""
    why = scrubbed(describe(error))
    if not isinstance(error, HarnessError):
        with suppress(OSError):  # the failure itself may be a full disk
            trace = scrubbed("".join(traceback.format_exception(error)))
            write_bytes(log, trace.encode(errors="replace"))
            return f"{why} (the traceback is in {log})"
    return why
