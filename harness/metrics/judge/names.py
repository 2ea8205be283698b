"""What a judge's metrics are called. No name has a setting, which might be a private address."""

import re
from typing import Literal, NamedTuple, cast

Kind = Literal["scale", "wins", "flips"]

# As the rival in pairs, the examples' own references.
REFERENCE = "reference"
_NAME = re.compile(r"judge-(?:(wins|flips)-)?([^\W\d_][\w -]*)(?:@([\w.-]+))?")


class JudgeName(NamedTuple):
    """`label` tells two judges of one criterion apart."""

    kind: Kind
    criterion: str
    label: str | None = None

    def __str__(self) -> str:
        kind = "" if self.kind == "scale" else f"{self.kind}-"
        return f"judge-{kind}{self.criterion}" + (f"@{self.label}" if self.label else "")

    @property
    def spec(self) -> str:
        """How to ask for it, with capitals for what only its signature identifies."""
        against = "" if self.kind == "scale" else ",against=SYSTEM"
        label = f",label={self.label}" if self.label else ""
        return f"judge,model=MODEL,rubric=RUBRIC,criterion={self.criterion}{against}{label}"


def parse(name: str) -> JudgeName | None:
    found = _NAME.fullmatch(name)
    return JudgeName(cast(Kind, found[1] or "scale"), found[2], found[3]) if found else None


def is_judge(spec: str) -> bool:
    """Whether this is `judge,model=...`, which stands for the metrics of all its criteria."""
    return spec.partition(",")[0].strip().lower() == "judge"
