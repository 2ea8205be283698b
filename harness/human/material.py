"""What a rater sees of each system: its response and what it read, with no trace of who it is."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median_low

from harness.files import hash_value
from harness.metrics.disguise import disguise, disguise_answer, tidy_lines
from harness.metrics.markers import cut_markers
from harness.metrics.outputs import Outputs
from harness.metrics.shown import cited
from harness.notes import note
from harness.records import Chunk, Example
from harness.runs.scoring_stages import stored_outputs, with_passages
from harness.store.outputs import read_predictions
from harness.store.results import Result
from harness.store.selection import StoredResults


@dataclass(frozen=True)
class Shown:
    """The response cites its `contexts` by their places, from 1. None means none are recorded."""

    response: str
    contexts: tuple[str, ...] | None = None


@dataclass(frozen=True)
class _Said:
    text: str
    read: Sequence[Chunk] | None


# By example and system.
Material = dict[str, dict[str, Shown]]


def material_of(
    stored: StoredResults,
    systems: Mapping[str, Result | None],
    examples: Sequence[Example],
    seed: int,
) -> Material:
    """A system without a result is the reference."""
    outputs = {name: _outputs(stored, result) for name, result in systems.items() if result}
    places = {each.id: place for place, each in enumerate(stored.examples.examples)}
    has_contexts = any(each.context.chunks is not None for each in examples) or any(
        read is not None for own in outputs.values() for read in own.contexts
    )
    # Systems on a collection or a document may write in tokens, which only `disguise` hides.
    is_assistant = not stored.results[0].evaluation.suite or (
        has_contexts and not stored.examples.collection
    )
    hide = disguise_answer if is_assistant else disguise
    material: Material = {}
    for example in examples:
        place, rng = places[example.id], random.Random(hash_value([seed, example.id]))
        given = {
            name: _Said(own.predictions[place], _or_gold(own.read[place], example))
            for name, own in outputs.items()
        }
        said = {name: given.get(name) or _reference(example, given, rng) for name in systems}
        shown = _renumbered(said, rng) if has_contexts else {n: Shown(said[n].text) for n in said}
        material[example.id] = {n: Shown(hide(s.response), s.contexts) for n, s in shown.items()}
    if has_contexts:
        _note_what_shows(material, list(systems))
        lacking = (each.context.chunks is None and not _gold(each) for each in examples)
        if None in systems.values() and any(lacking):
            note(
                "Where the reference has no contexts of its own, it is shown with those of a "
                "random system, which need not support it"
            )
    return material


def _outputs(stored: StoredResults, result: Result) -> Outputs:
    folder = stored.store.stage(result.output).folder
    outputs = stored_outputs(folder, stored.examples, None, False)
    if evidence := result.stages.get("evidence"):
        ranked = read_predictions(stored.store.stage(evidence).folder)
        return with_passages(outputs, ranked, result.info.passages_read)
    return outputs


def _gold(example: Example) -> Sequence[Chunk]:
    """What the reference was written from, as far as that is known."""
    collection, grounding = example.context.collection, example.grounding
    if collection and grounding:
        return [Chunk(collection[each].text) for each in sorted(grounding.sources)]
    return Outputs([example]).read[0] or []


def _or_gold(read: Sequence[Chunk] | None, example: Example) -> Sequence[Chunk] | None:
    return (_gold(example) or None) if read is None else read


def _reference(example: Example, others: Mapping[str, _Said], rng: random.Random) -> _Said:
    """It gets as many contexts as a random system has, since their number would give it away."""
    text, gold = example.references[0], _gold(example)
    model = rng.choice([each.read for each in others.values() if each.read] or [None])
    if model is None:
        return _Said(text, gold or next(iter(others.values())).read)
    if example.context.chunks is None:  # its markers, if any, point at a list that nobody has
        text = cut_markers(text, [each.id for each in model])[0]
    known = {each.text for each in gold}
    filling = [each for each in model if each.text not in known]
    return _Said(text, [*gold, *filling[: max(len(model) - len(gold), 0)]])


def _renumbered(said: Mapping[str, _Said], rng: random.Random) -> dict[str, Shown]:
    """Ids and ranks would tell retrievers apart, so all lists get numbers in one random order."""
    texts = {name: [tidy_lines(c.text) for c in each.read or ()] for name, each in said.items()}
    order = list(dict.fromkeys(text for own in texts.values() for text in own))
    if len({tuple(own) for own in texts.values() if own}) > 1:
        rng.shuffle(order)
    shown = {}
    for name, each in said.items():
        own = set(texts[name])
        numbers = {text: n for n, text in enumerate(filter(own.__contains__, order), 1)}
        if each.read is None:
            shown[name] = Shown(each.text)
        else:
            by_place = dict(enumerate(numbers[text] for text in texts[name]))
            shown[name] = Shown(cited(each.text, each.read, by_place), tuple(numbers))
    return shown


def _note_what_shows(material: Material, systems: Sequence[str]) -> None:
    usual = {}
    for name in systems:
        lists = [own[name].contexts for own in material.values()]
        counts = [len(each) for each in lists if each is not None]
        usual[name] = str(median_low(counts)) if counts else "not recorded"
    if len(set(usual.values())) > 1:
        listed = "; ".join(f"{name}: {count}" for name, count in usual.items())
        note(f"Raters may tell the systems apart by their usual number of contexts ({listed})")
