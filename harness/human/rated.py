"""A comparison beside people's ratings of its outputs, and how far they bear out each judge."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from harness.analysis.comparer import Comparer
from harness.human.correction import Correction
from harness.human.findings import Findings, findings_of
from harness.human.study import load_studies
from harness.metrics.judge.names import parse


class RatedComparer(Comparer):
    @cached_property
    def findings(self) -> list[Findings]:
        """Of each study. Ratings are of outputs, so a system that has changed since is left out."""
        results = [result for seeds in self.rows.values() for result in seeds]
        outputs, found = {result.output for result in results}, []
        for study in load_studies(self.store):
            if study.evaluation != self.evaluation or outputs.isdisjoint(study.systems.values()):
                continue
            if ratings := study.ratings(self.store):
                kept = [name for name, stage in study.systems.items() if stage in {None, *outputs}]
                findings = findings_of(self.store, study, ratings, self.split, results)
                found.append(_only(findings, kept))
        return found

    def judge_notes(self) -> list[str]:
        judges = [n for n in self.shown if (found := parse(n)) and found.kind != "flips"]
        return [
            _judge_note(name, [c for s in self.findings for c in s.corrections]) for name in judges
        ]


def _only(findings: Findings, systems: Sequence[str]) -> Findings:
    others = len(findings.systems) - len(systems)
    note = f"The study also rated {others:,} system{'' if others == 1 else 's'} not in this report."
    return replace(
        findings,
        systems=[each for each in findings.systems if each.name in systems],
        comparisons=[g for g in findings.comparisons if g.a in systems and g.b in systems],
        corrections=[each.only(systems) for each in findings.corrections],
        notes=[*findings.notes, note] if others else findings.notes,
    )


def _judge_note(judge: str, corrections: Sequence[Correction]) -> str:
    checks = [each for each in corrections if each.judge == judge and each.agreement.responses]
    if not checks:
        return (
            f"{judge} is unchecked: no person has rated these outputs on its criterion, so it may "
            "be wrong or favour a system. `harness human export` makes sheets from its rubric."
        )
    found = max((each.agreement for each in checks), key=lambda each: each.responses)
    correlation = "n/a" if found.with_people is None else f"{found.with_people:z.2f}"
    return (
        f"{judge} has a correlation of {correlation} with people's ratings of "
        f"{found.responses:,} responses. Its scores and tests here are its own; the report has "
        "people's verdict."
    )
