"""The encoder's input for one passage, in the forms of the G4 paper's section 2.4."""

import random
from collections.abc import Sequence
from typing import NamedTuple

from baselines.retrieval.queries import history, last_turn
from harness.engine.subwords import Input, Subwords
from harness.records import Context, Hit, Passage

TokenRange = tuple[int, int]


class Marked(NamedTuple):
    """A passage with the tokens of its grounding, if it has one."""

    passage: Passage
    span: TokenRange | None = None


class PassageInputs:
    """The paper's special tokens are words here, which a backbone knows without any training."""

    def __init__(self, subwords: Subwords, input_tokens: int, query_tokens: int) -> None:
        self._subwords, self._query_tokens = subwords, query_tokens
        self._room = input_tokens - subwords.single_overhead
        marks = "question:", " context:", " answer:", " [[ answer:", " ]]"
        self.question, self.context, self.answer, self.opening, self.closing = map(
            subwords.ids, marks
        )

    def query(self, context: Context) -> list[int]:
        text = f" {last_turn(context)} {history(context, ' ')}".rstrip()
        return [*self.question, *self._subwords.ids(text, self._query_tokens)][: self._query_tokens]

    def marked(
        self, hit: Hit, noise: str | None = None, rng: random.Random | None = None
    ) -> Marked:
        """The reader's best span or, with `noise`, another in its place."""
        if not hit.spans:
            return Marked(hit.passage)
        tokens = self._subwords.tokens(hit.passage.text)
        span = rng.choice(hit.spans) if rng and noise == "nbest" else hit.spans[0]
        start, end = tokens.within(span)
        if rng and noise == "random":
            body, _ = tokens.within((hit.passage.body, hit.passage.body))
            others = [s for s in range(body, len(tokens.ids) - (end - start) + 1) if s != start]
            moved = rng.choice(others or [start])
            start, end = moved, moved + end - start
        return Marked(hit.passage, (start, end))

    def build(self, query: Sequence[int], marked: Marked, form: str | None) -> tuple[Input, bool]:
        """The input, and whether any of the passage was cut."""
        ids, span = self._subwords.tokens(marked.passage.text).ids, marked.span
        head = [*query, *self.context]
        if form == "concat":
            head = [*query, *self.answer, *(ids[slice(*span)] if span else ()), *self.context]
        if form == "tag" and span:
            room = max(self._room - len(head) - len(self.opening) - len(self.closing), 0)
            return self._subwords.single(head + self._tagged(ids, span, room)), len(ids) > room
        whole = head + ids
        return self._subwords.single(whole[: self._room]), len(whole) > self._room

    def _tagged(self, ids: list[int], span: TokenRange, room: int) -> list[int]:
        """A window of `room` tokens, as nearly centred on the span as the passage allows."""
        start, end = span[0], min(span[1], span[0] + room)
        first = max(min(start - (room - (end - start)) // 2, len(ids) - room), 0)
        marked = [*self.opening, *ids[start:end], *self.closing]
        return [*ids[first:start], *marked, *ids[end : first + room]]
