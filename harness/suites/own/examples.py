"""From the user's dialogues to examples: each with its document, or with the collection."""

from collections.abc import Sequence
from functools import cache

from harness.errors import InputError
from harness.records import Context, Conversation, Document, Example, Grounding, Turn
from harness.suites.derived_grounding import GroundingGuesser
from harness.suites.library import Library
from harness.suites.own.dialogues import ASSISTANT, Dialogue, Message
from harness.suites.own.documents import Documents, cut_by_section
from harness.text import normalize


def names_documents(dialogues: Sequence[Dialogue]) -> bool:
    """Whether every response has a document. If only some have, the intent is unclear."""
    places = {bool(d.messages[n].document): d.place for d in dialogues[::-1] for n in d.responses}
    if len(places) > 1:
        raise InputError(
            f"{places[True]} names its document and {places[False]} does not; name one for every "
            "dialogue, or put `retrieval = true` in suite.toml"
        )
    return True in places


class ExampleBuilder:
    def __init__(self, documents: Documents, retrieves: bool) -> None:
        self._documents = documents
        self._library = Library(documents.sources.values(), cut_by_section) if retrieves else None
        self._guesser = self._library and GroundingGuesser(self._library)
        self._whole = cache(self._whole_document)

    def conversation(self, dialogue: Dialogue) -> Conversation:
        """With retrieval, a named document is a gold label, which no context may hold."""
        names = [self._named(dialogue, each) for each in dialogue.messages]
        turns = tuple(
            Turn(each.role, each.text, None if self._library or not name else self._whole(name))
            for each, name in zip(dialogue.messages, names, strict=True)
        )
        collection, examples = self._library and self._library.collection, []
        for place in dialogue.responses:
            response = dialogue.messages[place]
            name = f"{dialogue.id}_{response.number}"
            context = Context(
                name, turns[:place], ASSISTANT, turns[place].document, collection or None
            )
            references = tuple(dict.fromkeys((response.text, *response.others)))
            gold = self._grounding(dialogue, place, names[place])
            examples.append(Example(context, references, dialogue.id, dialogue.labels, gold))
        return Conversation(dialogue.id, turns, tuple(examples))

    def _named(self, dialogue: Dialogue, message: Message) -> str | None:
        return message.document and self._documents.find(message.document, dialogue.place).id

    def _whole_document(self, name: str) -> Document:
        return Document(name, name, self._documents.sources[name].text)

    def _grounding(self, dialogue: Dialogue, place: int, document: str | None) -> Grounding | None:
        if not (self._library and self._guesser):
            return None
        asked, response = dialogue.messages[place - 1 : place + 1]
        if not response.grounding:
            return self._guesser.guess(response.text, asked.text, document)
        quote, sources = normalize(response.grounding), self._library.sources
        for source in [sources[document]] if document else sources.values():
            if (start := source.text.find(quote)) >= 0:
                touched = [
                    (source.id, name)
                    for name, phrase in source.phrases.items()
                    if phrase.start < start + len(quote) and phrase.end > start
                ]
                if touched:
                    return self._library.grounding(source.id, touched, exact=True)
        raise InputError(
            f"{dialogue.place}, message {response.number + 1}: the grounding {quote[:60]!r} is not "
            f"in {document or 'any document'}; quote its words exactly, without markup"
        )
