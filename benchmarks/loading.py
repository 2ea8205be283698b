"""Loading a folder of 10,000 documents and 10,000 dialogues, against one of 1,000 of each.

The time is the CPU's, in this process, with the imports done: start-up would flatter the ratio.
Words are drawn by Zipf's law, so that common ones are in most documents, as in real text.
"""

import gc
import random
import time
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from statistics import fmean
from typing import Any

import harness
from benchmarks.timing import Inputs, check
from harness.files import json_lines
from harness.text import squad_words

_SIZES, _MOST_RATIO, _ROUNDS = (1_000, 10_000), 12, 3
_WORDS = [f"w{rank}" for rank in range(30_000)]
_CUMULATIVE = list(accumulate(1 / rank for rank in range(1, len(_WORDS) + 1)))


def tenfold(inputs: Inputs) -> Iterator[bool]:
    for grounded, what in ((True, "with groundings"), (False, "without groundings")):
        folders = [write_suite(inputs.new_folder(), size, grounded) for size in _SIZES]
        _seconds(folders[0])  # the imports
        # The small one is loaded ten times a round, so that both meet as much noise.
        rounds = [
            (fmean(_seconds(folders[0]) for _ in range(10)), _seconds(folders[1]))
            for _ in range(_ROUNDS)
        ]
        small, large = map(min, zip(*rounds, strict=True))
        print(f"  {what}: {small:.2f} s and {large:.2f} s")
        yield check(f"loading {what}: ten times the data", large / small, under=_MOST_RATIO)


def _seconds(folder: Path) -> float:
    squad_words.cache_clear()  # which would hold all of the small suite from the round before
    gc.collect()
    began = time.process_time()
    harness.data_stats(harness.load_suite(folder))
    return time.process_time() - began


def write_suite(folder: Path, size: int, grounded: bool) -> Path:
    """Each document has two sections of three sentences. Each dialogue asks about one of these."""
    rng = random.Random(size)

    def words(count: int) -> str:
        return " ".join(rng.choices(_WORDS, cum_weights=_CUMULATIVE, k=count))

    (folder / "documents").mkdir()
    dialogues = []
    for number in range(size):
        said = [f"The {words(11)}." for _ in range(6)]
        sections = (f"## {words(2)}\n{' '.join(said[n : n + 3])}\n" for n in (0, 3))
        page = f"# {words(3)}\n\n" + "\n".join(sections)
        (folder / "documents" / f"{number}.md").write_text(page)
        source = rng.choice(said)
        asked = f"{words(4)} {' '.join(source.split()[1:5])}?"
        answer: dict[str, Any] = {"role": "assistant", "content": f"{words(3)} {source[12:]}"}
        if grounded:
            answer["grounding"] = source
        dialogues.append({"id": number, "messages": [{"role": "user", "content": asked}, answer]})
    (folder / "dialogues.jsonl").write_bytes(json_lines(dialogues))
    return folder
