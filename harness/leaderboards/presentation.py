"""A leaderboard in words and as a table, alike on its page, in Markdown and in its downloads."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from harness.leaderboards.standings import Leaderboard, Standing
from harness.report import glossary, wording
from harness.report.captions import listing
from harness.report.score_tables import score_cell, score_records
from harness.report.tables import Mark, Table
from harness.suites.catalog import SUITES

AGAINST = "against the best"


@dataclass(frozen=True)
class PresentedBoard:
    """`name` is that of its downloads, and its place on the page."""

    board: Leaderboard
    name: str

    @property
    def title(self) -> str:
        about = self.board.about
        data = f" (other data, {about.variant[:8]})" if about.variant else ""
        return f"{about.suite} {about.split}{data}, by {self.board.metric}"

    @property
    def tested(self) -> str:
        about, metric = self.board.about, self.board.metric
        task = glossary.task(about.suite) if SUITES.is_built_in(about.suite) else ""
        sentences = [f"The task is {task}."] if task else []
        sentences.append(
            f"Scored on {wording.counted(about.examples, 'examples')} from "
            f"{wording.counted(about.conversations, 'conversations')} of the {about.split} split "
            f"(fingerprint {about.fingerprint})."
        )
        if meaning := glossary.meaning(metric):
            sentences.append(f"{metric}: {meaning} ({glossary.scale(metric)}).")
        return " ".join(sentences)

    @property
    def verdict(self) -> str:
        return " ".join([*self._on_the_best(), *self._on_the_unranked()])

    def _on_the_best(self) -> Iterator[str]:
        board = self.board
        if len(board.standings) == 1 or not board.contenders:
            return
        best, *others = board.contenders
        first = [each for each in board.contenders if each.rank == 1]
        among = " of the ranked entries" if any(each.rank is None for each in others) else ""
        if best.rank is None:
            yield f"{best.name} has the best score, but is unranked, so no entry is the winner."
        elif len(first) > 1:
            tied = listing(each.name for each in first if each is not best)
            yield f"{best.name} has the best score, but no significant lead over {tied}."
        elif any(each.rank for each in others):
            yield f"{best.name} is significantly ahead of all the rest{among}."
        else:
            yield f"{best.name} has the best score, and no other entry is ranked."
        if best.rank and (floors := [each.entry.name for each in first if each.entry.floor]):
            yield f"So no entry is shown to beat the trivial baseline {floors[0]}."
        if shorter := [each.name for each in others if self._is_behind_by_length(each, best)]:
            over = shorter[0] if len(shorter) == 1 else f"{len(shorter)} entries"
            yield (
                f"Over {over}, most of the lead of {best.entry.name} comes from BLEU's penalty "
                "for short responses."
            )

    def _is_behind_by_length(self, standing: Standing, best: Standing) -> bool:
        """Whether less than half of the lead is left without the penalty."""
        ours, theirs = (each.scores[self.board.columns[0]] for each in (best, standing))
        if not (ours.brevity_penalty and theirs.brevity_penalty) or ours.value <= theirs.value:
            return False
        left = ours.value / ours.brevity_penalty - theirs.value / theirs.brevity_penalty
        return left < (ours.value - theirs.value) / 2

    def _on_the_unranked(self) -> Iterator[str]:
        standings = self.board.standings
        reasons = [self._why_unranked(each) for each in standings if each.rank is None]
        for reason in dict.fromkeys(reasons):
            yield f"Unranked, {reason}: {reasons.count(reason)} of the {len(standings)} entries."
        if reasons and len(reasons) < len(standings):
            yield "The ranks are among the others only."

    def _why_unranked(self, standing: Standing) -> str:
        entry, metric = standing.entry, self.board.metric
        if self.board.floors_apart and entry.floor:
            return f"as a trivial baseline can top {metric} without helping anyone"
        if entry.can_be_ranked(metric):
            return "as some pairs were scored on other examples, and cannot be tested"
        if len(entry.seeds) == 1:
            return "as one training run gives no verdict on a design"
        return "as there is too little to test by"

    def against_the_best(self, standing: Standing) -> tuple[str, str]:
        """The difference, and the verdict on it."""
        if not (gap := standing.gap):
            return "", ""
        return f"{gap.delta:+z.2f}", wording.verdict(gap)

    @cached_property
    def table(self) -> Table:
        board = self.board
        first, *rest = board.columns
        records = [
            (row, record)
            for row, standing in enumerate(board.standings)
            for record in self._records(standing)
        ]
        return Table(
            f"{self.title}. {self.tested}",
            ["rank", "system", first, AGAINST, *rest],
            [
                [each.place, each.name, score_cell(each.scores[first], self._mark(each))]
                + [", ".join(filter(None, self.against_the_best(each)))]
                + [score_cell(each.scores.get(column)) for column in rest]
                for each in board.standings
            ],
            [record for _, record in records],
            names=2,
            label=self.name,
            fine_print=(
                "In brackets: the 95% interval, over conversations and any seeds. After ±: the "
                "standard deviation over seeds. The best entry shares its rank (=) with all that "
                "are not significantly behind it (paired test, Holm's correction), and the rest "
                "are ranked likewise."
            ),
            record_rows=[row for row, _ in records],
        )

    def _mark(self, standing: Standing) -> Mark | None:
        if not standing.leads:
            return None
        return "tied" if standing.gap and standing.gap.delta else "best"

    def _records(self, standing: Standing) -> Iterator[dict[str, Any]]:
        entry, gap = standing.entry, standing.gap
        about = {"suite": entry.suite, "split": entry.split, "other_data": entry.variant}
        about |= {"system": entry.name, "preset": entry.preset, "source": entry.source}
        place = {"floor": entry.floor, "seeds": len(entry.seeds), "rank": standing.rank}
        for record in score_records(standing.scores):
            tested = gap if record["metric"] == self.board.metric else None
            against = {name: getattr(tested, name, None) for name in ("delta", "p", "p_this_run")}
            yield (
                about
                | place
                | {"examples": entry.examples}
                | record
                | against
                | {
                    "metric": self.board.metrics[record["metric"]],
                    "brevity_penalty": standing.scores[record["metric"]].brevity_penalty,
                    "hardware": entry.hardware,
                }
            )
