"""From the user's dialogues to examples: each with its document, or with the collection."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

from harness.errors import InputError, name_some
from harness.notes import note
from harness.records import Context, Conversation, Document, Example, Grounding, Turn
from harness.suites.derived_grounding import GroundingGuesser
from harness.suites.library import Library
from harness.suites.own.dialogues import ASSISTANT, Dialogue, Message
from harness.suites.own.documents import Documents, cut_by_section
from harness.suites.own.quotes import Quotes
from harness.text import normalize

_UNUSED = (
    "Each system is given the document that a dialogue names, so {:,} groundings are not scored. "
    "To score them, put `retrieval = true` in suite.toml"
)
_DERIVED = (
    "{:,} responses have no grounding, so theirs were derived from them by similarity. Retrieval "
    "and grounding scores count those guesses, which favour word overlap. Give each its "
    "grounding, or null if it rests on no document"
)
_UNDERIVED = "{:,} responses have no grounding, and get none, as they share no word with a passage"
_REPEATED = "{:,} groundings are in several passages, any of which counts as gold"
_WIDENED = (
    "{:,} groundings are parts of sentences. Readers learn the whole sentences, and a span is "
    "scored against whichever of the two suits it"
)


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
    def __init__(
        self, documents: Documents, dialogues: Sequence[Dialogue], retrieves: bool
    ) -> None:
        self._documents = documents
        self._library = Library(documents.sources.values(), cut_by_section) if retrieves else None
        self._guesser = self._library and GroundingGuesser(self._library)
        self._whole = cache(self._whole_document)
        responses = [each.messages[n] for each in dialogues for n in each.responses]
        quoted = [normalize(each.grounding) for each in responses if each.grounding]
        self._quotes = self._library and Quotes(self._library, quoted)
        self._counts = Counter[str]()
        if quoted and not retrieves:
            self._counts[_UNUSED] = len(quoted)

    def note_groundings(self) -> None:
        """Of all the conversations that were built."""
        for sentence, count in self._counts.items():
            note(sentence.format(count))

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
            labels = tuple(sorted(dict(dialogue.labels + response.labels).items()))
            examples.append(Example(context, references, dialogue.id, labels, gold))
        return Conversation(dialogue.id, turns, tuple(examples))

    def _named(self, dialogue: Dialogue, message: Message) -> str | None:
        return message.document and self._documents.find(message.document, dialogue.place).id

    def _whole_document(self, name: str) -> Document:
        return Document(name, name, self._documents.sources[name].text)

    def _grounding(self, dialogue: Dialogue, place: int, document: str | None) -> Grounding | None:
        asked, response = dialogue.messages[place - 1 : place + 1]
        if not (self._quotes and self._guesser) or response.grounding == "":
            return None
        if response.grounding is None:
            guess = self._guesser.guess(response.text, asked.text, document)
            self._counts[_DERIVED if guess else _UNDERIVED] += 1
            return guess
        quote = normalize(response.grounding)
        if not (gold := self._quotes.grounding(quote, f"{asked.text} {response.text}", document)):
            remedy = "quote its words exactly, without markup"
            if doubtful := self._documents.doubtful:
                remedy += (
                    f", or move the documents to documents/ ({name_some(doubtful)} were not read)"
                )
            raise InputError(
                f"{dialogue.place}, message {response.number + 1}: the grounding {quote[:60]!r} is "
                f"not in {document or 'any document'}; {remedy}"
            )
        if self._quotes.is_repeated(quote, document):
            self._counts[_REPEATED] += 1
        if gold.quote:
            self._counts[_WIDENED] += 1
        return gold
