"""`harness leaderboard add`: from stored results to entries."""

import datetime
import math
import re
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from pydantic import ValidationError

from harness.analysis.comparer import Comparer
from harness.analysis.cost import cost_of
from harness.analysis.jackknife import Conversations
from harness.analysis.ranking import pastes
from harness.errors import InputError, explain
from harness.files import hash_value, write_json
from harness.leaderboards.entry import Entry, EntryScore, packed_sizes
from harness.leaderboards.reading import AnyEntry, read_entry
from harness.leaderboards.standings import ranking_metric
from harness.progress import say
from harness.report.provenance import provenance
from harness.report.public import PathShortener
from harness.specs import listed
from harness.store.results import Result, Rows
from harness.store.selection import StoredResults


def add_entries(
    store: str | PathLike[str] = "runs",
    board: str | PathLike[str] = "leaderboards",
    *,
    suite: str | None = None,
    split: str | None = None,
    models: Sequence[str] = (),
    name: str | None = None,
    replace: bool = False,
) -> list[Path]:
    """Write an entry for each of these systems, or for all of them. Any mistake writes none."""
    stored = StoredResults.open(store, suite, split)
    evaluation = stored.results[0].evaluation
    if evaluation.limit is not None:
        raise InputError("these results are partial; score the whole split, without --limit")
    if not evaluation.suite:
        raise InputError("these predictions brought their own references; score them with --suite")
    rows = stored.named(listed(models)) if models else stored.rows
    chosen = _rankable(stored, rows, named=bool(models))
    if name and len(chosen) > 1:
        raise InputError("--name is for one system; choose it with --model")
    entries: dict[Path, Entry] = {}
    for seeds in chosen:
        entry = _entry(stored, seeds, name)
        if (path := _path(Path(board), entry)) in entries:
            raise InputError(
                f"two systems are named {entry.name}; add each with --model and --name"
            )
        entries[path] = entry
    for path, entry in entries.items():
        if path.exists() and not replace and not _same_scores(read_entry(path), entry):
            raise InputError(f"{path} has other scores for {entry.name}; pass --name or --replace")
    for path, entry in entries.items():
        write_json(path, entry.model_dump(mode="json"))
    return list(entries)


def _rankable(stored: StoredResults, rows: Rows, named: bool) -> list[list[Result]]:
    """Those that cannot be ranked are left out, unless they were named or there are no others."""
    comparer, refusals = Comparer(stored.store, stored.results, stored.examples), {}
    for row, seeds in rows.items():
        if seeds[0].info.oracle:
            refusals[row] = f"{row} was given gold evidence, so it cannot be ranked"
        elif why := comparer.suspicion(row):
            refusals[row] = f"{row} cannot be ranked: {why.removesuffix('.')}"
        elif _tops_by_pasting(stored, seeds):
            refusals[row] = f"{row} mostly pastes what it read, and faithfulness cannot rank that"
    for refusal in refusals.values():
        if named or len(refusals) == len(rows):
            raise InputError(refusal)
        say(f"Left out: {refusal}.")
    return [seeds for row, seeds in rows.items() if row not in refusals]


def _tops_by_pasting(stored: StoredResults, seeds: Sequence[Result]) -> bool:
    """An entry has no outputs, so only now can this be told."""
    comparer = Comparer(stored.store, seeds, stored.examples)
    metrics = {name: comparer.metrics[name] for name in comparer.shown if name in seeds[0].metrics}
    if not metrics:
        return False
    ranked_by = ranking_metric(
        {n: m.better for n, m in metrics.items()}, comparer.evaluation.headline
    )
    return metrics[ranked_by].rewards_pasting and pastes(comparer.comparison().systems[0])


def _entry(stored: StoredResults, seeds: Sequence[Result], name: str | None) -> Entry:
    first, examples = seeds[0], stored.examples.examples
    info, evaluation = first.info, first.evaluation
    comparer = Comparer(stored.store, seeds, stored.examples)
    origin = provenance(stored.store, seeds)
    (measured,) = comparer.measured.values()
    conversations = Conversations.named([example.conversation for example in examples])
    public = PathShortener(stored.results)
    overrides = public(info.overrides)
    finished, unsaid = stored.store.stage(first.output).manifest["finished"], []
    if info.label == info.system:
        unsaid = [f"{k}={value}" for k, value in overrides.items() if f"{k}=" not in info.label]
    try:
        return Entry(
            name=name or ",".join([public(info.label), *unsaid]),
            description=public(info.description),
            suite=evaluation.suite or "",
            split=evaluation.split or "",
            fingerprint=evaluation.fingerprint,
            variant=evaluation.variant,
            examples=len(examples),
            conversations=len(conversations),
            sizes=packed_sizes(conversations),
            floor=info.floor,
            preset=info.preset,
            source=info.source,
            seeds=[each.info.seed for each in seeds if each.info.seed is not None],
            overrides=overrides,
            headline=evaluation.headline,
            command=origin.command,
            hardware=cost_of(stored.store, first).hardware,
            versions=origin.versions,
            date=datetime.date.fromisoformat(finished[:10]),
            scores={
                public(metric): EntryScore.of(found, comparer.metrics[metric].better, conversations)
                for metric in comparer.shown
                if (found := measured.get(metric))
            },
        )
    except ValidationError as error:
        raise InputError(f"{info.label} makes no valid entry: {explain(error)}") from error


def _same_scores(old: AnyEntry, new: Entry) -> bool:
    return old.scores.keys() == new.scores.keys() and all(
        each.signature == new.scores[name].signature
        and math.isclose(each.value, new.scores[name].value)
        for name, each in old.scores.items()
    )


def slug(text: str) -> str:
    return re.sub(r"[^\w]+", "-", text, flags=re.ASCII).strip("-")[:60] or "entry"


def _path(board: Path, entry: Entry) -> Path:
    identity = hash_value([entry.name, entry.preset, entry.split, entry.fingerprint])[:6]
    name = slug(f"{entry.name} {entry.preset or ''}")
    return board / slug(entry.suite) / f"{name}-{identity}.json"
