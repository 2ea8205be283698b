"""A table's file in parts, so that a page can put the rows in another order and format nothing."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any


@dataclass(frozen=True)
class Text:
    """`unsorted` text, such as the rule under the floors, holds only in the table's own order."""

    text: str
    unsorted: bool = False


@dataclass(frozen=True)
class Rows:
    """The rows at these places of the order, as one block writes them."""

    block: int
    start: int
    stop: int


@dataclass
class Document:
    """A block has a text for each row of a table. One that is split by columns has several."""

    blocks: list[Sequence[str]] = field(default_factory=list)
    parts: list[Text | Rows] = field(default_factory=list)

    def write(self, *lines: str) -> None:
        self.parts.append(Text("".join(f"{line}\n" for line in lines)))

    def add_block(self, texts: Sequence[str]) -> int:
        self.blocks.append(texts)
        return len(self.blocks) - 1

    def write_rows(self, texts: Sequence[str]) -> None:
        self.parts.append(Rows(self.add_block(texts), 0, len(texts)))

    def __str__(self) -> str:
        return "".join(
            part.text
            if isinstance(part, Text)
            else "".join(self.blocks[part.block][part.start : part.stop])
            for part in self.parts
        )

    def to_dict(self) -> dict[str, Any]:
        return {"blocks": self.blocks, "parts": list(map(asdict, self.parts))}
