"""The settings of `--metric judge` that do not depend on its model."""

from typing import Annotated

from pydantic import Field

from harness.settings import Prices


class JudgeSettings(Prices):
    """`against` is a system's name or `reference`, for pairs."""

    model: Annotated[str, Field(pattern=r"^(openai|hf):.")]
    rubric: Annotated[str, Field(min_length=1)] = "faithfulness"
    criterion: str | None = None
    against: Annotated[str | None, Field(min_length=1)] = None
    label: Annotated[str | None, Field(pattern=r"^[\w.-]{1,40}$")] = None
    json_schema: bool = False

    def cost(self, read: float, written: float) -> float | None:
        if self.input_price is None or self.output_price is None:
            return None
        return (read * self.input_price + written * self.output_price) / 1e6
