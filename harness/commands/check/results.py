"""What a check found. These records are also its JSON."""

from dataclasses import asdict, dataclass, field
from typing import Any


@dataclass(frozen=True)
class Trial:
    """`error` is a relative difference or, for decoding, the share of outputs that differ."""

    name: str
    error: float
    tolerance: float

    @property
    def passed(self) -> bool:
        return self.error <= self.tolerance  # and so false for NaN


@dataclass
class FamilyCheck:
    """`size` is small or paper. A rate is None where the family does no such work."""

    family: str
    size: str
    trials: list[Trial] = field(default_factory=list)
    kernels: list[str] = field(default_factory=list)
    examples_per_second: float | None = None
    responses_per_second: float | None = None
    micro_batch: int | None = None
    peak_gibibytes: float | None = None
    failure: str | None = None
    traceback: str | None = None

    @property
    def faults(self) -> list[str]:
        found = [
            f"{each.name} differs by {each.error:.2g}, where {each.tolerance:g} is allowed"
            for each in self.trials
            if not each.passed
        ]
        if "cuDNN attention" in self.kernels:
            found.append("attention went to cuDNN, which is slow on shapes that keep changing")
        return [*found, self.failure] if self.failure else found


@dataclass(frozen=True)
class Check:
    device: str
    precision: str
    versions: dict[str, str]
    families: list[FamilyCheck]

    @property
    def passed(self) -> bool:
        return not any(each.faults for each in self.families)

    def to_dict(self) -> dict[str, Any]:
        rows = [asdict(e) | {"passed": not e.faults, "faults": e.faults} for e in self.families]
        return asdict(self) | {"passed": self.passed, "families": rows}
