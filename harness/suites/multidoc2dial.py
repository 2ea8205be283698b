"""The MultiDoc2Dial suites: one for each way of cutting passages."""

from dataclasses import replace
from functools import cache, partial
from itertools import pairwise
from pathlib import Path

from harness.files import hash_file, hash_value
from harness.records import Context, Conversation, Example, Grounding, Turn
from harness.suites.archives import Archive
from harness.suites.derived_grounding import GroundingGuesser
from harness.suites.library import Library
from harness.suites.multidoc2dial_files import (
    Corpus,
    Dialogue,
    Message,
    check_citations,
    read_corpus,
)
from harness.suites.passages import Cutter, cut_by_structure, cut_by_tokens
from harness.suites.split import Split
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

    def build(name: str) -> Split:
        return Split(name, tuple(map(builder().conversation, corpus.dialogues[name])))

    unlabelled = any(
        _is_query(asked, answer) and not answer.cited
        for dialogues in corpus.dialogues.values()
        for dialogue in dialogues
        for asked, answer in pairwise(dialogue.messages)
    )
    builders = {name: partial(build, name) for name in corpus.dialogues}
    return Dataset(builders, notes=(DERIVED_NOTE,) * unlabelled, holds_out=True)


def _content_hash(corpus: Corpus) -> str:
    sources = [[*each[:3], list(map(tuple, each.phrases.values()))] for each in corpus.sources]
    dialogues = {
        name: [[each.id, each.domain, list(map(tuple, each.messages))] for each in group]
        for name, group in corpus.dialogues.items()
    }
    return hash_value([sources, dialogues])[:16]


def _is_query(asked: Message, answer: Message) -> bool:
    answered = bool(answer.text) and answer.act != "respond_no_solution"
    return (asked.role, answer.role) == ("user", "agent") and answered


class _SplitBuilder:
    def __init__(self, library: Library) -> None:
        self._library, self._guesser = library, GroundingGuesser(library)

    def conversation(self, dialogue: Dialogue) -> Conversation:
        # A turn names no document: that would tell a system where to look.
        turns = tuple(Turn(message.role, message.text) for message in dialogue.messages)
        labels, collection = (("domain", dialogue.domain),), self._library.collection
        examples = [
            Example(
                Context(f"{dialogue.id}_{asked.id}", turns[:place], answer.role, None, collection),
                (answer.text,),
                dialogue.id,
                labels,
                self._grounding(asked, answer),
            )
            for place, (asked, answer) in enumerate(pairwise(dialogue.messages), 1)
            if _is_query(asked, answer)
        ]
        return Conversation(dialogue.id, turns, tuple(examples))

    def _grounding(self, asked: Message, answer: Message) -> Grounding | None:
        document = next((name for name, _ in (*asked.cited, *answer.cited)), None)
        if document and answer.cited:
            return self._library.grounding(document, answer.cited)
        return self._guesser.guess(answer.text, asked.text, document)


MULTIDOC2DIAL = Suite(
    description="MultiDoc2Dial service dialogues, with passages cut by document structure",
    load=partial(load, cut_by_structure),
    metrics=("f1", "sacrebleu", "meteor", "rouge-l", "total", "em", "recall", "grounding"),
    floors=("echo", "generic", "lookup", "extract"),
    models=("rag", "fid", "emdr2", "g4_base", "g4_aug", "g4_fin", "g4", "g4_plus"),
    quick_models=("rag", "fid", "g4_base"),
    slices=("domain",),
    split="validation",
    retriever="bm25",
    published=("g4/1", "g4/3"),
)

MULTIDOC2DIAL_TOKEN = replace(
    MULTIDOC2DIAL,
    description="multidoc2dial, with passages of 100 words",
    load=partial(load, cut_by_tokens),
)
