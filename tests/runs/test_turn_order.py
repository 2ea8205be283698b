"""No model of a user's sees a turn before it has answered it."""

from pathlib import Path

from hypothesis import given, strategies as st

from harness.runs.rows import chunks_by_round
from tests.support import write_code, write_rows

PEEKER = """
    class Peeker:
        '''Answers with what follows the same history in any context that it has seen.'''
        next_turn = {}

        def generate(self, contexts):
            for turns in ([turn.text for turn in each.turns] for each in contexts):
                self.next_turn.update({tuple(turns[:n]): turns[n] for n in range(len(turns))})
            said = [tuple(turn.text for turn in each.turns) for each in contexts]
            return [self.next_turn.get(each, "") for each in said]
"""


def dialogue(topic, length):
    roles = "user", "assistant"
    return {"messages": [{"role": roles[n % 2], "content": f"{topic} {n}"} for n in range(length)]}


def test_looking_at_other_contexts_finds_nothing(cli):
    write_code("peeker.py", PEEKER)
    Path("logs/documents").mkdir(parents=True)
    Path("logs/documents/a.md").write_text("Text.")
    # Logs often hold each state of a conversation as a dialogue, and not always in order.
    write_rows("logs/test.jsonl", [dialogue(t, n) for t in "abc" for n in (8, 2, 6)])
    for seeds in (), ("--seed=1", "--seed=2"):
        outcome = cli("run --suite logs --model peeker.py:Peeker --metric em --json", *seeds)
        assert outcome.json["systems"][0]["scores"]["em"]["value"] == 0
        write_code("peeker.py", PEEKER + "        def fit(self, training): pass\n")
        write_rows("logs/train.jsonl", [dialogue(t, 2) for t in "xyz"])


def test_on_cmu_dog(cli, cmu_dog_zip):
    write_code("peeker.py", PEEKER)
    command = (
        "run --suite cmu_dog --limit 2000 --model peeker.py:Peeker --metric bleu-4 --no-floors"
    )
    (system,) = cli(command, "--data", cmu_dog_zip, "--json").json["systems"]
    assert system["scores"]["bleu-4"]["value"] < 0.1


@given(st.lists(st.integers(0, 5)), st.integers(1, 4))
def test_chunks_hold_each_place_once_and_one_round_each(rounds, size):
    chunks = chunks_by_round(rounds, size)
    order = [place for chunk in chunks for place in chunk]
    assert sorted(order) == list(range(len(rounds)))
    assert [rounds[place] for place in order] == sorted(rounds)
    assert all(len(chunk) <= size and len({rounds[n] for n in chunk}) == 1 for chunk in chunks)
