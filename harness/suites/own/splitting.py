"""Making the splits that the user's files lack."""

from collections.abc import Sequence

from harness.files import hash_value
from harness.records import Conversation
from harness.suites.near_duplicates import NearDuplicates, word_pairs
from harness.suites.own.layout import SPLITS, Options

Talks = list[Conversation]

# Past this, the likeness is the data's style, and keeping it together would leave no other split.
_LARGEST_FAMILY = 0.25


def complete_splits(given: dict[str | None, Talks], options: Options) -> dict[str, Talks]:
    """Dialogues without a split are training data, from which missing splits are carved.

    A split that is given keeps its order. One that is made does not depend on the rows' order.
    """
    splits = {name: given[name] for name in SPLITS if name in given}
    pool = [*splits.pop("train", ()), *given.get(None, ())]
    if len(splits) == len(SPLITS) - 1:
        return ({"train": pool} if pool else {}) | splits
    families = _families(_joined([pool]))
    families.sort(key=lambda family: hash_value([options.seed, [each.id for each in family[:1]]]))
    total = sum(map(len, families))
    if not splits and None in given and len(families) < len(SPLITS):
        return {"test": pool}
    for name, share in (("test", options.test_share), ("valid", options.valid_share)):
        if name not in splits:
            carved: Talks = []
            while len(families) > 1 and len(carved) < max(round(share * total), 1):
                carved += families.pop()
            splits[name] = _joined([carved])
    splits["train"] = _joined(families)
    return {name: splits[name] for name in SPLITS if splits[name]}


def _joined(families: Sequence[Talks]) -> Talks:
    return sorted((talk for family in families for talk in family), key=lambda talk: talk.id)


def _families(talks: Talks) -> list[Talks]:
    """Duplicates and near-duplicates go to one split together, so that splitting makes no leak."""
    index, heads = NearDuplicates(), list[object]()
    for place, pairs in enumerate(word_pairs(talks)):
        twin = index.find(pairs)
        heads.append(place if twin is None else heads[twin])
        index.add(pairs)
    families = _grouped(talks, heads)
    if any(len(family) > max(_LARGEST_FAMILY * len(talks), 2) for family in families):
        return _grouped(talks, [tuple(turn.text for turn in talk.turns) for talk in talks])
    return families


def _grouped(talks: Talks, keys: Sequence[object]) -> list[Talks]:
    groups: dict[object, Talks] = {}
    for key, talk in zip(keys, talks, strict=True):
        groups.setdefault(key, []).append(talk)
    return list(groups.values())
