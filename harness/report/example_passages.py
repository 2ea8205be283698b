"""What each system retrieved for each example, and where the gold passage stood in it."""

from collections.abc import Mapping, Sequence
from typing import Any

from harness.records import Example
from harness.split import Split
from harness.store.results import Result

_PASSAGES_SHOWN = 5


def example_passages(
    shown: Split, results: Sequence[Result], rows: Mapping[str, list[Any]], places: list[int]
) -> dict[str, Any]:
    """A hit is a passage's id, and the ends of its span if it has one."""
    if not shown.collection:
        return {}
    gold = list(map(_gold_hits, shown.examples))
    rankings: list[list[Any] | None] = []
    for result in results:
        own = rows.get(result.stages.get("evidence", ""), [])
        if any(row.get("passages") for row in own):
            pairs = zip(shown.examples, places, strict=True)
            rankings.append([_ranking(e, own[n], result.info.passages_read) for e, n in pairs])
        else:
            rankings.append(None)
    found = (hits for each in rankings if each for *_, hits in each)
    used = sorted({hit[0] for hits in (*gold, *found) for hit in hits})
    passages = {
        str(id_): [shown.collection[id_].document, shown.collection[id_].text] for id_ in used
    }
    return {"gold": gold, "rankings": rankings, "passages": passages}


def _gold_hits(example: Example) -> list[list[int]]:
    if not (grounding := example.grounding):
        return []
    return [[id_, *span] for id_, span in grounding.places] or [[id_] for id_ in grounding.passages]


def _ranking(example: Example, row: Mapping[str, Any], read: int | None) -> list[Any]:
    """The gold passage's rank, how many passages were ranked and read, and the hits to show.

    The rank is by the rule of `recall@k`: 0 where the ranking lacks it, and None without a gold
    passage. The hits are the top ones that were read, then the gold one if it is further down.
    """
    ranked, spans = row.get("passages", ()), row.get("spans", ())
    read, rank = min(read or len(ranked), len(ranked)), None
    if grounding := example.grounding:
        rank = next((n for n, id_ in enumerate(ranked, 1) if id_ in grounding.passages), 0)
    shown = list(range(min(read, _PASSAGES_SHOWN)))
    if rank and rank > len(shown):
        shown.append(rank - 1)
    hits = [[ranked[n], *(spans[n][0] if n < len(spans) and spans[n] else ())] for n in shown]
    return [rank, len(ranked), read, hits]
