"""Noticing outputs that repeat their references more often than an honest system's could."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import regex

from harness.runs.recorded import is_the_reference
from harness.split import Split
from harness.store.outputs import read_predictions
from harness.store.results import Result
from harness.store.store import Store

# The share of telling references that a system may reproduce. People's small talk cannot be
# guessed, agents' answers sometimes can, and other data may be made from a few templates.
_PLAUSIBLE = dict.fromkeys(["cmu_dog", "cmu_dog_paper"], 0.05)
_PLAUSIBLE |= dict.fromkeys(["multidoc2dial", "multidoc2dial_token"], 0.25)
_PLAUSIBLE_ELSEWHERE = 0.75
_FEWEST_COPIES, _FEWEST_WORDS = 20, 5
# A system may have learned these examples from the training split, which is no fault of its own.
_SEEN_IN_TRAINING = {("leak", "leaked"), ("exchange", "repeated")}
_WORD = regex.compile(r"(?V1)[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|[\w--\p{Han}]+")


def copied_references(store: Store, result: Result, split: Split) -> str | None:
    """Why the result's outputs cannot be ranked, if they cannot."""
    if "predictions" not in result.stages or result.info.floor or result.info.oracle:
        return None
    if is_the_reference(result.info):
        return "its responses are the references."
    rows = read_predictions(store.stage(result.stages["predictions"]).folder)
    holding = {
        place: found
        for place, (row, example) in enumerate(zip(rows, split.examples, strict=True))
        if (found := _references_in(row["prediction"], example.references))
    }
    if len(holding) < _FEWEST_COPIES:
        return None
    telling = _telling_references(split)
    copied = [place for place, found in holding.items() if found & {*telling.get(place, ())}]
    plausible = _PLAUSIBLE.get(result.evaluation.suite or "", _PLAUSIBLE_ELSEWHERE)
    if len(copied) < _FEWEST_COPIES or len(copied) <= plausible * len(telling):
        return None
    # Looked at last, since it is slow and few systems come this far.
    given = sum(_is_in_its_context(split, place, telling[place]) for place in copied)
    copies, total = len(copied) - given, len(telling) - given
    if copies < _FEWEST_COPIES or copies <= plausible * total:
        return None
    return (
        f"{copies:,} of its outputs hold their reference word for word, {copies / total:.0%} of "
        "those that are hard to guess, so it has probably seen or written the references."
    )


def _references_in(output: str, references: Sequence[str]) -> set[str]:
    """The long ones that it holds, as `_words` spells them."""
    said, found = output.casefold(), set()
    for reference in references:
        # Most references fail this at their first words, and it is far quicker than `_words`.
        if all(map(said.__contains__, filter(str.isalnum, reference.casefold().split()))):
            words = _words(reference)
            if words.count(" ") > _FEWEST_WORDS and words in _words(output):
                found.add(words)
    return found


@lru_cache(maxsize=1)
def _telling_references(split: Split) -> dict[int, list[str]]:
    """By their example's place, the references that are long and that no other example has."""
    spelled = [dict.fromkeys(map(_words, example.references)) for example in split.examples]
    uses = Counter(text for texts in spelled for text in texts)
    telling = {}
    for place, (example, texts) in enumerate(zip(split.examples, spelled, strict=True)):
        rare = [text for text in texts if uses[text] == 1 and text.count(" ") > _FEWEST_WORDS]
        if rare and _SEEN_IN_TRAINING.isdisjoint(example.labels):
            telling[place] = rare
    return telling


def _is_in_its_context(split: Split, place: int, references: list[str]) -> bool:
    example = split.examples[place]
    texts = [example.knowledge, *(turn.text for turn in example.context.turns)]
    return any(each in _context_words(text) for text in texts for each in references)


def _words(text: str) -> str:
    """Without case or punctuation, and with a space on both sides of each word."""
    return f" {' '.join(_WORD.findall(text.casefold()))} "


_context_words = lru_cache(maxsize=1024)(_words)
