"""What an endpoint's error means. Servers put that in its code, its type or only its message."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal, Self

Cause = Literal["quota", "filtered", "too long", "field", "key", "model", "passing", "other"]

_PASSING_STATUSES = (408, 409, 429)
_INVALID_REQUEST = (200, 400, 422)


def _pattern(*options: str) -> re.Pattern[str]:
    return re.compile("|".join(options), re.IGNORECASE)


_QUOTA = _pattern(
    r"insufficient[_ ](quota|balance|credits|funds)",
    r"billing_(hard_limit|not_active)",
    r"credit balance is too low",
    r"budget_exceeded",
)
_FILTERED = _pattern(
    r"content[_ ](filter|policy|management policy)",
    r"ContentPolicy|ResponsibleAIPolicy|data_inspection_failed|prohibited_content",
    r"(was|been) flagged|moderation_blocked|guardrail_intervened",
)
_TOO_LONG = _pattern(
    r"context[ _]?(length|size|window)",
    r"maximum (context|model|prompt) len",
    r"(prompt|input)([_ ]is)?[_ ]too[_ ]long",
    r"string_above_max_length|request_too_large|tokens_limit_reached",
    r"input token count|`inputs` tokens|reduce the length",
)
_MODEL = _pattern(
    r"model_not_(found|available|allowed)|DeploymentNotFound|model_access|model_permission",
    r"(access to|use) (the |this )?model",
    r"model\b.{0,100}(not found|does not exist)",
)
UNSUPPORTED = _pattern(
    r"unsupported|not support|only the default|unknown|unrecogni[sz]ed|unexpected|extra_forbidden",
    r"not (allowed|permitted)|deprecated",
)


@dataclass(frozen=True)
class Refusal:
    """`said` is the error's code and message. A `status` of 200 is an error in a reply's body."""

    status: int
    said: str
    param: str | None = None

    @classmethod
    def of(cls, status: int, error: Any) -> Self:
        if isinstance(error, list) and len(error) == 1 and isinstance(error[0], dict):
            error = error[0].get("error", error[0])
        if not isinstance(error, dict):
            return cls(status, str(error or ""))
        if status == 200 and re.fullmatch(r"\d{1,9}", str(error.get("code"))):
            status = int(error["code"])
        inner = error.get("innererror")
        codes = [
            error.get("code"),
            error.get("type"),
            isinstance(inner, dict) and inner.get("code"),
        ]
        named = ", ".join(dict.fromkeys(each for each in codes if each and isinstance(each, str)))
        message = error.get("message") or error.get("detail") or ("" if named else error)
        return cls(status, ": ".join(filter(None, [named, str(message)])), error.get("param"))

    def cause(self, fields: Collection[str]) -> Cause:
        """`fields` are those of the request that could be left out."""
        status, said = self.status, self.said
        if status == 402 or _QUOTA.search(said):
            return "quota"
        if status in _PASSING_STATUSES:
            return "passing"
        if status in (*_INVALID_REQUEST, 403, 451) and _FILTERED.search(said):
            return "filtered"
        if status == 413 or _TOO_LONG.search(said):
            return "too long"
        if self.field(fields) and (status in _INVALID_REQUEST or UNSUPPORTED.search(said)):
            return "field"
        if status < 500 and _MODEL.search(said):
            return "model"
        if status == 401 or "invalid_api_key" in said:
            return "key"
        return "passing" if status >= 500 or status == 200 else "other"

    def field(self, fields: Collection[str]) -> str | None:
        """The one of these fields that it is about."""
        if isinstance(self.param, str) and self.param in fields:
            return self.param
        return next((each for each in fields if re.search(rf"\b{each}\b", self.said, re.I)), None)
