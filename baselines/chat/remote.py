"""What `openai:` and `http:` share: several requests at a time, and none paid for twice."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.client.contexts import ContextReader
from harness.client.retries import Stopped
from harness.errors import HarnessError
from harness.journal import Journal
from harness.records import Chunk, Context, Prediction


class RemoteModel(ABC):
    def __init__(self, concurrency: int, stopping: threading.Event, reader: ContextReader) -> None:
        self._concurrency, self._stopping, self._reader = concurrency, stopping, reader
        self._journal: Journal | None = None
        self._answered: dict[str, Prediction] = {}

    @abstractmethod
    def answers(self, session: Sequence[Context]) -> Iterator[Prediction]:
        """One for each context, each given as soon as it comes."""

    def sessions(self, contexts: Sequence[Context]) -> list[list[Context]]:
        """Groups of contexts that have to be asked one after another."""
        return [[each] for each in contexts]

    def keep_work_in(self, folder: Path) -> None:
        """Each answer is written down as it comes."""
        self._journal = Journal(folder / "answers.jsonl")
        stored = {name: _prediction(*rest) for name, *rest in self._journal}
        if self._reader.seeks and any(each.contexts is not None for each in stored.values()):
            self._reader.is_proven = True
        # Answers that may come of a wrong path are asked for again, to show the reply's shape.
        if self._reader.is_proven or not self._reader.is_stated:
            self._answered = stored

    def generate(self, contexts: Sequence[Context]) -> list[Prediction]:
        """One failure fails the call, once the requests under way have come back."""
        new = self._ask([each for each in contexts if each.id not in self._answered])
        self._reader.check()
        found = [new.get(each.id) or self._answered[each.id] for each in contexts]
        if self._reader.is_proven:
            return [replace(each, contexts=each.contexts or ()) for each in found]
        return found

    def _ask(self, contexts: Sequence[Context]) -> dict[str, Prediction]:
        self._stopping.clear()
        with ThreadPoolExecutor(self._concurrency) as pool:
            futures = [pool.submit(self._ask_in_turn, each) for each in self.sessions(contexts)]
            try:
                return {n: p for each in as_completed(futures) for n, p in each.result().items()}
            except BaseException:
                self._stopping.set()
                pool.shutdown(cancel_futures=True)
                raise

    def _ask_in_turn(self, session: Sequence[Context]) -> dict[str, Prediction]:
        answers = self.answers(session)
        found: dict[str, Prediction] = {}
        for context in session:
            try:
                found[context.id] = each = next(answers)
            except Stopped:
                break  # the failure that stopped it is the one to report
            except HarnessError as error:
                self._stopping.set()
                raise HarnessError(f"{context.id}: {error}") from None
            if self._journal:
                row = [context.id, each.text, each.flags, each.tokens, each.contexts, each.seconds]
                self._journal.append(row)
        return found


def _prediction(
    text: str, flags: list[str], tokens: Any, contexts: Any = None, seconds: float | None = None
) -> Prediction:
    chunks = None if contexts is None else [Chunk(**each) for each in contexts]
    return Prediction(
        text, tuple(flags), tokens=tokens and tuple(tokens), contexts=chunks, seconds=seconds
    )
