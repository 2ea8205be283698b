"""A backbone's tokeniser. Each text is tokenised once, and inputs are put together from ids."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from tokenizers import Tokenizer

from harness.files import hash_value
from harness.records import Span

# No token is near this long, so text past it cannot be among the first tokens.
_MOST_CHARACTERS_A_TOKEN = 32
_TEXTS_KEPT = 1 << 15
_RARE_TEXT = "\N{LINEAR B SYLLABLE B008 A}"


class Input(NamedTuple):
    """Token ids, special ones included. Those from `second` on are the second text's."""

    ids: list[int]
    second: int


class Tokens(NamedTuple):
    """A text's ids, and the characters where each starts and ends."""

    ids: list[int]
    starts: list[int]
    ends: list[int]

    def within(self, span: Span) -> tuple[int, int]:
        """From and up to which token the characters of `span` lie."""
        first = bisect_right(self.ends, span[0])
        return first, max(first, bisect_left(self.starts, span[1]))


class Subwords:
    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        self._core = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
        self._core.no_truncation()
        self._core.no_padding()
        # So that `</s>` or `[SEP]` in a user's text stays text.
        self._core.encode_special_tokens = True
        self._single = self._frame(self._core.encode("a"))
        self._pair = self._frame(self._core.encode("a", "b"))
        self.tokens = lru_cache(_TEXTS_KEPT)(self._tokens)

    @property
    def single_overhead(self) -> int:
        return sum(map(len, self._single))

    @property
    def pair_overhead(self) -> int:
        return sum(map(len, self._pair))

    def ids(self, text: str, limit: int | None = None) -> list[int]:
        cut = text if limit is None else text[: limit * _MOST_CHARACTERS_A_TOKEN]
        return self._core.encode(cut, add_special_tokens=False).ids[:limit]

    def single(self, ids: Sequence[int]) -> Input:
        whole = [*self._single[0], *ids, *self._single[1]]
        return Input(whole, len(whole))

    def pair(self, first: Sequence[int], second: Sequence[int]) -> Input:
        head = [*self._pair[0], *first, *self._pair[1]]
        return Input([*head, *second, *self._pair[2]], len(head))

    def text(self, ids: Sequence[int]) -> str:
        return self._core.decode(ids, skip_special_tokens=True).strip()

    @cached_property
    def signature(self) -> str:
        """Perplexities compare only where this is equal."""
        return f"subwords-{hash_value(self._core.get_vocab())[:8]}"

    def unknown(self, ids: list[int]) -> int | None:
        """How many are the unknown token, or None if the tokeniser can spell any text."""
        token = self.tokenizer.unk_token_id
        return ids.count(token) if token in self.tokens(_RARE_TEXT).ids else None

    def _tokens(self, text: str) -> Tokens:
        found = self._core.encode(text, add_special_tokens=False)
        offsets = found.offsets
        return Tokens(found.ids, [start for start, _ in offsets], [end for _, end in offsets])

    @staticmethod
    def _frame(probe: Any) -> list[list[int]]:
        """The special tokens before, between and after the texts."""
        frame: list[list[int]] = [[]]
        for id_, special, place in zip(
            probe.ids, probe.special_tokens_mask, probe.sequence_ids, strict=True
        ):
            if special:
                frame[-1].append(id_)
            elif len(frame) == place + 1:
                frame.append([])
        return frame
