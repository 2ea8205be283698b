"""`harness chat`: a conversation with a stored model about a document or a collection."""

from collections.abc import Sequence
from os import PathLike
from os.path import isfile
from pathlib import Path

from harness.errors import InputError, unknown_name
from harness.evidence import as_hits
from harness.languages import matching_words
from harness.records import Context, Document, Hit, Turn
from harness.runs.trained_models import find_trained, load_trained
from harness.specs import check_device
from harness.split import Split
from harness.text import normalize
from harness.userfiles.text import read_text


class Chat:
    """`run` is a model's name in `store`, or the folder of its training stage.

    `document` is a topic or a document id among the model's scored examples, or a text file.
    A system that retrieves takes none. After each of its replies, `cited` is the passage that it
    read which shares the most words with the reply.
    """

    def __init__(
        self,
        run: str | PathLike[str],
        document: str | PathLike[str] | None = None,
        *,
        store: str | PathLike[str] = "runs",
        device: str = "auto",
    ) -> None:
        opened, self.name, result = find_trained(Path(run), Path(store))
        self.info = result.info
        examples = Split.load("", opened.stage(result.stages["examples"]).folder)
        self._documents, self.collection = examples.documents, examples.collection
        # Models may have learned who speaks first, so the user takes that part.
        speakers = [turn.speaker for talk in examples.conversations for turn in talk.turns]
        self._user, self._responder, *_ = dict.fromkeys([*speakers, "user", "model"])
        self.turns: list[Turn] = []
        self.document: Document | None = None
        self.cited: Hit | None = None
        if document or not self.collection:
            self.turn_to(document)
        if self.collection:
            self._user, self._responder = "user", examples.examples[0].context.responder
        self._model = load_trained(opened, result, check_device(device))

    def turn_to(self, document: str | PathLike[str] | None) -> None:
        """Go on about another document. Earlier turns keep theirs."""
        if self.collection:
            raise InputError(f"{self.name} searches its suite's passages, and takes no document")
        self.document = _choose_document(self._documents, str(document or ""))

    def next_section(self) -> None:
        if not self.document:
            raise InputError(f"{self.name} searches its suite's passages, and has no sections")
        sections = [each for each in self._documents if each.topic == self.document.topic]
        if self.document not in sections[:-1]:
            raise InputError(f"{self.document.topic} has no further section")
        self.document = sections[sections.index(self.document) + 1]

    def reply(self, message: str) -> str:
        self.turns.append(Turn(self._user, normalize(message), self.document))
        name, turns = f"chat_{len(self.turns)}", tuple(self.turns)
        context = Context(name, turns, self._responder, self.document, self.collection)
        (response,) = self._model.generate([context])
        text, read = response.text, as_hits(response.passages or ())[: self.info.passages_read]
        self.cited = max(read, key=lambda hit: _shared_words(text, hit), default=None)
        self.turns.append(Turn(self._responder, normalize(text), self.document))
        return text


def _shared_words(text: str, hit: Hit) -> int:
    return len(set(matching_words(text)) & set(matching_words(hit.passage.text)))


def _choose_document(documents: Sequence[Document], wanted: str) -> Document:
    for document in documents:
        if wanted.casefold() in (document.id.casefold(), document.topic.casefold()):
            return document
    if isfile(wanted):
        if text := normalize(read_text(Path(wanted))):
            return Document(wanted, Path(wanted).stem, text)
        raise InputError(f"{wanted} is empty")
    topics = sorted({document.topic for document in documents})
    if not wanted:
        raise InputError(f"choose a --document: a text file, or one of {', '.join(topics)}")
    raise unknown_name("document or file", wanted, topics)
