"""What a local client asks of the code that runs its model."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

from torch import Tensor


class Continuation(NamedTuple):
    """Tokens to score, `target`, behind their prompt."""

    ids: list[int]
    target: list[int]

    @property
    def inputs(self) -> list[int]:
        """What a causal model reads to score the target."""
        return self.ids + self.target[:-1]


class Stopping(NamedTuple):
    """A response ends with any of the `tokens`, which cannot be its first, or at the `limit`."""

    tokens: list[int]
    limit: int


class Runner(Protocol):
    def write(
        self, prompts: Sequence[list[int]], stopping: Stopping, rows: int
    ) -> Iterator[tuple[int, list[int]]]:
        """Each prompt's place and greedy response, in any order, at most `rows` at a time."""

    def batches(self, pairs: Sequence[Continuation], rows: int, tokens: int) -> Iterator[list[int]]:
        """The places of pairs that go well together, within so many rows and tokens."""

    def token_nll(self, pairs: Sequence[Continuation]) -> Tensor:
        """[target tokens], the pairs end to end. It may reuse work from earlier calls."""

    def training_nll(self, pairs: Sequence[Continuation]) -> Tensor:
        """The same in one pass, which reuses nothing and has a gradient."""

    def forget(self) -> None:
        """Free what later calls could have reused."""
