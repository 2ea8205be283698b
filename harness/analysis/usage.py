"""How long a system's responses took, their tokens, and what they cost at a stated price."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

PERCENTILES = {"p50": 50, "p90": 90, "p95": 95, "p99": 99}

_Rows = Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class Latency:
    """Seconds until the whole reply, over the `responses` that were timed."""

    p50: float
    p90: float
    p95: float
    p99: float
    responses: int


@dataclass(frozen=True)
class Money:
    """In the currency of the prices. Where it cannot be told, `note` says why."""

    total: float | None
    per_thousand: float | None
    note: str | None = None


def latency_of(rows: _Rows) -> Latency | None:
    """By nearest rank, so that each percentile is a time that some response took."""
    if not (seconds := [row["seconds"] for row in rows if row.get("seconds") is not None]):
        return None
    found = np.percentile(seconds, list(PERCENTILES.values()), method="inverted_cdf")
    return Latency(**dict(zip(PERCENTILES, found.tolist(), strict=True)), responses=len(seconds))


def tokens_of(rows: _Rows) -> dict[str, int] | None:
    if not (counts := [row["tokens"] for row in rows if row.get("tokens")]):
        return None
    return {kind: sum(each[kind] for each in counts) for kind in ("prompt", "completion")}


def money_of(rows: _Rows, settings: Mapping[str, Any]) -> Money | None:
    """None without a price. A user's own class may have settings of these names, of any type."""
    read, written, response = (
        price if isinstance(price := settings.get(f"{kind}_price"), int | float) else None
        for kind in ("input", "output", "response")
    )
    if not rows or (response is None and (read is None or written is None)):
        return None
    total = len(rows) * (response or 0.0)
    if read is not None and written is not None:
        # A request that a filter refused is not billed.
        if missing := sum(not (row.get("tokens") or "filtered" in row["flags"]) for row in rows):
            return Money(None, None, f"{missing:,} of its responses have no count of tokens")
        if tokens := tokens_of(rows):
            total += (read * tokens["prompt"] + written * tokens["completion"]) / 1e6
    return Money(total, 1000 * total / len(rows))
