"""The opening sentences, in every standing that a comparison can have."""

import re
from dataclasses import replace
from itertools import combinations

from hypothesis import given, settings, strategies as st

from harness.analysis.comparison import Comparison, Score, SystemScores
from harness.analysis.ranking import starred
from harness.analysis.verdicts import ONE_RUN, Difference
from harness.report.answer import leads
from harness.report.answer_rows import answer_rows
from harness.report.plain import PlainAnswer
from harness.report.terminal import render

FLOOR = "Does a trivial baseline do as well?"
SURE = "How sure is that?"


def system(name, scores, **traits):
    """`scores` is f1, or a value for each metric."""
    scores = scores if isinstance(scores, dict) else {"f1": scores}
    fields = {"floor": name in ("echo", "paste"), "preset": None, "source": None, "seeds": []}
    fields |= {
        each: {} for each in ("checks", "slices", "counts", "shares", "overrides", "folders")
    }
    found = {metric: Score(each, each - 1, each + 1, metric) for metric, each in scores.items()}
    return SystemScores(name, 100, found, **fields | traits)


def compared(*systems, p=lambda a, b: 0.001):
    metrics = list(dict.fromkeys(name for each in systems for name in each.scores))
    gaps = []
    for metric in metrics:
        for a, b in combinations([each for each in systems if metric in each.scores], 2):
            delta = a.scores[metric].value - b.scores[metric].value
            found = p(a.name, b.name) if delta else 1.0
            gap = Difference(a.name, b.name, metric, delta, p=found, significant=found < 0.05)
            if 1 in (len(a.seeds), len(b.seeds)):
                gap = replace(gap, p=None, significant=False, reason=ONE_RUN, p_this_run=found)
            gaps.append(gap)
    about = "demo", "test", "f", None, False, "conversations", [], None, "leak"
    return Comparison(*about, 10, metrics, list(systems), gaps)


def answer(comparison, failed=()):
    return PlainAnswer(comparison, leads(comparison), failed)


def test_one_system_has_its_score_and_its_range():
    found = answer(compared(system("mine", 40)))
    assert found.verdict == "mine scores 40.00 on f1."
    assert "between 39.00 and 41.00" in found.parts[SURE]
    assert found.parts[FLOOR].startswith("Unknown")


def test_only_floors():
    found = answer(compared(system("echo", 9), system("paste", 5)))
    assert found.verdict == "The trivial baseline echo leads on f1."
    assert found.parts[FLOOR].startswith("Only trivial baselines")


def test_a_model_beats_the_floors_only_if_it_beats_each():
    systems = system("mine", 40), system("echo", 30), system("paste", 20)
    found = answer(compared(*systems, p=lambda a, b: 0.3 if b == "paste" else 0.001))
    assert found.parts[FLOOR].startswith("It may. On f1, mine is 20.00 ahead of paste")


def test_the_model_that_beats_the_floors_need_not_have_the_best_score():
    systems = system("shaky", 41), system("steady", 40), system("echo", 30)
    found = answer(compared(*systems, p=lambda a, b: 0.3 if a == "shaky" else 0.001))
    assert found.parts[FLOOR].startswith("No. On f1, steady is 10.00 ahead of echo")
    assert "1 of 2 systems beats" in found.parts[FLOOR]


def test_a_single_run_is_named_and_gives_no_verdict():
    trained = {"seeds": [1], "folders": {"training": ""}, "preset": "quick"}
    found = answer(compared(system("echo", 50), system("mine", 40, **trained)))
    assert found.verdict == "No verdict on f1 from a single run."
    assert "mine was run only once" in found.parts[SURE]
    assert found.parts[FLOOR].startswith("No verdict. On f1, mine is 10.00 behind echo")
    assert "trained once at the preset “quick” (a small size" in found.tested


def test_the_lowest_perplexity_is_ahead():
    found = answer(compared(system("a", {"ppl": 30}), system("b", {"ppl": 20})))
    assert found.verdict == "b leads on ppl."
    assert "is 10.00 ahead of a" in found.parts["Who is ahead?"]
    assert "lower is better" in found.measure


