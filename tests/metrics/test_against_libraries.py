"""Each metric equals the library that defines it, on awkward text."""

import re
import string
from collections import Counter
from itertools import chain
from statistics import mean
from types import SimpleNamespace

import pytest
from hypothesis import given, settings, strategies as st
from nltk.tokenize import NLTKWordTokenizer, word_tokenize
from nltk.translate.meteor_score import meteor_score
from nltk.util import ngrams
from rouge_score.rouge_scorer import RougeScorer
from sacrebleu.metrics import BLEU

from harness.languages import Spelling, spelling_of
from harness.metrics.lexicon import lexicon
from harness.records import Document
from harness.text import detokenize, normalize, tokens_13a, words
from tests.support import measure

WORDS = (  # noqa: SIM905
    "the The a an cat cats sat sit film movie films big large ran run running geese goose good "
    "well I it Mr. U.S. e.g. J. cannot gonna wanna don't it's 'tis Amélie 8.6/10 1,000 3-4 7 x"
).split()
MARKS = [*".,;:!?\"'()[]<>-*$%&`«»“”’—", "...", "--", "''", "&amp;", "<skipped>", "'s", "n't"]
pieces = st.sampled_from([*(f" {word}" for word in WORDS * 2), *WORDS, *MARKS, *[" "] * 20])
texts = st.lists(pieces, max_size=18).map("".join).map(normalize)


@st.composite
def corpora(draw):
    """Predictions and their references. Some share long stretches, so that high orders match."""
    count = draw(st.integers(1, 3))
    predictions = draw(st.lists(texts, min_size=1, max_size=4))
    references = [
        [
            normalize(f"{text[draw(st.integers(0, 40)) :]} {draw(texts)}") or "it"
            for _ in range(count)
        ]
        for text in predictions
    ]
    return predictions, references


# Where the references are of another language, our words differ from the libraries' on purpose.
english_corpora = corpora().filter(
    lambda corpus: spelling_of(tuple(chain(*corpus[1]))) == Spelling()
)


def by_column(references):
    return [list(column) for column in zip(*references, strict=True)]


@given(corpora(), st.integers(1, 4), st.sampled_from(["13a", "whitespace", "intl", "char"]))
def test_bleu_n(corpus, order, tokenizer):
    predictions, references = corpus
    library = BLEU(
        lowercase=True,
        tokenize="none" if tokenizer == "whitespace" else tokenizer,
        smooth_method="none",
        max_ngram_order=order,
    )
    expected = library.corpus_score(predictions, by_column(references)).score
    assert measure(f"bleu-{order},tokenizer={tokenizer}", *corpus) == pytest.approx(expected)


@given(corpora())
def test_sacrebleu(corpus):
    expected = BLEU().corpus_score(corpus[0], by_column(corpus[1])).score
    assert measure("sacrebleu", *corpus) == pytest.approx(expected)


@given(english_corpora)
def test_rouge_l(corpus):
    library = RougeScorer(["rougeL"])
    scores = [library.score_multi(r, p)["rougeL"].fmeasure for p, r in zip(*corpus, strict=True)]
    assert measure("rouge-l", *corpus) == pytest.approx(100 * mean(scores))


def squad_words(text):
    text = "".join(letter for letter in text.lower() if letter not in string.punctuation)
    return re.sub(r"\b(a|an|the)\b", " ", text).split()


def squad_f1(prediction, reference):
    predicted, wanted = squad_words(prediction), squad_words(reference)
    shared = (Counter(predicted) & Counter(wanted)).total()
    return shared and 2 / (len(predicted) / shared + len(wanted) / shared)


@given(english_corpora)
def test_f1_and_em(corpus):
    pairs = list(zip(*corpus, strict=True))
    f1 = [max(squad_f1(p, each) for each in r) for p, r in pairs]
    em = [bool(p) and squad_words(p) in map(squad_words, r) for p, r in pairs]
    assert measure("f1", *corpus) == pytest.approx(100 * mean(f1))
    assert measure("em", *corpus) == pytest.approx(100 * mean(em))


@given(corpora())
def test_doc_bleu_and_length_are_sacrebleus_precision_and_count(corpus):
    predictions, references = corpus
    texts = [each[0] for each in references]
    library = BLEU(lowercase=True, smooth_method="none").corpus_score(predictions, [texts])
    documents = [Document("", "", text) for text in texts]
    unrelated = ["it"] * len(texts)
    found = measure("doc-bleu", predictions, unrelated, documents)
    assert found == pytest.approx(library.precisions[0])
    assert measure("avg-len", *corpus) == pytest.approx(library.sys_len / len(predictions))


@given(corpora(), st.integers(1, 2))
def test_distinct(corpus, order):
    found = [gram for text in corpus[0] for gram in ngrams(words(text), order)]
    expected = 100 * len(set(found)) / max(len(found), 1)
    assert measure(f"distinct-{order}", *corpus) == pytest.approx(expected)


@given(corpora())
def test_total(corpus):
    parts = [measure(name, *corpus) for name in ("f1", "sacrebleu", "meteor", "rouge-l")]
    assert measure("total", *corpus) == pytest.approx(sum(parts))


@settings(max_examples=500)
@given(texts)
def test_13a_by_chunk_equals_13a_of_the_whole(text):
    assert tokens_13a(text) == BLEU().tokenizer(text).split()


@given(texts)
def test_detokenizing_keeps_the_tokens(text):
    tokens = words(text)
    assert words(detokenize(tokens)) == words(" ".join(tokens))


def test_detokenizing_reads_naturally():
    text = 'yes, it got 8.6/10 (and 90%)! he said "wow" in 2010. 5 stars'
    assert detokenize(words(text)) == text
    assert detokenize(["1", ".", "5"]) == "1. 5"


def tokenize_whole_sentences(text):
    sentences = lexicon()._sentences(text)
    return [token for each in sentences for token in NLTKWordTokenizer().tokenize(each)]


@settings(max_examples=1500)
@given(texts)
def test_word_tokens_by_chunk_equal_nltks(text):
    assert lexicon().tokens(text) == [token.lower() for token in tokenize_whole_sentences(text)]


class ShippedWordNet:
    def synsets(self, word):
        lemmas = [SimpleNamespace(name=lambda n=name: n) for name in lexicon().synonyms(word)]
        return [SimpleNamespace(lemmas=lambda: lemmas)]


def nltk_meteor(corpus, tokenize, **options):
    pairs = zip(*corpus, strict=True)
    return 100 * mean(meteor_score(map(tokenize, r), tokenize(p), **options) for p, r in pairs)


@given(corpora())
def test_meteor_aligns_as_nltk_does(corpus):
    expected = nltk_meteor(corpus, tokenize_whole_sentences, wordnet=ShippedWordNet())
    assert measure("meteor", *corpus) == pytest.approx(expected)


@pytest.mark.usefixtures("nltk_data")
@given(corpora())
def test_meteor_with_nltks_own_data(corpus):
    assert measure("meteor", *corpus) == pytest.approx(nltk_meteor(corpus, word_tokenize))


@pytest.mark.usefixtures("nltk_data")
def test_the_shipped_synonyms_are_wordnets():
    from nltk.corpus import wordnet

    lemmas = sorted(wordnet.all_lemma_names())[::97]
    for word in [*(w + end for w in lemmas for end in ("", "s", "ing", "er")), "geese", "ran"]:
        names = {name for synset in wordnet.synsets(word) for name in synset.lemma_names()}
        usable = {name for name in names if "_" not in name and name == name.lower()}
        assert lexicon().synonyms(word) == usable | {word}
