"""The CMU_DoG suites: the official folders as they are, and the same without their leak."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from harness.files import hash_value
from harness.records import Turn
from harness.split import Split, conversation_of
from harness.suites.archives import Archive
from harness.suites.cmu_dog_files import FilmChat, FilmCorpus, read_corpus
from harness.suites.suite import Dataset, Suite

ARCHIVE = Archive(
    name="cmu_dog.zip",
    url="https://github.com/festvox/datasets-CMU_DoG/archive/"
    "618a14f27546165859305649aa84e6ac8710bb63.zip",
    sha256="f8ba8820cf86ee1c196b237b0cde80edba940e4ddea28c582830f6d098b3c769",
    size=8_452_268,
)
# Of the parsed content, so that the archive and any checkout of it agree.
_OFFICIAL_CONTENT = "29103f62748e11a1"


def load_as_distributed(data: Path | None) -> Dataset:
    dataset = _dataset(_read(data))
    warning = (
        "CMU_DoG's official folders repeat validation and test conversations in train, so "
        "memorising raises these scores. The cmu_dog suite has no such leak."
    )
    return replace(dataset, notes=(*dataset.notes, warning))


def load_without_duplicates(data: Path | None) -> Dataset:
    corpus = _read(data)
    source = _dataset(corpus)
    train, valid, test = (corpus.chats[name] for name in ("train", "valid", "test"))
    chats = {"train": _without(train, valid + test), "valid": valid, "test": _without(test, valid)}
    cleaned = _splits(corpus._replace(chats=chats))
    return replace(cleaned, notes=source.notes, variant=source.variant, source=source)


def _read(data: Path | None) -> FilmCorpus:
    return read_corpus(data or ARCHIVE.fetch())


@dataclass
class _Section:
    """The part of a `Document` that says whether the data is official."""

    id: str
    topic: str
    text: str


def _dataset(corpus: FilmCorpus) -> Dataset:
    chats = {name: [tuple(chat) for chat in folder] for name, folder in corpus.chats.items()}
    films = [[_Section(e.id, e.topic, e.text) for e in each] for each in corpus.films.values()]
    content = hash_value([films, chats])[:16]
    if content == _OFFICIAL_CONTENT:
        return _splits(corpus)
    note = f"This data ({content}) is not the official CMU_DoG: its scores compare with no others."
    return replace(_splits(corpus), notes=(note,), variant=content)


def _splits(corpus: FilmCorpus) -> Dataset:
    return Dataset(
        {name: partial(_split, corpus, name) for name in corpus.chats},
        blank_messages={
            name: sum(chat.blank_messages for chat in chats) for name, chats in corpus.chats.items()
        },
    )


def _without(chats: list[FilmChat], others: Iterable[FilmChat]) -> list[FilmChat]:
    """`chats` less those that have the id or the messages of one of `others`."""
    taken = {identity for chat in others for identity in _identities(chat)}
    return [chat for chat in chats if taken.isdisjoint(_identities(chat))]


def _identities(chat: FilmChat) -> tuple[object, object]:
    return chat.id, tuple([text for _, _, text, _ in chat.messages])


def _split(corpus: FilmCorpus, name: str) -> Split:
    chats = corpus.chats[name]
    unseen = chats if name == "train" else _without(chats, corpus.chats["train"])
    clean = {chat.id for chat in unseen}
    conversations = []
    for chat in chats:
        sections = corpus.films[chat.film]
        turns = [Turn(speaker, text, sections[part]) for _, speaker, text, part in chat.messages]
        labels = {
            speaker: {
                "leak": "clean" if chat.id in clean else "leaked",
                "document": "seen" if speaker in chat.saw_document else "unseen",
            }
            for speaker in {turn.speaker for turn in turns}
        }
        targets = [
            (f"{chat.id}_{index}", position, labels[speaker])
            for position, (index, speaker, _, _) in enumerate(chat.messages)
        ]
        conversations.append(conversation_of(chat.id, turns, targets[1:]))
    return Split(name, tuple(conversations))


CMU_DOG = Suite(
    description="CMU_DoG film chats, without the conversations that its splits share",
    load=load_without_duplicates,
    metrics=(
        "bleu-1", "bleu-2", "bleu-3", "bleu-4", "meteor", "doc-bleu",
        "ppl", "output-ppl", "avg-len", "f1", "rouge-l",
    ),
    floors=("echo", "generic", "lookup", "extract"),
    # Cheapest first, so that the report fills soon.
    models=("seq", "seqs", "transformer", "bctce", "pointer", "triple_channel", "itdd", "d3g"),
    slices=("document",),
    published=("triple-channel/3", "triple-channel/4"),
)  # fmt: skip

CMU_DOG_PAPER = replace(
    CMU_DOG,
    description="CMU_DoG's folders as papers use them; a tenth of test is also in train",
    load=load_as_distributed,
    slices=("leak", "document"),
)
