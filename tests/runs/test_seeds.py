"""Which seeds run by default, in what order, and what two systems' seeds share."""

import random

import pytest

import harness
from harness.runs.options import RunOptions
from harness.runs.planning import plan_run
from tests.support import write_code
from tests.trainees import SOURCE


def titles(suite="demo", **options):
    plan = plan_run(RunOptions(suite=suite, floors=False, device="cpu", **options), "standard")
    return [entry.title for entry in plan.system_runs]


@pytest.mark.parametrize(
    ("preset", "count"), [("smoke", 1), ("quick", 3), ("small", 3), ("standard", 3), ("paper", 1)]
)
def test_from_scratch_networks_get_three_seeds(preset, count):
    assert len(titles(models=["seq"], preset=preset)) == count


def test_every_first_seed_comes_before_any_second():
    write_code("trainee.py", SOURCE)
    assert titles(models=["seq", "trainee.py:Trainee", "seqs", "echo"]) == [
        "echo", "seq", "Trainee", "seqs",
        "seq (seed 2)", "seqs (seed 2)", "seq (seed 3)", "seqs (seed 3)",
    ]  # fmt: skip
    assert titles(models=["seq", "seqs"], seeds=[7, 5]) == [
        "seq (seed 7)", "seqs (seed 7)", "seq (seed 5)", "seqs (seed 5)",
    ]  # fmt: skip


def test_two_decodings_of_one_training_are_paired():
    def compared(seeds):
        models = ["seq,steps=60", "short=seq,steps=60,output_tokens=1", "other=seq,steps=9"]
        options = {"preset": "smoke", "metrics": ["ppl", "avg-len"], "floors": False, "limit": 90}
        found = harness.run("demo", models=models, seeds=seeds, **options).comparisons
        return {(gap.b, gap.metric): gap for gap in found if gap.a == "seq,steps=60"}

    one = compared([1])
    assert one["short", "avg-len"].p < 0.05
    assert one["other", "avg-len"].p is None
    two = compared([1, 2])
    # Their perplexities vary with the seed, but never apart.
    assert (two["short", "ppl"].p, two["short", "ppl"].detectable) == (1, None)
    assert two["other", "ppl"].p > two["other", "ppl"].p_this_run


PIPELINE = """
import random
import harness

class Finder:
    def fit(self, training): self.seed = training.seed
    def save(self, folder): (folder / "seed").write_text(str(self.seed))
    def load(self, folder): self.seed = (folder / "seed").read_text()
    def generate(self, contexts):
        draws = (random.Random(f"{self.seed}{each.id}") for each in contexts)
        passages = list(contexts[0].collection)
        return [harness.Prediction("", passages=d.sample(passages, 10)) for d in draws]

class Says:
    uses_retriever = True
    def __init__(self, text="no"): self.text = text
    def generate(self, contexts): return [self.text for each in contexts]

class Learns(Says):
    def fit(self, training): pass
"""


def test_generators_on_one_retriever_do_not_pay_for_its_training():
    write_code("mine.py", PIPELINE)
    specs = ["a=mine.py:Says", "b=mine.py:Says,text=you can", "c=mine.py:Learns"]
    models = [f"{spec},retriever=mine.py:Finder" for spec in specs]
    found = harness.run("demo_multidoc", models=[*models, "bm25"], metrics=["f1"], floors=False)
    p = {(gap.a, gap.b): gap.p for gap in found.comparisons}
    assert p["a", "b"] < 0.05
    assert p["a", "c"] is None


def test_recall_owes_nothing_to_a_generators_training():
    models = ["seq,retriever=bm25", "bm25_official", "echo"]
    options = {"preset": "smoke", "metrics": ["f1", "mrr"], "floors": False, "limit": 60}
    found = harness.run("demo_multidoc", models=models, **options).comparisons
    assert {gap.metric: gap.p is None for gap in found} == {"f1": True, "mrr": False}


SAMPLER = """
import random

class Sampler:
    samples = True
    def generate(self, contexts):
        return [each.document.text if random.random() < 0.5 else "zz" for each in contexts]
"""


def test_a_model_that_samples_has_its_seeds():
    write_code("mine.py", SAMPLER)
    options = {"models": ["mine.py:Sampler", "echo"], "metrics": ["f1"], "floors": False}
    random.seed(0)
    assert harness.run("demo", **options).comparisons[0].p is None
    found = harness.run("demo", seeds=[1, 2, 3], **options)
    assert found["Sampler"].scores["f1"].sd > 0
    assert found.comparisons[0].p is not None
