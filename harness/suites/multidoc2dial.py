"""The MultiDoc2Dial suites: one for each way of cutting passages."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import pairwise
from pathlib import Path

from harness.files import hash_file, hash_value
from harness.records import Context, Conversation, Example, Grounding, Labels, Turn
from harness.split import Split
from harness.suites.archives import Archive
from harness.suites.derived_grounding import GroundingGuesser
from harness.suites.library import Library
from harness.suites.multidoc2dial_files import (
    Corpus,
    ServiceDialogue,
    ServiceMessage,
    check_citations,
    read_corpus,
)
from harness.suites.passages import Cutter, cut_by_structure, cut_by_tokens
from harness.suites.suite import Dataset, Suite

ARCHIVE = Archive(
    name="multidoc2dial.zip",
    url="https://doc2dial.github.io/multidoc2dial/file/multidoc2dial.zip",
    sha256="f0c034c249663d7b3cb08b19cf2cc2c3d101372485be982621d4711931a1ce00",
    size=6_868_509,
)
DERIVED_NOTE = (
    "Some responses cite no span, so their groundings were derived from them by similarity. "
    "Retrieval and grounding scores are against those guesses."
)


def load(cut: Cutter, data: Path | None) -> Dataset:
    path = data or ARCHIVE.fetch()
    corpus = read_corpus(path)
    if path.is_file() and hash_file(path) == ARCHIVE.sha256:
        return dataset_of(corpus, cut)
    for name, dialogues in corpus.dialogues.items():
        check_citations(name, dialogues, {source.id: source for source in corpus.sources})
    dataset, content = dataset_of(corpus, cut), _content_hash(corpus)
    note = (
        f"This is another data set ({content}), not the official MultiDoc2Dial archive: "
        "its scores compare with no published ones."
    )
    return replace(dataset, notes=(note, *dataset.notes), variant=content)


def dataset_of(corpus: Corpus, cut: Cutter) -> Dataset:
    builder = cache(lambda: _SplitBuilder(Library(corpus.sources, cut)))
    queries = {name: list(_queries(dialogues)) for name, dialogues in corpus.dialogues.items()}
    # Dialogues were put together from segments, and one segment can be in several of them.
    trained = {(asked.text, answer.text) for asked, answer in queries.get("train", ())}

    def build(name: str) -> Split:
        seen = trained if name != "train" else set()
        return Split(name, tuple(builder().conversation(d, seen) for d in corpus.dialogues[name]))

    notes = (
        [] if all(answer.cited for own in queries.values() for _, answer in own) else [DERIVED_NOTE]
    )
    repeats = [
        f"{count:,} of the {len(own):,} {name} examples"
        for name, own in queries.items()
        if name != "train" and (count := sum((a.text, b.text) in trained for a, b in own))
    ]
    if repeats:
        notes.append(
            f"{' and '.join(repeats)} repeat a question and response of train word for word. "
            "Reports also score the new exchanges apart."
        )
    builders = {name: partial(build, name) for name in corpus.dialogues}
    return Dataset(builders, notes=tuple(notes), holds_out=True)


def _queries(
    dialogues: Iterable[ServiceDialogue],
) -> Iterator[tuple[ServiceMessage, ServiceMessage]]:
    return (pair for each in dialogues for pair in pairwise(each.messages) if _is_query(*pair))


def _content_hash(corpus: Corpus) -> str:
    sources = [[*each[:3], list(map(tuple, each.phrases.values()))] for each in corpus.sources]
    dialogues = {
        name: [[each.id, each.domain, list(map(tuple, each.messages))] for each in group]
        for name, group in corpus.dialogues.items()
    }
    return hash_value([sources, dialogues])[:16]


def _is_query(asked: ServiceMessage, answer: ServiceMessage) -> bool:
    answered = bool(answer.text) and answer.act != "respond_no_solution"
    return (asked.role, answer.role) == ("user", "agent") and answered


class _SplitBuilder:
    def __init__(self, library: Library) -> None:
        self._library, self._guesser = library, GroundingGuesser(library)

    def conversation(
        self, dialogue: ServiceDialogue, trained: set[tuple[str, str]]
    ) -> Conversation:
        """`trained` are the questions and responses of train, if this is of another split."""
        # A turn names no document: that would tell a system where to look.
        turns = tuple(Turn(message.role, message.text) for message in dialogue.messages)
        collection = self._library.collection
        examples = [
            Example(
                Context(f"{dialogue.id}_{asked.id}", turns[:place], answer.role, None, collection),
                (answer.text,),
                dialogue.id,
                _labels(dialogue, (asked.text, answer.text), trained),
                self._grounding(asked, answer),
            )
            for place, (asked, answer) in enumerate(pairwise(dialogue.messages), 1)
            if _is_query(asked, answer)
        ]
        return Conversation(dialogue.id, turns, tuple(examples))

    def _grounding(self, asked: ServiceMessage, answer: ServiceMessage) -> Grounding | None:
        document = next((name for name, _ in (*asked.cited, *answer.cited)), None)
        if document and answer.cited:
            return self._library.grounding(document, answer.cited)
        return self._guesser.guess(answer.text, asked.text, document)


def _labels(
    dialogue: ServiceDialogue, exchange: tuple[str, str], trained: set[tuple[str, str]]
) -> Labels:
    novelty = [("exchange", "repeated" if exchange in trained else "new")] if trained else []
    return ("domain", dialogue.domain), *novelty


MULTIDOC2DIAL = Suite(
    description="MultiDoc2Dial service dialogues, with passages cut by document structure",
    load=partial(load, cut_by_structure),
    metrics=("f1", "sacrebleu", "meteor", "rouge-l", "total", "em", "recall", "grounding"),
    floors=("echo", "generic", "lookup", "extract"),
    models=("rag", "fid", "emdr2", "g4_base", "g4_aug", "g4_fin", "g4", "g4_plus"),
    quick_models=("rag", "fid", "g4_base"),
    slices=("domain", "exchange"),
    split="validation",
    retriever="bm25",
    published=("g4/1", "g4/3"),
)

MULTIDOC2DIAL_TOKEN = replace(
    MULTIDOC2DIAL,
    description="multidoc2dial, with passages of 100 words",
    load=partial(load, cut_by_tokens),
)
