import math
import subprocess
import sys
from collections import Counter

import pytest
from hypothesis import given, strategies as st

import harness
from harness.metrics.trigram import DISCOUNT, TrigramModel
from harness.records import Likelihood
from tests.support import measure, values, write_rows

OUTPUT, REFERENCE = "the cat was sat on the mat", "the cat sat on the mat"
OVERLAP = ["bleu-1", "bleu-4", "sacrebleu", "meteor", "rouge-l", "f1", "em"]


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        ("bleu-1", 85.71),
        ("bleu-2", 75.59),
        ("bleu-3", 61.14),
        ("bleu-4", 48.89),
        ("rouge-l", 92.31),
        ("meteor", 96.54),
    ],
)
def test_worked_example(metric, expected):
    assert measure(metric, [OUTPUT], [REFERENCE]) == pytest.approx(expected, abs=0.005)


def test_bleu_counts_words_not_characters():
    assert measure("bleu-1", ["silent"], ["listen"]) == 0


@pytest.mark.parametrize("metric", OVERLAP)
def test_an_empty_output_scores_zero(metric):
    assert measure(metric, ["", " \n"], [REFERENCE, "The..."]) == 0


def test_an_empty_output_stays_in_the_denominator_and_is_counted(cli):
    rows = [
        {"id": n, "prediction": p, "reference": "yes sir"} for n, p in enumerate(["yes sir", ""])
    ]
    (system,) = harness.score(write_rows("a.jsonl", rows)).systems
    assert (system.examples, system.scores["f1"].value, system.counts["empty"]) == (2, 50, 1)
    assert "1 empty outputs" in cli("score a.jsonl").out


@pytest.mark.parametrize(
    ("text", "altered"),
    [
        ("我很喜欢这部电影的结局", "我很喜欢这部电影的音乐"),
        ("ฉันชอบหนังเรื่องนี้มาก", "ฉันชอบหนังเรื่องนั้น"),
        ("мне очень нравится этот новый фильм", "мне очень нравится этот новый роман"),
    ],
)
def test_other_scripts_get_a_tokeniser_that_suits(text, altered):
    files = [
        write_rows(f"{name}.jsonl", [{"id": "1", "prediction": each, "reference": text}])
        for name, each in (("same", text), ("near", altered))
    ]
    same, near = harness.score(files, metrics=OVERLAP[:-1]).systems
    assert min(values(same).values()) > 99
    assert all(40 < value < 95 for value in values(near).values())
    assert all("script:characters" in score.signature for score in same.scores.values())


def test_perplexity_weighs_tokens_not_examples():
    likelihoods = [Likelihood(1, 1, "t"), Likelihood(12, 4, "t")]
    assert measure("ppl", [], ["a", "b"], likelihoods=likelihoods) == pytest.approx(13.46, abs=5e-3)


def test_bits_per_byte_is_for_open_vocabularies_and_the_unknown_rate_for_closed():
    opened, closed = [Likelihood(6 * math.log(2), 2, "t")], [Likelihood(1, 4, "t", unknown=1)]
    assert measure("bits-per-byte", [], ["é!"], likelihoods=opened) == pytest.approx(2)
    assert measure("unknown-rate", [], ["é!"], likelihoods=closed) == 25
    assert math.isnan(measure("bits-per-byte", [], ["é!"], likelihoods=closed))
    assert math.isnan(measure("unknown-rate", [], ["é!"], likelihoods=opened))


def test_meteor_finds_synonyms_with_no_nltk_data_and_no_network():
    program = """if True:
        import socket, nltk
        socket.socket, nltk.data.path[:] = None, []
        from harness.metrics.meteor import meteor
        print(meteor("Mr. Fox has a car.", "Mr. Fox has a auto."), meteor("a car", "a boat"))
    """
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert list(map(float, printed.split())) == pytest.approx([1 - 0.5 / 6**3, 0.25])


def test_meteor_does_not_import_scipys_statistics_and_leaves_nltk_whole():
    program = """if True:
        import sys
        from harness.metrics.meteor import meteor
        assert meteor("a car", "a boat") and "scipy.stats" not in sys.modules
        from nltk.metrics.association import BigramAssocMeasures
        print(BigramAssocMeasures.fisher(0, (1, 1), 2))
    """
    assert float(subprocess.check_output([sys.executable, "-c", program])) == pytest.approx(0.5)


def kneser_ney(train, history, word):
    """The textbook recursion, with dictionaries."""
    padded = [("<", "<", *sentence, ">") for sentence in train]
    tables = {3: Counter(s[i : i + 3] for s in padded for i in range(len(s) - 2))}
    tables[2] = Counter(gram[1:] for gram in tables[3])
    tables[1] = Counter(gram[1:] for gram in tables[2])
    probability = 1 / (len({word for sentence in train for word in sentence}) + 2)
    for order in (1, 2, 3):
        before = history[3 - order :]
        if after := {gram[-1]: n for gram, n in tables[order].items() if gram[:-1] == before}:
            own = max(after.get(word, 0) - DISCOUNT, 0)
            probability = (own + DISCOUNT * len(after) * probability) / sum(after.values())
    return probability


corpora = st.lists(st.text("abcd", max_size=6), min_size=1, max_size=6)


@given(corpora, st.text("abcde", max_size=6))
def test_the_trigram_model_is_interpolated_kneser_ney(train, sentence):
    padded = ("<", "<", *sentence, ">")
    steps = range(len(sentence) + 1)
    expected = [-math.log(kneser_ney(train, padded[i : i + 2], padded[i + 2])) for i in steps]
    assert TrigramModel(train).token_nll([sentence]).tolist() == pytest.approx(expected)


@given(corpora, st.text("abcde", max_size=2))
def test_the_trigram_models_probabilities_sum_to_one(train, history):
    model, endings = TrigramModel(train), [*set("".join(train)), "z", ""]
    total = sum(math.exp(-model.token_nll([history + end])[len(history)]) for end in endings)
    assert total == pytest.approx(1)
