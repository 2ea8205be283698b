"""Separating a model's answer from the reasoning that it wrote first."""

import re

# How each family of models opens and closes its reasoning.
_MARKS = [
    *((f"<{tag}>", f"</{tag}>") for tag in ("think", "thinking", "thought", "reasoning")),
    ("<seed:think>", "</seed:think>"),
    ("[think]", "[/think]"),
    ("◁think▷", "◁/think▷"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|start_thinking|>", "<|end_thinking|>"),
    ("<|channel>thought", "<channel|>"),
    ("<|channel|>analysis", "<|channel|>final<|message|>"),
]
MARK = re.compile("|".join(re.escape(each) for pair in _MARKS for each in pair), re.IGNORECASE)
_OPENING = re.compile(rf"\s*({'|'.join(re.escape(each) for each, _ in _MARKS)})", re.IGNORECASE)
_CLOSING = dict(_MARKS)
_WRAPPED = re.compile(r"<(answer|response)>(.*?)(?:</\1>|$)\s*", re.DOTALL)


def split_reasoning(text: str) -> tuple[str, bool]:
    """The answer, and whether any reasoning came before it. A tag within an answer stays."""
    start, reasoned = 0, False
    first = MARK.search(text)
    # A chat template may itself open the reasoning, and then the reply only closes it.
    if first and first[0].lower() not in _CLOSING:
        start, reasoned = first.end(), bool(text[: first.start()].strip())
    while opening := _OPENING.match(text, start):
        closing = re.compile(re.escape(_CLOSING[opening[1].lower()]), re.IGNORECASE)
        if not (end := closing.search(text, opening.end())):
            return "", True
        start, reasoned = end.end(), reasoned or bool(text[opening.end() : end.start()].strip())
    answer = text[start:].strip()
    if start and (wrapped := _WRAPPED.fullmatch(answer)):
        answer = wrapped[2].strip()
    return answer, reasoned


def open_mark(prompt: str) -> str:
    """The mark with which a prompt ends, if it leaves the model in the middle of its reasoning."""
    return next((each for each in _CLOSING if prompt.rstrip().lower().endswith(each)), "")
