"""The method, in the sentences that a paper's table or figure needs in order to stand alone."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import starmap

from harness.analysis.caveats import coverage_notes
from harness.analysis.ranking import Ranking, pastes
from harness.analysis.student import SIGNIFICANCE
from harness.analysis.verdicts import Difference
from harness.human.study import REFERENCE
from harness.metrics.catalog import find_metric
from harness.report import wording
from harness.report.display import Display, signature_letter
from harness.report.length import length_sentences
from harness.report.metric_titles import suite_title
from harness.store.sweeps import as_typed
from harness.suites.catalog import SUITES

SIGNIFICANT, NO_VERDICT = "*", "?"
LOWER_IS_BETTER = "↓: lower is better."
RECONSTRUCTED = "†: reconstructed from an outline, so it may differ from the original."
_DESCRIBES = "neither higher nor lower is better"


def about_ratings(rated: Iterable[str]) -> str:
    """What the marks of `best_and_ties` rest on."""
    test = significance("conversations and any seeds")
    return f"{test} The references cannot be the best." if REFERENCE in rated else test


def significance(over: str) -> str:
    return (
        f"Significance: two-sided paired test over {over} (jackknife t with sign flips), "
        f"p < {SIGNIFICANCE} after Holm's correction over each metric's pairs of systems."
    )


def verdict_marks(gaps: Collection[Difference]) -> str:
    """What the marks on these differences mean, to end a sentence with."""
    parts = []
    if any(gap.p is not None for gap in gaps):
        parts.append(f"{SIGNIFICANT} if it is significant")
    if untested := [gap for gap in gaps if gap.p is None]:
        reasons = dict.fromkeys("one seed" if gap.one_run else "no test" for gap in untested)
        parts.append(f"{NO_VERDICT} if there is no verdict ({' or '.join(reasons)})")
    return f", marked {listing(parts)}" if parts else ""


def sentences(*groups: Iterable[str]) -> str:
    return " ".join(each for group in groups for each in group if each)


def listing(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


class Method(Display):
    """The sentences of a caption. One that does not apply is empty."""

    def data(self, subject: str = "Results") -> str:
        comparison = self.comparison
        facts = [wording.counted(comparison.systems[0].examples, "examples")]
        if comparison.resampled != "rows":
            facts.append(wording.counted(comparison.units, comparison.resampled))
        if not comparison.suite:
            return f"{subject} on {' in '.join(facts)}."
        size = " in ".join(facts)
        if comparison.variant:
            official = "not the official release, " if SUITES.is_built_in(comparison.suite) else ""
            size += f"; {official}data hash {comparison.variant[:8]}"
        part = "part of " if comparison.partial else ""
        name = "validation" if comparison.split == "valid" else comparison.split
        split = f"the {name} split of {suite_title(comparison.suite)}"
        return f"{subject} on {part}{split} ({size})."

    def training(self, several: str = "mean ± standard deviation over") -> str:
        return sentences([self._shared_training(several)], self._settings())

    def _shared_training(self, several: str) -> str:
        """The commonest preset and number of seeds."""
        systems = self.comparison.systems
        facts = [f"{self.usual_preset} preset"] if self.usual_preset else []
        if self.usual_seeds:
            facts.append(
                f"{several} {self.usual_seeds} seeds" if self.usual_seeds > 1 else "one seed"
            )
        if not facts:
            return ""
        counts = {len(each.seeds) for each in systems if each.seeds}
        text = f"Models: {', '.join(facts)}"
        if len(counts) > 1 or len({each.preset for each in systems if each.preset}) > 1:
            text += ", unless a name says otherwise"
        if self.usual_seeds == 1 and len(counts) > 1:
            text += f"; with more, the {several} seeds"
        return f"{text}."

    def _settings(self) -> Iterator[str]:
        """Those that depart from a preset, or that a sweep selected, where no name shows them."""
        changed: dict[str, list[str]] = {}
        selected: dict[str, list[str]] = {}
        for system in self.comparison.systems:
            swept = system.sweep.grid if system.sweep else {}
            own = (
                _setting(key, value)
                for key, value in system.overrides.items()
                if system.preset and key not in swept and f"{key}=" not in system.name
            )
            if text := ", ".join(own):
                changed.setdefault(text, []).append(system.name)
            if (sweep := system.sweep) and sweep.winner is not None:
                won = ", ".join(starmap(_setting, sweep.points[sweep.winner].settings.items()))
                metric = self.view.title(sweep.metric)
                how = f"{won} (the best of {len(sweep.points)} by {metric} on {sweep.split})"
                selected.setdefault(how, []).append(system.name)
        for start, found in (("Changed from the preset", changed), ("Selected", selected)):
            if found:
                parts = (f"{what} for {listing(names)}" for what, names in found.items())
                yield f"{start}: {'; '.join(parts)}."

    def intervals(self) -> str:
        text = f"95% interval over {self._varying}"
        if any(len(each.seeds) == 1 for each in self.comparison.systems):
            text += " (with one seed, of that run alone)"
        return text

    def test(self) -> str:
        return significance(self._varying)

    def figure_marks(self) -> Iterator[str]:
        """A figure's legend names the marks, and this says what they rest on."""
        if any(self.marks.values()):
            yield "The best is significantly ahead of each unmarked rival."
            yield self.test()
        yield from self.unmarked()

    def unmarked(self) -> Iterator[str]:
        """Why a metric has no best, or why a system with a high score is not it."""
        by_reason: dict[str, dict[str, None]] = {}
        for metric, groups in self.rankings.items():
            for group in groups:
                if reason := _why_unmarked(group):
                    by_reason.setdefault(reason, {})[self.view.title(metric)] = None
        directed = [m for m, groups in self.rankings.items() if any(g.better for g in groups)]
        for reason, titles in by_reason.items():
            everywhere = len(titles) == len(directed) and not any(self.marks.values())
            where = "" if everywhere and reason != _DESCRIBES else f" on {listing(titles)}"
            yield f"No best is marked{where}: {reason}."
        systems = self.comparison.systems
        topped = [self.view.title(m) for m in self.metrics if find_metric(m).topped_by_floors]
        if topped and any(each.floor for each in systems):
            yield f"A floor cannot be the best on {listing(topped)}."
        pasting = [each.name for each in systems if pastes(each)]
        if pasting and any(find_metric(each).rewards_pasting for each in self.metrics):
            yield f"Pasting the context rules {listing(pasting)} out as the most faithful."

    def remarks(self) -> list[str]:
        """The end of a caption of scores."""
        return [*self._length(), *self.terms(), *self._coverage(), *self.signatures()]

    def _length(self) -> Iterator[str]:
        """The differences that are shown, or else the best's leads, that come from length."""
        if self.view.baseline:
            yield from self._length_in_differences()
            return
        by_system: dict[str, list[str]] = {}
        for metric, groups in self.rankings.items():
            for group in groups:
                names = [each.name for each in group.contenders]
                gaps = (group.gaps.get((names[0], other)) for other in names[1:])
                if any(gap and gap.from_length for gap in gaps):
                    by_system.setdefault(names[0], []).append(self.view.title(metric))
        for name, titles in by_system.items():
            yield (
                f"On {listing(titles)}, output length makes most of the lead of {name} over some "
                "systems."
            )

    def _length_in_differences(self) -> Iterator[str]:
        by_systems: dict[tuple[str, ...], list[str]] = {}
        for metric in self.metrics:
            gaps = self.from_baseline.values()
            if names := tuple(gap.a for gap in gaps if gap.metric == metric and gap.from_length):
                by_systems.setdefault(names, []).append(self.view.title(metric))
        found = [f"on {listing(titles)} for {listing(of)}" for of, titles in by_systems.items()]
        if found:
            yield f"Output length makes most of the difference {'; '.join(found)}."

    def terms(self) -> Iterator[str]:
        """What stands beside the names and the titles."""
        systems = self.comparison.systems
        if any(self.title(metric).endswith("↓") for metric in self.metrics):
            yield LOWER_IS_BETTER
        if any(each.floor for each in systems):
            yield "Floors are trivial baselines with no learned weights."
        if any(each.source == wording.RECONSTRUCTION for each in systems):
            yield RECONSTRUCTED
        if any(each.oracle for each in systems):
            yield "An oracle is given the gold evidence, and cannot be the best."
        yield from (
            f"{each.name} is not ranked: {each.suspect}" for each in systems if each.suspect
        )

    def _coverage(self) -> list[str]:
        rows = {
            each.name: {
                self.view.title(m): each.scores[m] for m in self.metrics if m in each.scores
            }
            for each in self.comparison.systems
        }
        return coverage_notes(rows, self.comparison.systems[0].examples)

    def signatures(self) -> Iterator[str]:
        """Those that papers are asked to cite, that name a model, or that differ by system."""
        for metric, signatures in self.signatures_of.items():
            title = self.view.title(metric)
            if len(signatures) > 1:
                shared = set.intersection(*(set(each.split("|")) for each in signatures))
                own = ("|".join(p for p in s.split("|") if p not in shared) for s in signatures)
                keys = (
                    f"{signature_letter(n)} {text or 'the default'}" for n, text in enumerate(own)
                )
                yield f"{title} compares only within a letter: {'; '.join(keys)}."
            elif signatures and (metric.startswith("sacrebleu") or "model:" in signatures[0]):
                yield f"{title}: {signatures[0].partition('|')[2]}."

    def notes(self) -> list[str]:
        """For the author: those that the caption lacks, and that concern what is shown."""
        comparison, systems = self.comparison, self.comparison.systems
        said = coverage_notes({each.name: each.scores for each in systems}, systems[0].examples)
        shown = self.metrics if self.view.intervals else ()
        reasons = [(m, s.note) for each in systems for m, s in each.scores.items() if s.note]
        # They say why an interval is missing, which only matters where it would be shown.
        moot = {why for _, why in reasons} - {why for metric, why in reasons if metric in shown}
        notes = [
            note
            for note in comparison.notes
            if note not in said and not any(note.endswith(f"{why}.") for why in moot)
        ]
        return notes + length_sentences(replace(comparison, metrics=list(self.metrics)))

    @property
    def _varying(self) -> str:
        comparison = self.comparison
        units = "examples" if comparison.resampled == "rows" else comparison.resampled
        return f"{units} and seeds" if any(len(e.seeds) > 1 for e in comparison.systems) else units


def _why_unmarked(ranking: Ranking) -> str | None:
    if ranking.leaders or len(ranking.contenders) < 2:
        return None
    if not ranking.better:
        return _DESCRIBES
    best, *others = (each.name for each in ranking.contenders)
    gaps = [ranking.gaps.get((best, other)) for other in others]
    if any(gap and gap.one_run for gap in gaps):
        return "a single training gives no verdict on a design"
    if all(gap and gap.p is not None for gap in gaps):
        return "the top score is behind another on the examples that both have"
    return "there is no test"


def _setting(key: str, value: object) -> str:
    """A prompt or a path is no text for a caption."""
    text = as_typed(value)
    return f"{key}={text}" if re.fullmatch(r"[\w.+-]{1,24}", text) else f"another {key}"
