"""What the checks on a model's outputs and likelihoods mean, and when they are a warning."""

from collections.abc import Callable, Iterator, Sequence

from harness.analysis.comparison import SystemScores
from harness.report import wording

SHARES = {
    "empty": "Outputs with no text, which score 0",
    "commonest": "Outputs that are the system's most frequent one",
    "pasted": "Outputs that only paste what the system read",
    "failed": "Outputs that the system failed to give",
    "cut-document": "Contexts whose document was longer than document_tokens",
    "cut-turn": "Contexts with a turn longer than turn_tokens",
    "cut-passage": "Contexts with a passage that did not fit in input_tokens",
    "hit-limit": "Outputs stopped by output_tokens",
    "dropped-turns": "Prompts that lost old turns to fit the window",
    "dropped-passages": "Prompts that lost passages to fit the window",
    "cut-text": "Prompts whose document or newest turn was cut to fit the window",
    "filtered": "Outputs stopped by a content filter",
    "refused": "Requests that the model refused",
    "reasoning": "Replies whose reasoning was removed",
    "no-temperature": "Asked without temperature, which the endpoint refused",
    "no-limit": "Asked without output_tokens, which the endpoint refused",
    "no-history": "Asked without the earlier turns, which the template has no place for",
    "no-span": "Contexts where the reader rejected every passage",
}
# What a model uses if the gain is above 0, and what that is set against.
_GAINS = {
    "context-gain": ("input", "another conversation"),
    "document-gain": ("document", "another document"),
}


def unused_input_notes(
    systems: Sequence[SystemScores], name: Callable[[SystemScores], str] = wording.named
) -> Iterator[str]:
    """For each gain, the systems whose interval is not wholly above 0."""
    for check, (used, other) in _GAINS.items():
        gains = {name(s): gain for s in systems if (gain := (s.scores | s.checks).get(check))}
        if names := [n for n, g in gains.items() if (g.value if g.low is None else g.low) <= 0]:
            shows, its = ("shows", "its") if len(names) == 1 else ("show", "their")
            yield (
                f"{wording.listed(names, most=len(names))} {shows} no sign of using {its} {used}: "
                f"the reference answers are predicted about as well from {other} "
                f"({check} is not clearly above 0)."
            )
