"""A judge's rows: each response on a scale, or against another in both orders."""

import re
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

from harness.errors import HarnessError
from harness.files import hash_value
from harness.metrics import shown
from harness.metrics.disguise import disguise, disguise_answer
from harness.metrics.judge.forecast import Forecast
from harness.metrics.judge.models import JudgeModel, Judgment
from harness.metrics.judge.names import REFERENCE
from harness.metrics.judge.prompt import Material, Question
from harness.metrics.measuring import MOST_FAILED
from harness.metrics.metric import Explained, Failed, Measurement, Statistic
from harness.metrics.outputs import Outputs, Work
from harness.progress import progress
from harness.records import Chunk, Example

_ABOUT_SOURCES = re.compile(
    r"\b(faithful|grounded|document|passage|contexts|source)", re.IGNORECASE
)
_OUTCOMES = {1.0: "wins", 0.5: "ties", 0.0: "loses"}


class _Said(NamedTuple):
    """A response as it is shown, and what it rests on, if that is known."""

    text: str
    document: str | None


@dataclass(frozen=True, eq=False)
class Judge(Statistic):
    """`against` is whose responses each is paired with, or None for the criterion's scale."""

    name = "judge"
    # The last two are of pairs: those whose orders disagree, and those that were judged.
    columns = ("value", "examples", "flips", "pairs")
    needs_references = False
    reads_contexts = True
    lacking = "references"

    model: JudgeModel
    question: Question
    shows_reference: bool
    against: str | None

    @property
    def definition(self) -> str:
        question, scale = self.question, self.question.criterion.scale
        rubric = [question.instructions, question.criterion.model_dump(mode="json")]
        parts = [self.model.definition(question)]
        parts.append(f"rubric:{hash_value([*rubric, self.shows_reference])[:8]}")
        if not self.against:
            parts.append(f"scale:{min(scale)}-{max(scale)}")
        elif re.fullmatch(r"[\w.-]+", self.against):  # any other name may hold an address
            parts.append(f"against:{self.against}")
        return "|".join([*parts, "v1"])

    def adaptations(self, outputs: Outputs) -> list[str]:
        return self.coverage(outputs)

    def signature(self, outputs: Outputs) -> str:
        """Wins compare only against the very same responses."""
        rival = f"|rival:{hash_value(outputs.rivals)[:8]}" if outputs.rivals else ""
        return super().signature(outputs) + rival

    def applies_to(self, example: Example) -> bool:
        return bool(example.references) or not (self.shows_reference or self.against == REFERENCE)

    def check_installed(self) -> None:
        self.model.check_installed()

    def forecast(self, outputs: Outputs) -> Forecast:
        materials = _distinct(self._materials(outputs))
        return self.model.forecast(self.question, list(materials.values()))

    def rows(self, outputs: Outputs) -> Iterable[Measurement]:
        assert outputs.work
        asked = self._materials(outputs)
        if all(each is None for each in asked):
            raise HarnessError(
                f"{self.question.name} is judged by what the system read, and its responses come "
                "with no contexts or document"
            )
        try:
            found = self._judgments(asked, outputs.work)
        except HarnessError as error:
            if not (spent := outputs.work.spent):
                raise
            tokens = spent.get("prompt", 0) + spent.get("completion", 0)
            bill = f"{spent['requests']:,} requests" + (f", {tokens:,} tokens" if tokens else "")
            raise HarnessError(f"{error} (spent so far: {bill})") from None
        return [
            None if own is None else self._row([found[hash_value(each)] for each in own])
            for own in asked
        ]

    def _judgments(
        self, asked: Sequence[list[Material] | None], work: Work
    ) -> dict[str, Judgment | Failed]:
        """It gives up once no score is possible, since every further request would be wasted."""
        materials = _distinct(asked)
        names, found = list(materials), dict[str, Judgment | Failed]()
        owners: dict[str, list[int]] = {name: [] for name in names}
        for place, own in enumerate(asked):
            for each in own or ():
                owners[hash_value(each)].append(place)
        failed, size = set[int](), sum(each is not None for each in asked)
        judging = self.model.judge(self.question, list(materials.values()), work)
        with (
            progress(f"judging {self.question.name}", len(names), "prompts") as bar,
            closing(judging),
        ):
            for number, judgment in judging:
                found[names[number]] = judgment
                bar.update()
                if isinstance(judgment, Failed):
                    failed.update(owners[names[number]])
                    if len(failed) > MOST_FAILED * size:
                        raise HarnessError(
                            f"the judge failed on more than {MOST_FAILED:.0%} of {size:,} "
                            f"examples, so there is no score. On one, {judgment.why}"
                        )
        return found

    def _materials(self, outputs: Outputs) -> list[list[Material] | None]:
        """For each example, what is to be judged, or None where that cannot be."""
        found = []
        for place, example in enumerate(outputs.examples):
            ours = self._said(example, outputs.predictions[place], outputs.read[place])
            if self.against == REFERENCE:
                # With the system's contexts, since having none would give it away.
                sides = [ours, ours._replace(text=_blind(example, example.references[0]))]
            elif self.against:
                sides = [ours, self._said(example, *outputs.rivals[place])]
            else:
                sides = [ours]
            found.append(self._orders(example, sides))
        return found

    def _said(self, example: Example, text: str, read: Sequence[Chunk] | None) -> _Said:
        context, about = example.context, f"{self.question.name} {self.question.criterion.question}"
        if read is None:
            # The gold passages may serve as background, but the system may never have seen them.
            document = None if _ABOUT_SOURCES.search(about) else shown.given(example)
        elif context.document and [each.text for each in read] == [context.document.text]:
            document = context.document.text
        else:
            document, text = shown.numbered(read), shown.cited(text, read, {})
        return _Said(_blind(example, text), document)

    def _orders(self, example: Example, sides: list[_Said]) -> list[Material] | None:
        if any(each.document is None for each in sides):
            return None
        if len(sides) == 1:
            return [self._material(example, sides)]
        if sides[0] == sides[1]:
            return []
        return [self._material(example, sides), self._material(example, sides[::-1])]

    def _material(self, example: Example, sides: list[_Said]) -> Material:
        first, last = sides[0], sides[-1]
        parts = {"document": first.document}
        if first.document != last.document:
            parts = {"document that A read": first.document, "document that B read": last.document}
        parts["conversation"] = shown.history(example)
        if self.shows_reference:
            parts["reference answer"] = "\n\nOr: ".join(example.references)
        if len(sides) == 1:
            parts["response"] = first.text
        else:
            parts |= {"response A": first.text, "response B": last.text}
        return {name: text for name, text in parts.items() if text}

    def _row(self, found: Sequence[Judgment | Failed]) -> Measurement:
        judgments = [each for each in found if isinstance(each, Judgment)]
        if len(judgments) < len(found):
            return next(each for each in found if isinstance(each, Failed))
        if not judgments:
            return Explained((50, 1, 0, 0), "A tie: the responses are the same.")
        if not self.against:
            value, _, reason = judgments[0]
            return Explained((value, 1, 0, 0), f"{value:.3g} ({reason or 'no reason given'})")
        first, second = judgments
        as_a, as_b = self.question.values[first.choice], 1 - self.question.values[second.choice]
        return Explained(
            (50 * (first.value + 1 - second.value), 1, 0 if as_a == as_b else 100, 1),
            f"As A it {_OUTCOMES[as_a]} ({first.reason or 'no reason given'}). "
            f"As B it {_OUTCOMES[as_b]} ({second.reason or 'no reason given'}).",
        )


def _blind(example: Example, response: str) -> str:
    """The research suites' systems may write in tokens, which only `disguise` hides."""
    context = example.context
    if (context.document or context.collection) and context.responder != "assistant":
        return disguise(response)
    return disguise_answer(response)


def _distinct(asked: Sequence[list[Material] | None]) -> dict[str, Material]:
    return {hash_value(each): each for own in asked for each in own or ()}
