"""The answer in plain sentences, which both the page and the terminal give."""

from collections.abc import Iterator, Sequence

from harness.analysis.caveats import about_suspects
from harness.analysis.comparison import Answer, Comparison, SystemScores
from harness.analysis.ranking import pastes
from harness.analysis.verdicts import Difference
from harness.human.study import REFERENCE
from harness.metrics.judge.names import parse
from harness.report import glossary, wording
from harness.report.answer import Lead
from harness.report.answer_rows import FLOOR_REPLIES, how_many_beat
from harness.report.checks import unused_input_notes
from harness.report.length import length_sentences
from harness.report.tested import about_examples, about_trainings
from harness.report.wording import listed

_MORE = {"seeds": "More runs", "conversations": "More conversations"}


class PlainAnswer:
    """Its sentences are about the first of the `leads`. `failed` names the runs that failed.

    With `marks`, a reconstruction's name has a dagger in place of the word.
    """

    def __init__(
        self,
        comparison: Comparison,
        leads: Sequence[Lead],
        failed: Sequence[str] = (),
        marks: bool = False,
    ) -> None:
        self._comparison, self.leads, self._failed = comparison, leads, failed
        self._systems = {each.name: each for each in comparison.systems}
        self._marks = marks
        self.top = next(iter(leads), None)

    def name(self, system: str) -> str:
        if not (found := self._systems.get(system)):
            return system
        return wording.marked(system, found.source) if self._marks else wording.named(found)

    @property
    def sentences(self) -> Answer:
        return Answer(list(self._systems), self.verdict, self.measure, self.parts)

    @property
    def verdict(self) -> str:
        if not (top := self.top):
            return "Nothing is ranked here."
        best, metric = self._introduced(top.system), top.metric
        match top.outcome:
            case "alone":
                return f"{best} scores {top.score.value:.2f} on {metric}."
            case "wins":
                return f"{best} leads on {metric}."
            case "tie":
                return f"A tie on {metric}, between {self._names([top.system, *top.level])}."
            case "unclear":
                return f"No clear leader on {metric}."
            case "untested":
                why = " from a single run" if top.deciding.one_run else ""
                return f"No verdict on {metric}{why}."

    @property
    def measure(self) -> str:
        if not (top := self.top):
            if any(map(glossary.better, self._comparison.metrics)):
                return "No system that can be ranked has a score that is better one way."
            return "These metrics only describe the responses, so no score is the best."
        meaning = top.meaning
        if meaning[1:2].islower():  # and so is no acronym
            meaning = meaning[0].lower() + meaning[1:]
        return f"The measure: {meaning} ({top.scale})."

    @property
    def tested(self) -> str:
        found = self._comparison
        sentences = [*about_examples(found), *about_trainings(found, self.name)]
        if self._marks and any(each.source == wording.RECONSTRUCTION for each in found.systems):
            sentences.append(wording.RECONSTRUCTION_NOTE)
        return " ".join(sentences)

    @property
    def other_notes(self) -> list[str]:
        """The comparison's, less those that its parts give."""
        given = about_suspects(self._comparison.systems)
        return [note for note in self._comparison.notes if note not in given]

    @property
    def parts(self) -> dict[str, str]:
        """By the question that each answers."""
        found: dict[str, Iterator[str]] = {}
        if top := self.top:
            found = {
                "Who is ahead?": self._ahead(top),
                "How sure is that?": self._sureness(top),
                "Is it just length?": iter(length_sentences(self._comparison, self.name)),
                "Does a trivial baseline do as well?": self._floors(top),
                "And on the other measures?": self._elsewhere(),
            }
        found["Keep in mind:"] = self._cautions()
        return {question: text for question, each in found.items() if (text := " ".join(each))}

    def _names(self, systems: Sequence[str]) -> str:
        return listed(list(map(self.name, systems)))

    def _introduced(self, system: str, opens: bool = True) -> str:
        if system in self._systems and self._systems[system].floor:
            return f"{'The' if opens else 'the'} trivial baseline {self.name(system)}"
        return self.name(system)

    def _ahead(self, top: Lead) -> Iterator[str]:
        best, value = self._introduced(top.system), f"{top.score.value:.2f}"
        if top.outcome == "alone":
            others = " that is ranked" if len(top.scores) > 1 else " with this score"
            yield f"There is no other system{others if len(self._systems) > 1 else ''}."
            return
        if top.outcome == "tie":
            yield f"Nobody alone: {'both' if len(top.level) == 1 else 'all'} score {value}."
            if self._always_level([top.system, *top.level]):
                yield "They have the same score on every metric, so they may be the same system."
            return
        gap = top.gaps[0]
        rival = f"{self._introduced(gap.b, False)} ({top.scores[gap.b].value:.2f})"
        shared = (
            f"on the {gap.examples:,} examples that both have a score for " if gap.examples else ""
        )
        yield f"{best} has the best score, {value}, and {shared}is {top.distance(gap)} {rival}."

    def _always_level(self, names: Sequence[str]) -> bool:
        found = [self._systems[name].scores for name in names if name in self._systems]
        values = [{metric: each.value for metric, each in scores.items()} for scores in found]
        is_human = self.top and self.top.study
        return not is_human and len(values[0]) > 1 and all(each == values[0] for each in values)

    def _sureness(self, top: Lead) -> Iterator[str]:
        if top.outcome == "alone":
            if top.score.low is None:
                yield f"There is {top.score.note or 'no interval'}."
            else:
                ends = f"between {top.score.low:.2f} and {top.score.high:.2f}"
                who = "this single run" if self._ran_once(top.system) else "it"
                yield f"On many more examples like these, {who} would probably score {ends}."
            return
        if top.outcome == "wins":
            weakest = max(top.gaps, key=lambda gap: gap.p or 0)
            p = wording.p_value(weakest.p)
            if len(top.gaps) > 1:
                p = f"{p} or less" if "=" in p else p
            whom = "Its lead over each of the others" if len(top.gaps) > 1 else "The gap"
            yield f"{whom} is significant: chance alone would rarely give it ({p})."
            return
        if top.outcome == "tie":
            rest = [gap for gap in top.gaps if gap.delta]
            if behind := [gap.b for gap in rest if top.beats(gap)]:
                yield f"{self.name(top.system)} is significantly ahead of {self._names(behind)}."
            if near := [gap.b for gap in rest if not top.beats(gap)]:
                yield f"No lead over {self._names(near)} is shown."
            return
        yield from self._doubts(top)

    def _doubts(self, top: Lead) -> Iterator[str]:
        gap = top.deciding
        near = [each.b for each in top.gaps if each.p is not None and not each.significant]
        untested = [each for each in top.gaps if each.p is None]
        if gap.significant:
            yield (
                f"On the examples that both have, {self.name(gap.b)} is significantly better "
                f"({wording.p_value(gap.p)}), so the best score may come from easier examples."
            )
        elif gap.p is not None:
            yield (
                f"Not sure. The gap to {self.name(gap.b)} is not significant: it could be chance "
                f"({wording.p_value(gap.p)})."
            )
            if gap.detectable is not None:
                yield f"A true gap would have to be about {gap.detectable:.2f} to show reliably."
            if gap.would_help:
                yield f"{_MORE[gap.would_help]} would help most."
        if near := [name for name in near if name != gap.b]:
            also = " either" if gap.p is not None else ""
            yield f"{self.name(top.system)} cannot be told apart from {self._names(near)}{also}."
        if untested:
            yield from self._untested(top, untested)

    def _untested(self, top: Lead, gaps: Sequence[Difference]) -> Iterator[str]:
        gap = gaps[0]
        if top.outcome != "untested":
            yield f"There is no verdict against {self._names([each.b for each in gaps])}:"
        elif beaten := [each.b for each in top.gaps if top.beats(each)]:
            yield f"It is significantly ahead of {self._names(beaten)}, but"
        else:
            yield "It cannot be said:"
        if not gap.one_run:
            yield f"the gap cannot be tested, as {gap.reason}."
            return
        sides = [top.system, *(each.b for each in gaps)]
        once = [name for name in sides if self._ran_once(name)]
        if top.study or not once:
            yield "only one run of each system was rated, and another could score differently."
        else:
            were = "was" if len(once) == 1 else "were"
            yield f"{self._names(once)} {were} run only once, and a second run could differ."
        if top.outcome == "untested" and gap.p_this_run is not None:
            size = "too large to come" if gap.differs_in_this_run else "small enough to come"
            yield (
                f"In this run, the gap to {self.name(gap.b)} is {size} from the choice of "
                f"examples ({wording.p_value(gap.p_this_run)})."
            )

    def _ran_once(self, name: str) -> bool:
        return name in self._systems and len(self._systems[name].seeds) == 1

    def _floors(self, top: Lead) -> Iterator[str]:
        systems = self._systems.values()
        if all(each.floor for each in systems):
            yield "Only trivial baselines were scored. They set the bar for a model to beat."
            return
        if not (gap := top.floor_gap):
            if not top.floors:
                yield f"Unknown: none has a score on {top.metric} here."
            else:
                yield f"Unknown: no other system is ranked on {top.metric}."
        else:
            yield from self._against_floor(top, gap)
            if gap.b not in top.contenders and top.floor_outcome != "beaten":
                yield "Copying or declining can score well here and help nobody, so it cannot lead."
        others = [lead for lead in self.leads if lead is not top]
        if top.floor_outcome == "beaten":
            if unbeaten := [
                e.metric for e in others if e.floor_outcome in ("ahead", "level", "near")
            ]:
                yield f"But no system is shown to beat every baseline on {listed(unbeaten, 6)}."
        elif beaten := [lead.metric for lead in others if lead.floor_outcome == "beaten"]:
            yield f"On {listed(beaten, 6)}, at least one system does beat every baseline."

    def _against_floor(self, top: Lead, gap: Difference) -> Iterator[str]:
        outcome, p = top.floor_outcome, wording.p_value(gap.p)
        assert outcome
        floor = self.name(gap.b)
        if outcome == "beaten" and len(top.floors) > 1:
            floor = f"the best baseline, {floor}"
        if does := glossary.FLOORS.get(gap.b):
            floor += f", which {does}"
        backing = f" (significant, {p})" if gap.significant else ""
        if outcome == "near":
            backing = f", and that gap could be chance ({p})"
        elif outcome == "untested" and gap.one_run:
            backing = ", in this single run"
        yield f"{FLOOR_REPLIES[outcome]}."
        yield f"On {top.metric}, {self.name(gap.a)} is {top.distance(gap)} {floor}{backing}."
        if outcome == "beaten" and len(top.models) > 1:
            yield f"{how_many_beat(top)} every baseline there."

    def _elsewhere(self) -> Iterator[str]:
        """Each outcome once, with its measures. The lead of a system over nobody is none."""
        measures: dict[str, list[str]] = {}
        for lead in self.leads[1:]:
            claims = {
                "wins": f"{self._introduced(lead.system)} leads",
                "tie": "A tie",
                "unclear": "No clear leader",
                "untested": "No verdict",
            }
            if claim := claims.get(lead.outcome):
                measures.setdefault(claim, []).append(lead.metric)
        for claim in sorted(measures, key=lambda each: not each.endswith("leads")):
            yield f"{claim} on {listed(list(dict.fromkeys(measures[claim])), 8)}."

    def _cautions(self) -> Iterator[str]:
        top = self.top
        if top and top.models and top.models[0] in self._systems:
            best = [self._systems[top.models[0]]]
            yield from unused_input_notes(best, lambda each: self.name(each.name))
        if top and parse(top.metric):
            yield (
                f"{top.metric} is a language model's opinion. Where people have rated the same "
                "thing, a report gives their verdict in its place."
            )
        if self._failed:
            yield f"A run failed for {listed(list(dict.fromkeys(self._failed)))}."
        yield from about_suspects(self._comparison.systems)
        reasons: dict[str, list[str]] = {}
        for system in self._systems.values():
            if reason := self._why_left_out(system):
                reasons.setdefault(reason, []).append(system.name)
        for reason, names in reasons.items():
            yield f"Not ranked: {self._names(names)} ({reason})."

    def _why_left_out(self, system: SystemScores) -> str | None:
        top = self.top
        if system.suspect:
            return None
        if system.oracle:
            return f"handed the right {system.oracle}"
        if not top or system.floor or system.name in top.contenders:
            return None
        if system.name in top.scores and pastes(system):
            return "mostly pastes what it read"
        if not top.study and top.metric in system.scores:
            return f"{top.metric} was measured in another way"
        return None if system.name == REFERENCE and top.study else f"no score on {top.metric}"
