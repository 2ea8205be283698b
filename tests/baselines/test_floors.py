import subprocess
import sys

from baselines.floors import Echo, Extract, Generic, Lookup
from harness.model import Training
from harness.records import Context, Document, Turn
from harness.split import Split, conversation_of
from tests.suites.folders import exchange, write, write_suite

SHARK = Document("1", "shark", 'Dr. Fin met J. Gill at sea. "The boat is small." It sank in 1975!')
SNOW = Document("2", "snow", "It is cold.")


def context(document, *texts):
    return Context("", tuple(Turn("a", text) for text in texts), "b", document)


def fitted(model):
    chats = [
        (SHARK, ["hello", "who is the hero", "the sheriff"]),
        (SHARK, ["good morning", "who is the hero", "the fish"]),
        (SNOW, ["hello", "who is the hero", "the queen"]),
    ]
    talks = tuple(
        conversation_of(str(n), [Turn("a", t, page) for t in texts], [("1", 1, {}), ("2", 2, {})])
        for n, (page, texts) in enumerate(chats)
    )
    model.fit(Training(Split("train", talks), Split("valid", ()), 0, None))
    return model


def test_echo():
    assert Echo().generate([context(None, "old", "new"), context(None)]) == ["new", ""]


def test_generic():
    assert fitted(Generic()).generate([context(SNOW, "anything")]) == ["who is the hero"]


def test_lookup_matches_the_last_two_messages_within_the_topic():
    contexts = [
        context(SHARK, "good morning", "hello", "the hero?"),
        context(SHARK, "hello", "good morning", "the hero?"),
        context(SNOW, "good morning", "the hero?"),
        context(None, "good morning", "the hero?"),
        context(SNOW, "zzz"),
    ]
    expected = ["the sheriff", "the fish", "the queen", "the fish", "who is the hero"]
    assert fitted(Lookup()).generate(contexts) == expected


def test_extract_gives_the_best_whole_sentence():
    contexts = [context(SHARK, "boat", text) for text in ("Gill?", "small boat", "1975", "z")]
    first = "Dr. Fin met J. Gill at sea."
    found = Extract().generate([*contexts, context(None, "boat")])
    assert found == [first, '"The boat is small."', "It sank in 1975!", first, ""]


def test_searching_does_not_start_jax():
    write("jax/__init__.py", "")
    write("jax/lax.py", "raise SystemExit('JAX was started')")
    write_suite({"a.md": "At nine."}, [exchange("a", "When?", "At nine.")])
    # The working folder comes first on the path of `python -m`.
    command = "-m harness run --suite mine --model bm25 --metric mrr"
    subprocess.run([sys.executable, *command.split()], check=True, capture_output=True)
