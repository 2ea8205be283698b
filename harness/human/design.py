"""Designing a study: which examples, which items, and who judges each."""

import random
from collections.abc import Mapping, Sequence
from itertools import combinations

from harness.human.material import Shown
from harness.human.study import Item, Mode, Response
from harness.records import Example
from harness.split import Split

# Without digits or vowels, no id is a number, a date or a word.
_LETTERS = "bcdfghjkmnpqrstvwxz"
_CODE_LENGTH = 6


def code(rng: random.Random) -> str:
    return "".join(rng.choices(_LETTERS, k=_CODE_LENGTH))


def sample(split: Split, size: int, per_conversation: int | None, seed: int) -> list[Example]:
    """Random conversations until there are `size` examples, each conversation's in their order.

    A later history shows an earlier reference, so that order keeps the reference hidden until it
    has been judged.
    """
    rng, chosen = random.Random(seed), list[Example]()
    talks = sorted(split.conversations, key=lambda talk: talk.id)
    rng.shuffle(talks)
    for talk in talks:
        count = min(len(talk.examples), per_conversation or size, size - len(chosen))
        chosen += [talk.examples[n] for n in sorted(rng.sample(range(len(talk.examples)), count))]
    return chosen


def distinct_responses(shown: Mapping[str, Shown], rng: random.Random) -> list[Response]:
    """`shown` is by system. Those that look the same, contexts and all, are one response."""
    alike: dict[Shown, list[str]] = {}
    for system, each in shown.items():
        alike.setdefault(each, []).append(system)
    responses = [Response(text=each.response, systems=systems) for each, systems in alike.items()]
    rng.shuffle(responses)
    return responses


def make_items(
    study: str, mode: Mode, responses: Mapping[str, Sequence[Response]], rng: random.Random
) -> dict[str, Item]:
    items: dict[str, Item] = {}
    for example, own in responses.items():
        groups = combinations(range(len(own)), 2 if mode == "pairs" else 1)
        shuffled = [rng.sample(group, len(group)) for group in groups]
        rng.shuffle(shuffled)
        for shown in shuffled:
            while (name := f"{study}-{code(rng)}") in items:
                pass
            items[name] = Item(example=example, shown=shown)
    return items


def assign(
    items: Mapping[str, Item], annotators: int, ratings_per_item: int, rng: random.Random
) -> dict[str, list[str]]:
    """An example's items go to the same people, so that strictness cancels between systems.

    The few that must part from the rest are moved so that workloads differ by at most one.
    """
    by_example: dict[str, list[str]] = {}
    for name, item in items.items():
        by_example.setdefault(item.example, []).append(name)
    piles: list[list[str]] = [[] for _ in range(annotators)]
    for names in sorted(by_example.values(), key=len, reverse=True):
        for pile in sorted(piles, key=lambda each: (len(each), rng.random()))[:ratings_per_item]:
            pile += names
    while len(most := max(piles, key=len)) > len(least := min(piles, key=len)) + 1:
        has = set(least)
        least.append(moved := next(name for name in reversed(most) if name not in has))
        most.remove(moved)
    # Within an example each annotator has an order of their own, so that order favours no system.
    place = {example: number for number, example in enumerate(by_example)}
    return {
        f"annotator-{number}": sorted(pile, key=lambda n: (place[items[n].example], rng.random()))
        for number, pile in enumerate(piles, 1)
    }
