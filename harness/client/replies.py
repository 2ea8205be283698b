"""Reading a chat completion."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from harness.client.reasoning import split_reasoning

_THINKING_PARTS = ("thinking", "reasoning", "redacted_thinking", "reasoning_content")
_MOST_TOKENS = 10**10
_FILTERED = ("content_filter", "content_filtered", "safety", "guardrail_intervened")


@dataclass(frozen=True)
class Reply:
    """`removed` is whether reasoning was taken out of the text, and `reasoned` whether the model
    reasoned at all, since servers may keep that apart.
    """

    text: str
    refusal: str
    reason: str
    removed: bool
    reasoned: bool

    @classmethod
    def of(cls, completion: Any) -> Self:
        """Raises AttributeError, LookupError or TypeError for anything else than a completion."""
        choice = completion["choices"][0]
        message = choice.get("message") or {}
        content = message.get("content") or ""
        refusal = message.get("refusal") or ""
        in_parts = False
        if isinstance(content, list):
            parts = [{"text": each} if isinstance(each, str) else each for each in content]
            said = [
                p for p in parts if p.get("type") not in _THINKING_PARTS and not p.get("thought")
            ]
            content, in_parts = "".join(p.get("text") or "" for p in said), len(said) < len(parts)
            refusal += "".join(part.get("refusal") or "" for part in said)
        text, in_text = split_reasoning(encodable(content))
        details = (completion.get("usage") or {}).get("completion_tokens_details") or {}
        apart = message.get("reasoning_content") or message.get("reasoning")
        return cls(
            text,
            encodable(refusal).strip(),
            str(choice.get("finish_reason")).lower(),
            removed=in_parts or in_text,
            reasoned=bool(in_parts or in_text or apart or details.get("reasoning_tokens")),
        )

    @property
    def is_cut(self) -> bool:
        return self.reason in ("length", "max_tokens")

    @property
    def is_filtered(self) -> bool:
        return self.reason in _FILTERED

    @property
    def is_refused(self) -> bool:
        return self.reason == "refusal" or bool(self.refusal and not self.text)

    @property
    def flags(self) -> tuple[str, ...]:
        happened = {
            "hit-limit": self.is_cut,
            "filtered": self.is_filtered,
            "refused": self.is_refused,
            "reasoning": self.removed,
        }
        return tuple(flag for flag in happened if happened[flag])


def token_counts(read: Any, written: Any) -> tuple[int, int] | None:
    """None for what cannot be counts, which would otherwise go into a total and a price."""
    with suppress(TypeError, ValueError, OverflowError):
        counts = int(read), int(written)
        if all(0 <= each <= _MOST_TOKENS for each in counts):
            return counts
    return None


def encodable(text: str) -> str:
    return text.encode(errors="replace").decode()
