"""`harness chat`: a conversation with a stored model about one document."""

from collections.abc import Sequence
from os import PathLike
from os.path import isfile
from pathlib import Path

from harness.errors import InputError, unknown_name
from harness.records import Context, Document, Prediction, Turn
from harness.runs.options import check_device
from harness.runs.trained_models import find_trained, load_trained
from harness.suites.split import Split
from harness.text import normalize
from harness.userfiles.text import read_text


class Chat:
    """`run` is a model's name in `store`, or the folder of its training stage.

    `document` is a topic or a document id among the model's scored examples, or a text file.
    """

    def __init__(
        self,
        run: str | PathLike[str],
        document: str | PathLike[str] | None,
        *,
        store: str | PathLike[str] = "runs",
        device: str = "auto",
    ) -> None:
        opened, self.name, result = find_trained(Path(run), Path(store))
        self.entrant = result.entrant
        examples = Split.load("", opened.stage(result.stages["examples"]).folder)
        self._documents = examples.documents
        # Models may have learned who speaks first, so the user takes that part.
        speakers = [turn.speaker for talk in examples.conversations for turn in talk.turns]
        self._user, self._responder, *_ = dict.fromkeys([*speakers, "user", "model"])
        self.turns: list[Turn] = []
        self.turn_to(document)
        self._model = load_trained(opened, result, check_device(device))

    def turn_to(self, document: str | PathLike[str] | None) -> None:
        """Go on about another document. Earlier turns keep theirs."""
        self.document = _choose_document(self._documents, str(document or ""))

    def next_section(self) -> None:
        sections = [each for each in self._documents if each.topic == self.document.topic]
        if self.document not in sections[:-1]:
            raise InputError(f"{self.document.topic} has no further section")
        self.document = sections[sections.index(self.document) + 1]

    def reply(self, message: str) -> str:
        self.turns.append(Turn(self._user, normalize(message), self.document))
        context = Context(
            f"chat_{len(self.turns)}", tuple(self.turns), self._responder, self.document
        )
        (response,) = self._model.generate([context])
        text = response.text if isinstance(response, Prediction) else response
        self.turns.append(Turn(self._responder, normalize(text), self.document))
        return text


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
