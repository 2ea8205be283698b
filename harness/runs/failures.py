"""The error of a command that finished all that it could."""

from harness.errors import HarnessError
from harness.report.scores import Comparison


class SystemsFailed(HarnessError):
    """Some systems or metrics failed. `comparison` holds the scores of the others."""

    def __init__(self, comparison: Comparison) -> None:
        super().__init__(
            "; ".join(f"{name} failed: {why}" for name, why in comparison.failures.items())
        )
        self.comparison = comparison