def test_a_tiny_gap_does_not_read_as_zero():
    found = answer(compared(system("a", 1.001), system("b", 1)))
    assert "is less than 0.01 ahead of b" in found.parts["Who is ahead?"]


def test_the_best_score_is_no_lead_if_it_is_behind_on_the_shared_examples():
    comparison = compared(system("a", 50), system("b", 40))
    gap = replace(comparison.comparisons[0], delta=-5, examples=30)
    found = answer(replace(comparison, comparisons=[gap]))
    assert found.verdict == "No clear leader on f1."
    assert "30 examples that both have a score for is 5.00 behind b" in found.parts["Who is ahead?"]


def test_unranked_and_failed_systems_are_named_with_the_reason():
    systems = [
        system("copier", 99, suspect="it copies the references."),
        system("helped", 90, oracle="span"),
        system("mine", 40),
        system("bm25", {"recall@1": 20}),
    ]
    found = answer(compared(*systems), failed=["broken"])
    assert found.verdict == "mine scores 40.00 on f1."
    assert found.parts["Keep in mind:"] == (
        "A run failed for broken. copier is not ranked: it copies the references. "
        "Not ranked: helped (handed the right span). Not ranked: bm25 (no score on f1)."
    )
    assert answer(compared(systems[0])).verdict == "Nothing is ranked here."


def test_retrievers_beside_floors_open_with_a_metric_that_they_have():
    systems = system("echo", 9), system("bm25", {"recall@1": 20}), system("dpr", {"recall@1": 30})
    assert answer(compared(*systems)).verdict == "dpr leads on recall@1."


def test_a_floor_that_tops_faithfulness_is_not_the_leader_and_the_answer_says_why():
    found = answer(
        compared(*(system(n, {"faithfulness": v}) for n, v in [("bot", 80), ("paste", 99)]))
    )
    assert found.verdict == "bot scores 80.00 on faithfulness."
    assert found.parts[FLOOR].startswith("Yes, better.")
    assert "help nobody" in found.parts[FLOOR]


def test_a_model_that_gains_nothing_from_its_document_is_pointed_out():
    def printed(low):
        checks = {"document-gain": Score(0.02, low, 0.05, "gain")}
        return " ".join(render(compared(system("mine", 40, checks=checks))).split())

    assert "Keep in mind: mine shows no sign of using its document" in printed(-0.01)
    assert "no sign" not in printed(0.01)


TRAITS = [{}, {"seeds": [1]}, {"seeds": [1, 2]}, {"oracle": "passage"}, {"suspect": "it copies."}]
SCORES = st.dictionaries(st.sampled_from(["f1", "ppl", "relevance"]), st.integers(1, 4), min_size=1)


@settings(max_examples=150)
@given(
    st.dictionaries(
        st.sampled_from(["echo", "paste", "one", "two", "three"]),
        st.tuples(SCORES, st.sampled_from(TRAITS)),
        min_size=1,
    ),
    st.randoms(use_true_random=False),
)
def test_a_leader_is_named_just_where_it_alone_is_marked_and_no_word_is_ours(drawn, random):
    systems = [system(name, scores, **traits) for name, (scores, traits) in drawn.items()]
    comparison = compared(*systems, p=lambda a, b: random.choice([0.001, 0.001, 0.4]))
    found, marked = answer(comparison), starred(comparison)
    for row in answer_rows(leads(comparison), found.name):
        alone = marked[row.lead.metric] == {row.lead.system}
        assert (row.sure.text == "Significant lead") == alone
    if found.top:
        assert (" leads on " in found.verdict) == (marked[found.top.metric] == {found.top.system})
    text = " ".join([found.tested, found.verdict, found.measure, *found.parts.values()])
    assert not re.search("floor|seed|Holm|oracle|None", text)
    assert found.verdict in " ".join(render(comparison).split())
