from itertools import product

import pytest
import torch

from harness.engine import decoding
from harness.engine.decoding import SpecialTokens, decode
from harness.engine.vocabulary import END, PAD, START, UNKNOWN

WORDS = (4, 5, 6)


class Scripted:
    """A decoder whose logits are a function of the example and all the tokens so far."""

    def __init__(self, logits_of, examples, beams):
        self.logits_of, self.beams = logits_of, beams
        self.rows = [(example,) for example in examples for _ in range(beams)]
        self.sizes = []

    def step(self, tokens):
        self.rows = [(*row, new) for row, new in zip(self.rows, tokens.tolist(), strict=True)]
        self.sizes.append(len(self.rows))
        return torch.stack([self.logits_of(row[0], row[2:]) for row in self.rows])

    def select(self, rows, examples):
        kept = range(len(self.rows) // self.beams) if examples is None else examples.tolist()
        assert (rows // self.beams).tolist() == [each for each in kept for _ in range(self.beams)]
        self.rows = [self.rows[row] for row in rows.tolist()]


def run(logits_of, examples, beams=1, limit=50, **options):
    state = Scripted(logits_of, examples, beams)
    return decode(state, len(examples), torch.device("cpu"), beams=beams, limit=limit, **options)


def random_logits(example, tokens):
    seed = hash((example, tokens)) % 2**31
    return 2 * torch.randn(7, generator=torch.Generator().manual_seed(seed))


def of_length(example, tokens):
    """Example n answers with n words."""
    logits = torch.zeros(7)
    logits[END] = -30
    logits[END if len(tokens) == example else 4] = 30
    return logits


@pytest.mark.parametrize("beams", [1, 3])
def test_a_response_within_the_limit_is_whole_and_a_longer_one_is_flagged(beams):
    found = run(of_length, [30, 2, 80, 49], beams)
    assert [len(each.tokens) for each in found] == [30, 2, 50, 49]
    assert [each.hit_limit for each in found] == [False, False, True, False]


@pytest.mark.parametrize("beams", [1, 3])
def test_special_tokens_and_empty_responses_are_never_emitted(beams):
    logits = torch.tensor([9.0, 9, 9, 8, 0, 3, 0])
    assert {PAD, UNKNOWN, START, END} == set(logits.topk(4).indices.tolist())
    assert run(lambda *_: logits, [0], beams, length_penalty=0)[0].tokens == [5]


def test_greedy_takes_the_likeliest_token_each_time():
    for example, found in enumerate(run(random_logits, range(12), limit=6)):
        tokens = ()
        while len(tokens) < 6 and END not in tokens:
            allowed = (*WORDS, END) if tokens else WORDS
            tokens += (max(allowed, key=random_logits(example, tokens).__getitem__),)
        assert found.tokens == [token for token in tokens if token != END]


@pytest.mark.parametrize("penalty", [0, 1])
def test_a_beam_wide_enough_finds_the_best_of_all_responses(penalty):
    responses = [(*words, END) for size in (1, 2) for words in product(WORDS, repeat=size)]
    responses += product(WORDS, repeat=3)

    def rank(example, tokens):
        steps = [random_logits(example, tokens[:i]).log_softmax(0)[t] for i, t in enumerate(tokens)]
        return sum(steps) / len(tokens) ** penalty

    found = run(random_logits, range(8), len(responses), limit=3, length_penalty=penalty)
    best = [max(responses, key=lambda tokens: rank(example, tokens)) for example in range(8)]
    assert [each.tokens for each in found] == [[t for t in each if t != END] for each in best]


def test_an_examples_beam_does_not_depend_on_the_batch():
    alone = [run(random_logits, [example], 3, limit=9)[0] for example in range(16)]
    assert run(random_logits, range(16), 3, limit=9) == alone


def test_finished_examples_leave_the_batch():
    state = Scripted(of_length, [1, 1, 1, 4], 1)
    decode(state, 4, torch.device("cpu"), beams=1, limit=50)
    assert state.sizes == [4, 4, 1, 1, 1]


@pytest.mark.parametrize("beams", [1, 3])
def test_a_forced_first_token_is_not_yet_a_response(beams):
    logits = torch.tensor([0.0, 0, 0, 9, 0, 3, 0])
    found = run(lambda *_: logits, [0], beams, length_penalty=0, special=SpecialTokens(first=START))
    assert found[0].tokens == [START, 5]


@pytest.mark.parametrize("beams", [1, 3])
def test_looking_for_finished_responses_less_often_changes_none(beams, monkeypatch):
    expected = run(random_logits, range(16), beams, limit=13)
    monkeypatch.setitem(decoding._TOKENS_BETWEEN_LOOKS, "cpu", 5)
    assert run(random_logits, range(16), beams, limit=13) == expected


@pytest.mark.parametrize("beams", [1, 3])
@pytest.mark.parametrize("size", [1, 2, 3])
def test_no_ngram_comes_twice_and_nothing_else_changes(beams, size):
    def forbidding(example, tokens):
        logits = random_logits(example, tokens)
        logits[END] -= 4
        for word in WORDS:
            said = (*tokens, word)
            earlier = [said[start : start + size] for start in range(len(said) - size)]
            if said[-size:] in earlier:
                logits[word] = -torch.inf
        return logits

    found = run(random_logits, range(20), beams, 12, end_penalty=4, no_repeat_ngram=size)
    for each in found:
        ngrams = [tuple(each.tokens[n : n + size]) for n in range(len(each.tokens) + 1 - size)]
        assert len(set(ngrams)) == len(ngrams)
    if beams == 1:
        assert found == run(forbidding, range(20), beams, 12)
    assert found != run(random_logits, range(20), beams, 12, end_penalty=4)
