"""Made-up files in MTRAG's formats."""

import json
from pathlib import Path

KINDS = ("ANSWERABLE", "UNANSWERABLE", "PARTIAL", "UNDERSPECIFIED")


def task(number, **changes):
    """Four turns a conversation, one of each kind."""
    talk, turn = divmod(number, 4)
    passages = [f"Gate {number} opens at {hour}.\nIt is blue." for hour in range(1, 3 + number)]
    return {
        "conversation_id": f"talk{talk}",
        "task_id": f"talk{talk}<::>{turn + 1}",
        "input": [
            {"speaker": "user", "text": "Hello"},
            {"speaker": "agent", "text": "How can I help?"},
            {"speaker": "user", "text": f"When does  gate {number} open?"},
        ],
        "contexts": [
            {"document_id": f"d{number}-{place}", "text": text}
            for place, text in enumerate(passages if KINDS[turn] != "UNANSWERABLE" else [])
        ],
        "targets": [{"speaker": "agent", "text": f"Gate {number} opens at 1."}],
        "answerability": [KINDS[turn]],
        "Multi-Turn": ["Follow-up"] if turn else float("nan"),
        "Collection": "mt-rag-govt-elser-512" if talk % 2 else "fiqa",
    } | changes


def rated(size=12):
    """People give `good` 4 and 3, and `bad` 1 and 1; both are 1 higher or the same by turns."""
    tasks = [task(number) for number in range(size)]
    documents = [context for each in tasks for context in each["contexts"]]
    evaluations = []
    for number, each in enumerate(tasks):
        del each["conversation_id"]
        each["contexts"] = [{"document_id": one["document_id"]} for one in each["contexts"]]
        given = {
            "reference": (each["targets"][0]["text"], 4, 4),
            "good": (f"Gate {number} opens early.", 4, 3 + number % 2),
            "bad": ("No idea.", 1, 1 + number % 2),
        }
        evaluations += [
            {
                "task_id": each["task_id"],
                "model_id": system,
                "model_response": text,
                "annotations": {
                    "RougeL": {"system": {"value": 0.5}},
                    "helpful": {"11": {"value": str(first)}, "22": {"value": str(second)}},
                },
            }
            for system, (text, first, second) in given.items()
        ]
    scale = [{"display_value": f"Level {n}", "numeric_value": n} for n in range(1, 5)]
    metrics = [
        {"name": "RougeL", "author": "algorithm"},
        {"name": "helpful", "description": "It helps.", "author": "human", "values": scale},
        {"name": "win-rate", "author": "human"},
    ]
    return {"metrics": metrics, "documents": documents, "tasks": tasks, "evaluations": evaluations}


def write_rated(content):
    Path("rated.json").write_text(json.dumps(content, indent=1))
