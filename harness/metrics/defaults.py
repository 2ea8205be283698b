"""The metrics for an assistant's logs or questions, where none are named."""

from harness.languages import in_english
from harness.split import Split


def default_metrics(split: Split, has_contexts: bool = False) -> tuple[str, ...]:
    """Empty for data with a reference to every turn and none of an assistant's fields.

    `has_contexts` is whether a system will say what it read.
    """
    examples = split.examples
    reads = has_contexts or any(each.context.chunks is not None for each in examples)
    kinds = {each.answerable for each in examples} - {None}
    questions = [each.context.turns[-1].text for each in examples if each.context.turns]
    if not (reads or kinds or (questions and not all(each.references for each in examples))):
        return ()
    english = in_english(questions)
    has_gold = any(each.grounding and not each.grounding.derived for each in examples)
    applies = {
        "faithfulness": reads or split.documents or split.collection,
        "answerability": kinds and english,
        "relevance": questions,
        "refusal": english,
        "rouge-l": any(each.references for each in examples),
        "recall@5": has_gold,
        "ndcg@10": has_gold,
        "avg-len": True,
    }
    return tuple(name for name in applies if applies[name])
