"""From the user's dialogues to examples: each with its document, or with the collection."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from harness.errors import InputError, name_some
from harness.notes import note
from harness.records import Chunk, Context, Conversation, Document, Example, Grounding, Turn
from harness.suites.derived_grounding import GroundingGuesser
from harness.suites.library import Library
from harness.suites.own.dialogues import Dialogue, Message
from harness.suites.own.documents import Documents, cut_by_section
from harness.suites.own.quotes import Quotes
from harness.text import normalize
from harness.userfiles.messages import ASSISTANT
from harness.userfiles.qrels import Relevant, graded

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
_GIVEN = "{:,} examples have contexts, which every system is given to read"
_NOT_GIVEN = "The suite has documents, so the contexts of {:,} examples are not read"
_ABSENT = (
    "{:,} gold passages are not among the documents, so no system that searches these finds them"
)
_REPEATED = "{:,} groundings are in several passages, any of which counts as gold"
_WIDENED = (
    "{:,} groundings are parts of sentences. Readers learn the whole sentences, and a span is "
    "scored against whichever of the two suits it"
)


def names_documents(dialogues: Sequence[Dialogue]) -> bool:
    """Whether every response has a document. If only some have, the intent is unclear."""
    places = {bool(d.messages[n].documents): d.place for d in dialogues[::-1] for n in d.responses}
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
        if quoted and not documents.sources:
            raise InputError(
                f"the grounding {quoted[0][:60]!r} quotes a document, and there is none"
            )
        if quoted and not retrieves:
            self._counts[_UNUSED] = len(quoted)

    def note_groundings(self) -> None:
        """Of all the conversations that were built."""
        for sentence, count in self._counts.items():
            note(sentence.format(count))

    def conversation(self, dialogue: Dialogue) -> Conversation:
        """With retrieval, a named document is a gold label, which no context may hold."""
        names = [self._named(dialogue, each) for each in dialogue.messages]
        read = [None if self._library or not each else self._whole(each) for each in names]
        pairs = zip(dialogue.messages, read, strict=True)
        said = [Turn(each.role, each.text, document) for each, document in pairs]
        collection, examples = self._library and self._library.collection, []
        talk = dialogue.conversation or dialogue.id
        for place in dialogue.responses:
            response = dialogue.messages[place]
            context = Context(
                dialogue.example_id(place),
                tuple(turn for turn in said[:place] if turn.text),
                ASSISTANT,
                read[place],
                collection or None,
                chunks=self._given(response),
            )
            references = tuple(dict.fromkeys(filter(None, (response.text, *response.others))))
            gold = self._gold(dialogue, place, names[place])
            labels = tuple(sorted(dict(dialogue.labels + response.labels).items()))
            examples.append(Example(context, references, talk, labels, gold, response.answerable))
        return Conversation(dialogue.id, tuple(t for t in said if t.text), tuple(examples))

    def _named(self, dialogue: Dialogue, message: Message) -> tuple[str, ...]:
        found = (self._documents.find(each, dialogue.place).id for each in message.documents)
        return tuple(dict.fromkeys(found))

    def _whole_document(self, names: tuple[str, ...]) -> Document:
        """Several are read as one."""
        name, sources = " + ".join(names), [self._documents.sources[each] for each in names]
        headings, at = [], 0
        for source in sources:
            headings += [(at + start, at + end) for start, end in source.headings]
            at += len(source.text) + 1
        return Document(name, name, " ".join(each.text for each in sources), tuple(headings))

    def _given(self, response: Message) -> tuple[Chunk, ...] | None:
        if response.contexts is not None:
            self._counts[_NOT_GIVEN if self._documents.sources else _GIVEN] += 1
        return None if self._documents.sources else response.contexts

    def _gold(self, dialogue: Dialogue, place: int, documents: tuple[str, ...]) -> Grounding | None:
        """What the user quotes or names, or else a guess."""
        response = dialogue.messages[place]
        relevant = self._relevant(response.gold)
        if not self._library:
            return Grounding("", relevant=relevant) if relevant else None
        if response.grounding:
            quoted = self._quoted(dialogue, place, documents)
            return replace(quoted, relevant=relevant) if relevant else quoted
        if not relevant and (response.grounding == "" or response.answerable is False):
            return None
        guessable = response.text and len(documents) < 2
        if not relevant and guessable and self._documents.chunks.isdisjoint(documents):
            assert self._guesser
            asked, document = dialogue.messages[place - 1], documents[0] if documents else None
            guess = self._guesser.guess(response.text, asked.text, document)
            self._counts[_DERIVED if guess else _UNDERIVED] += 1
            return guess
        if not (relevant := relevant or graded(dict.fromkeys(documents, 1))):
            return None
        held = [name for name, _ in relevant if name in self._library.by_document]
        passages = sorted(each.id for name in held for each in self._library.by_document[name])
        return Grounding("", held[0] if held else None, tuple(passages), relevant=relevant)

    def _relevant(self, gold: Relevant) -> Relevant:
        """As trec_eval does, a gold passage that the collection lacks still counts."""
        grades = {}
        for typed, grade in gold:
            name = self._documents.id_of(typed)
            if self._documents.sources and not name:
                self._counts[_ABSENT] += 1
            grades[name or typed] = grade
        return graded(grades)

    def _quoted(self, dialogue: Dialogue, place: int, documents: tuple[str, ...]) -> Grounding:
        assert self._quotes
        asked, response = dialogue.messages[place - 1 : place + 1]
        quote, said = normalize(response.grounding or ""), f"{asked.text} {response.text}"
        for document in documents or [None]:
            if gold := self._quotes.grounding(quote, said, document):
                break
        else:
            remedy = "quote its words exactly, without markup"
            if doubtful := self._documents.doubtful:
                remedy += (
                    f", or move the documents to documents/ ({name_some(doubtful)} were not read)"
                )
            raise InputError(
                f"{dialogue.place}, message {response.number + 1}: the grounding {quote[:60]!r} is "
                f"not in {' or '.join(documents) or 'any document'}; {remedy}"
            )
        if self._quotes.is_repeated(quote, document):
            self._counts[_REPEATED] += 1
        if gold.quote:
            self._counts[_WIDENED] += 1
        return gold
