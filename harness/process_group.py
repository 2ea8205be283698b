"""The processes that torchrun started, and what they exchange. One alone needs no PyTorch."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from torch import Tensor

Value = TypeVar("Value")


@dataclass(frozen=True)
class ProcessGroup:
    """Every process must call a method that exchanges, and in the same order."""

    rank: int = 0
    size: int = 1

    @classmethod
    def launched(cls) -> "ProcessGroup":
        if "TORCHELASTIC_RUN_ID" not in os.environ:
            return ALONE
        return cls(int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]))

    @property
    def is_main(self) -> bool:
        """Only the main process writes to the store."""
        return self.rank == 0

    def share(self, things: Sequence[Value]) -> Sequence[Value]:
        return things[self.rank :: self.size]

    def gather(self, value: Value) -> list[Value]:
        """Each process's value, by rank."""
        values: list[Any] = [value] * self.size
        if self.size > 1:
            from torch import distributed

            distributed.all_gather_object(values, value)
        return values

    def wait(self) -> None:
        self.gather(None)

    def add_up(self, tensor: "Tensor") -> "Tensor":
        """In place."""
        if self.size > 1:
            from torch import distributed

            distributed.all_reduce(tensor)
        return tensor

    def rows(
        self, work: Callable[[Sequence[Value]], "Tensor"], things: Sequence[Value]
    ) -> "Tensor":
        """`work(things)`, each process doing its share. Only its own rows pass a gradient."""
        if self.size == 1:
            return work(things)
        own = work(self.share(things) or things[:1])[: len(self.share(things))]
        whole = own.new_zeros(len(things), *own.shape[1:])
        whole[self.rank :: self.size] = own.detach()
        self.add_up(whole)[self.rank :: self.size] = own
        return whole


ALONE = ProcessGroup()
_working = ContextVar("processes", default=ALONE)


def current_processes() -> ProcessGroup:
    """The processes that run the present stage. The main one runs most kinds alone."""
    return _working.get()


@contextmanager
def shared_among(processes: ProcessGroup) -> Iterator[None]:
    token = _working.set(processes)
    try:
        yield
        processes.wait()
    finally:
        _working.reset(token)
