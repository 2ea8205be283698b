from harness.engine.inputs import Encoder
from harness.engine.vocabulary import END, SPECIAL_TOKENS, START, UNKNOWN, Vocabulary
from harness.records import Context, Document, Turn
from harness.settings import NetworkSettings
from harness.split import Split, conversation_of

WORDS = Vocabulary((*SPECIAL_TOKENS, *"abcde"), ("x", "y"))
ENCODER = Encoder(WORDS, NetworkSettings())


def context(*texts):
    return Context("", tuple(Turn("xy"[n % 2], text) for n, text in enumerate(texts)), "y")


def test_the_vocabulary_has_repeated_words_and_all_the_documents():
    document = Document("d", "t", "Rare film")
    turns = [Turn("x", text, document) for text in ("Once twice", "TWICE!", "ok !")]
    talk = conversation_of("c", turns, [("1", 1, {}), ("2", 2, {})])
    tokens = Vocabulary.build(Split("train", (talk,))).tokens
    assert tokens == (*SPECIAL_TOKENS, "!", "twice", "film", "rare")


def test_history_is_the_three_turns_before_the_last():
    item = ENCODER.context(context(*"abcde"))
    assert [WORDS.decode(turn.tokens) for turn in (*item.history, item.utterance)] == list("bcde")
    assert [turn.speaker for turn in item.history] == [2, 1, 2]
    assert item.flags == ()


def test_an_empty_history_or_document_is_one_start_token():
    item = ENCODER.context(context("a"))
    assert [part.tokens.tolist() for part in (*item.history, item.document)] == [[START], [START]]


def test_a_huge_message_is_capped_and_the_newest_turn_kept():
    item = ENCODER.context(context("a " * 8411, "b c"))
    assert (len(item.history[0].tokens), WORDS.decode(item.utterance.tokens)) == (50, "b c")
    assert item.flags == ("cut-turn",)


def test_a_reference_is_whole_unless_capped_for_training():
    whole = ENCODER.example(context("a"), "zebra " * 300).target
    assert whole.tokens.tolist() == [UNKNOWN] * 300 + [END]
    capped = ENCODER.example(context("a"), "zebra " * 300, cap=200)
    assert (capped.target.tokens.tolist(), capped.flags) == ([UNKNOWN] * 200, ("cut-target",))
