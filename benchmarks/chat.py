"""`hf:` beside batched `transformers` and llama.cpp's server, on the same prompts.

Our time includes making the prompts, and the peers' does not. On a CPU, it is CPU time.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar, cast

import torch

import harness
from baselines.chat.local import LocalChatModel
from benchmarks.peers.chat_models import BatchedTransformers, llama_server
from benchmarks.timing import Inputs, check
from harness.client.local_runner import Stopping
from harness.engine import backbone_files
from harness.records import Example
from harness.systems.selection import choose

Result = TypeVar("Result")

# A higher limit would favour us: a peer's whole batch waits for its longest response.
_OUTPUT_TOKENS = 64
# In 16 bits, rounding changes a word now and then, and with it the rest of the response.
_LEAST_EQUAL = {True: 0.98, False: 0.3}
_NLL_TOLERANCE = {True: 1e-4, False: 0.02}


class Row(NamedTuple):
    """`targets` are for generating and for `ppl`."""

    suite: str
    split: str
    examples: int
    targets: tuple[float, float]


CMU_DOG = Row("cmu_dog", "valid", 130, (2, 4))
MTRAG = Row("mtrag_un", "test", 6, (1, 1))


class Sides:
    def __init__(self, backbone: str, device: str, examples: Sequence[Example]) -> None:
        (choice,) = choose([f"hf:{backbone}"], {"output_tokens": _OUTPUT_TOKENS})
        (variant,) = choice.variants(None, [1], device)
        self.ours = cast(LocalChatModel, variant.build())
        precision, system = self.ours.settings.precision, variant.system
        self.peer = BatchedTransformers(backbone_files.fetch(backbone), precision, device)
        self._exact = precision == "float32"
        order = system.working_order(variant.settings, [each.context for each in examples]) or []
        self.examples = [examples[place] for place in order]
        starts = range(0, len(order), system.chunk)
        self._chunks = [self.examples[start : start + system.chunk] for start in starts]
        self.prompts = [self.ours.request(e.context, _OUTPUT_TOKENS).ids for e in self.examples]

    def generating(self) -> tuple[float, float, list[str]]:
        """Our seconds, the peer's, and the responses."""
        stopping = Stopping(self.ours.format.stops, _OUTPUT_TOKENS)
        contexts = [[each.context for each in chunk] for chunk in self._chunks]
        own, found = self._timed(lambda: [e for some in contexts for e in self.ours.generate(some)])
        theirs, written = self._timed(lambda: self.peer.generate(self.prompts, stopping))
        texts = [each.text for each in found]
        same = self.share_equal(texts, written)
        print(f"  generating: {own:.1f} s, transformers {theirs:.1f} s; {same:.0%} are equal")
        if same < _LEAST_EQUAL[self._exact]:
            raise SystemExit("hf: and transformers disagree on the responses")
        return own, theirs, texts

    def scoring(self) -> tuple[float, float]:
        """Our seconds and the peer's."""

        def nll(chunk: Sequence[Example]) -> list[float]:
            contexts, references = [e.context for e in chunk], [e.references[0] for e in chunk]
            return [each.nll for each in self.ours.likelihood(contexts, references)]

        pairs = [self.ours.continuation(e.context, e.references[0]) for e in self.examples]
        own, found = self._timed(lambda: [each for chunk in self._chunks for each in nll(chunk)])
        theirs, expected = self._timed(lambda: self.peer.nll(pairs))
        gap = max(abs(a / b - 1) for a, b in zip(found, expected, strict=True))
        print(f"  ppl: {own:.1f} s, transformers {theirs:.1f} s; they differ by up to {gap:.0e}")
        if gap > _NLL_TOLERANCE[self._exact]:
            raise SystemExit("hf: and transformers disagree on the likelihoods")
        return own, theirs

    def share_equal(self, texts: Sequence[str], written: Sequence[list[int]]) -> float:
        answers = map(self.ours.format.answer, self.prompts, written)
        return sum(a == b for a, (b, _) in zip(texts, answers, strict=True)) / len(texts)

    def _timed(self, work: Callable[[], Result]) -> tuple[float, Result]:
        clock = time.perf_counter if self.peer.model.device.type == "cuda" else time.process_time
        began, found = clock(), work()
        return clock() - began, found


def compare(row: Row, inputs: Inputs) -> Iterator[bool]:
    split = harness.load_suite(*inputs.suite(row.suite)).split(row.split).limited(row.examples)
    sides = Sides(inputs.chat, inputs.device, split.examples)
    print(
        f"  {row.suite}: {len(sides.prompts)} prompts of {len(split.conversations)} conversations, "
        f"{sum(map(len, sides.prompts)):,} tokens, {torch.get_num_threads()} threads",
        flush=True,
    )
    own, theirs, texts = sides.generating()
    yield check(
        f"hf: on {row.suite}: generating, times the peer", theirs / own, over=row.targets[0]
    )
    if inputs.llama_server and inputs.gguf and inputs.device == "cpu":
        longest = max(map(len, sides.prompts)) + _OUTPUT_TOKENS
        with llama_server(inputs.llama_server, inputs.gguf, longest) as server:
            began, written = server.cpu_seconds(), server.generate(sides.prompts, _OUTPUT_TOKENS)
            theirs = server.cpu_seconds() - began
        same = sides.share_equal(texts, written)
        print(f"  llama.cpp: {theirs:.1f} s, {theirs / own:.2f} times ours; {same:.0%} are equal")
    own, theirs = sides.scoring()
    yield check(f"hf: on {row.suite}: ppl, times the peer", theirs / own, over=row.targets[1])
