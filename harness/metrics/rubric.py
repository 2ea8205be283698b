"""What annotators and judges are asked: criteria with their scales, read from TOML."""

import re
import tomllib
from functools import cache
from importlib.resources import files
from os import PathLike, fspath
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    ValidationError,
    field_validator,
    model_serializer,
)

from harness.errors import InputError, explain
from harness.files import hash_value
from harness.userfiles.text import read_toml

Level = Literal["nominal", "ordinal", "interval"]

SHIPPED = ("faithfulness", "correctness", "relevance", "triple-channel")
# What a sheet shows before its criteria.
SHOWN_COLUMNS = ("item", "document", "history", "response", "response_a", "response_b")


def _described(scale: Any) -> Any:
    """A plain list of values is a scale without descriptions."""
    is_plain = isinstance(scale, list) and all(isinstance(each, int) for each in scale)
    return dict.fromkeys(scale, "") if is_plain else scale


class Criterion(BaseModel):
    """`level` is how Krippendorff's alpha weighs a disagreement."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    question: str = ""
    scale: Annotated[
        dict[Annotated[int, Field(ge=-100, le=100)], str],
        BeforeValidator(_described),
        Field(min_length=2, max_length=21),
    ]
    level: Level = "ordinal"

    @field_validator("scale")
    @classmethod
    def _ascending(cls, scale: dict[int, str]) -> dict[int, str]:
        return dict(sorted(scale.items()))


class Rubric(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    instructions: str = ""
    criteria: Annotated[dict[str, Criterion], Field(min_length=1, max_length=20)]
    shows_reference: bool = False

    @model_serializer(mode="wrap")
    def _stored(self, usual: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """`shows_reference` only where it is set, so that older studies keep their checksums."""
        return {k: v for k, v in usual(self).items() if k != "shows_reference" or v}

    @field_validator("criteria")
    @classmethod
    def _column_names(cls, criteria: dict[str, Criterion]) -> dict[str, Criterion]:
        named = {name.strip().lower(): each for name, each in criteria.items()}
        for name in named:
            if not re.fullmatch(r"[^\W\d_][\w -]{0,39}", name) or name in SHOWN_COLUMNS:
                raise ValueError(
                    f"{name!r} cannot head a column; use up to 40 letters, digits and spaces, "
                    f"and none of {', '.join(SHOWN_COLUMNS)}"
                )
        if len(named) < len(criteria):
            raise ValueError("two criteria differ only in case")
        return named

    def is_the_papers(self, name: str) -> bool:
        return self.criteria[name] == default_rubric().criteria.get(name)

    def signature(self, name: str) -> str:
        criterion = self.criteria[name]
        own = (
            ""
            if self.is_the_papers(name)
            else f"|rubric:{hash_value(criterion.model_dump(mode='json'))[:8]}"
        )
        return f"{name}|human|scale:{min(criterion.scale)}-{max(criterion.scale)}{own}|v1"


@cache
def default_rubric() -> Rubric:
    return read_rubric("triple-channel")


def read_rubric(source: str | PathLike[str]) -> Rubric:
    """A file, or the name of one of the `SHIPPED`."""
    if fspath(source) in SHIPPED:
        shipped = files("harness.metrics").joinpath("data", "rubrics", f"{source}.toml")
        return Rubric(**tomllib.loads(shipped.read_text("utf-8")))
    path = Path(source).expanduser()
    if not (path.suffix or path.exists()):
        raise InputError(f"there is no rubric {source}; give a file, or {', '.join(SHIPPED)}")
    try:
        return Rubric(**read_toml(path))
    except ValidationError as error:
        raise InputError(f"{path}: {explain(error)}") from error
