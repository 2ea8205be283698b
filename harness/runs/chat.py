"""`harness chat`: a conversation with a stored model about one document."""

from collections.abc import Sequence
from os import PathLike
from os.path import isfile
from pathlib import Path
from typing import cast

from harness.errors import InputError, unknown_name
from harness.records import Context, Document, Prediction, Turn
from harness.report.rows import named_rows
from harness.runs.options import check_device
from harness.runs.results import Result, current, load_results
from harness.runs.stage import MODEL_FOLDER
from harness.runs.store import MARKER, Store
from harness.suites.split import Split
from harness.systems.model import Model, Saves
from harness.systems.selection import choose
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
        opened, self.name, result = _find(Path(run), Path(store))
        self.entrant = result.entrant
        examples = Split.load("", opened.stage(result.stages["examples"]).folder)
        self._documents = examples.documents
        # Models may have learned who speaks first, so the user takes that part.
        speakers = [turn.speaker for talk in examples.conversations for turn in talk.turns]
        self._user, self._responder, *_ = dict.fromkeys([*speakers, "user", "model"])
        self.turns: list[Turn] = []
        self.turn_to(document)
        self._model = _load(opened, result, check_device(device))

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


def _find(run: Path, root: Path) -> tuple[Store, str, Result]:
    whole_store, one_stage = isfile(run / MARKER), isfile(run.resolve().parent.parent / MARKER)
    one_stage = one_stage and run.is_dir() and not whole_store
    store = Store.existing(
        run if whole_store else run.resolve().parent.parent if one_stage else root
    )
    results = [result for result in load_results(store) if "training" in result.stages]
    if one_stage:
        results = [each for each in results if each.stages["training"] == run.resolve().name]
    if not results:
        raise InputError(
            f"{run if one_stage else store.root} has no trained model; see `harness run`"
        )
    if one_stage:
        return store, results[-1].entrant.label, results[-1]
    rows = {name: seeds[0] for name, seeds in named_rows(current(results)).items()}
    if whole_store and len(rows) > 1:
        raise InputError(f"name a model of {run}, with --store {run}: {', '.join(rows)}")
    for name, result in sorted(rows.items(), key=lambda row: row[1].time, reverse=True):
        if whole_store or str(run) in (name, result.entrant.label):
            return store, name, result
    raise unknown_name("trained model", str(run), rows)


def _load(store: Store, result: Result, device: str) -> Model:
    entrant, trained = result.entrant, store.stage(result.stages["training"])
    if not trained.has_model:
        raise InputError(f"{entrant.label} was merged without weights; chat where it was trained")
    (choice,) = choose([entrant.system], entrant.settings)
    if trained.manifest["identity"]["model"]["code"][1] != choice.system.version:
        raise InputError(f"{entrant.system}'s code has changed since it was trained; run it again")
    if choice.system.uses_device:
        from harness.engine.devices import choose_device

        device = choose_device(device)
    (variant,) = choice.variants(None, [entrant.seed or 0], device)
    model = variant.build()
    cast(Saves, model).load(trained.folder / MODEL_FOLDER)
    return model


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
