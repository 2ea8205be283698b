"""What judging will take, as a plan says it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class Forecast:
    """`read` and `written` are tokens. `sends` says which key goes where, if anything is sent."""

    prompts: int
    read: int
    written: int = 0
    cost: float | None = None
    sends: str | None = None

    @classmethod
    def total(cls, parts: Sequence[Self]) -> Self:
        """It has a cost only if every part has."""
        costs = [each.cost for each in parts if each.cost is not None]
        return cls(
            sum(each.prompts for each in parts),
            sum(each.read for each in parts),
            sum(each.written for each in parts),
            sum(costs) if len(costs) == len(parts) else None,
        )

    @property
    def bill(self) -> str:
        money = "" if self.cost is None else f", about ${self.cost:,.2f}"
        tokens = f"{self.read:,} tokens read and {self.written:,} written"
        return f"{self.prompts:,} requests, with about {tokens}{money}"

    def __str__(self) -> str:
        if self.sends:
            return f"{self.bill}; sends {self.sends}"
        return f"{self.prompts:,} judgments on this machine, of about {self.read:,} tokens"
