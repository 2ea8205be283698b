"""A dialogue as a query: the last turn, and then the earlier ones from the newest back."""

from typing import TYPE_CHECKING

from harness.records import Context

if TYPE_CHECKING:
    from harness.engine.subwords import Subwords


def last_turn(context: Context) -> str:
    return context.turns[-1].text if context.turns else ""


def history(context: Context, joiner: str = "||") -> str:
    """Whatever a data set calls its speakers, the one who is to respond is the agent."""
    return joiner.join(
        f"{'agent' if turn.speaker == context.responder else 'user'}: {turn.text}"
        for turn in context.turns[-2::-1]
    )


def query_text(context: Context) -> str:
    return f"{last_turn(context)} [SEP] {history(context)}"


def query_ids(subwords: "Subwords", context: Context, limit: int) -> list[int]:
    """With the backbone's own separator. The cut drops the oldest turns."""
    separator = [each for each in [subwords.tokenizer.sep_token_id] if each is not None]
    last, earlier = (subwords.ids(text, limit) for text in (last_turn(context), history(context)))
    return [*last, *separator, *earlier][:limit]
