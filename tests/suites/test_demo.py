import pytest

import harness


def test_the_demo_shares_no_conversation_and_says_that_it_is_model_written():
    demo = harness.load_suite("demo")
    assert [overlap.conversations for overlap in harness.audit_data(demo)] == [0, 0, 0]
    assert "model-written" in demo.notes[0]
    assert demo.split("Validation") is demo.split("valid")


@pytest.mark.parametrize(("limit", "expected"), [(1, 9), (9, 9), (100, 99), (359, 351), (999, 360)])
def test_a_limit_takes_whole_conversations(limit, expected):
    assert len(harness.load_suite("demo").split("test").limited(limit).examples) == expected


def test_a_limit_spreads_over_the_split():
    part = harness.load_suite("demo").split("test").limited(36)
    assert [talk.id for talk in part.conversations] == [f"test-0{n}5" for n in range(4)]
