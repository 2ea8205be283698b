"""The data behind the report's side-by-side outputs."""

from typing import Any

from harness.report.rows import Rows
from harness.report.wording import marked
from harness.runs.scoring_stages import read_responses
from harness.runs.store import Store
from harness.suites.split import Split

# Enough for the whole of either data set's test split; a browser struggles far beyond it.
MOST_EXAMPLES = 20_000


def side_by_side(store: Store, rows: Rows, split: Split) -> dict[str, Any]:
    """Each text is stored once and named by its number, as floors and models repeat theirs."""
    texts: dict[str, int] = {}

    def number(text: str) -> int:
        return texts.setdefault(text, len(texts))

    outputs = [read_responses(store.stage(seeds[0].output).folder) for seeds in rows.values()]
    shown = split.limited(MOST_EXAMPLES)
    documents = {document.id: place for place, document in enumerate(shown.documents)}
    conversations = [
        {
            "id": talk.id,
            "turns": [[number(turn.speaker), number(turn.text)] for turn in talk.turns],
            "examples": [
                [
                    number(each.id.removeprefix(talk.id))
                    if each.id.startswith(talk.id)
                    else each.id,
                    len(each.context.turns),
                    each.context.document and documents[each.context.document.id],
                    number(" · ".join(f"{name}: {value}" for name, value in each.labels)),
                    [number(reference) for reference in each.references],
                    [number(by_id[each.id]) for by_id in outputs],
                ]
                for each in talk.examples
            ],
        }
        for talk in shown.conversations
    ]
    return {
        "systems": [marked(name, seeds[0].entrant.source) for name, seeds in rows.items()],
        "documents": [[document.topic, document.text] for document in shown.documents],
        "conversations": conversations,
        "texts": list(texts),
        "shown": len(shown.examples),
    }
