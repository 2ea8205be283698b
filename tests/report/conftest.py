"""Stores that several tests of the page share, each made once."""

from contextlib import chdir, contextmanager

import pytest

import harness
from tests.support import write_code

# It repeats the document's first words, and is surprised by the references as much as it is told.
_READER = """
from harness import Likelihood

class Reads:
    def __init__(self, words=8, surprise=1.0):
        self.words, self.surprise = words, surprise

    def generate(self, contexts):
        return [" ".join(each.document.text.split()[: self.words]) for each in contexts]

    def likelihood(self, contexts, references):
        return [Likelihood(self.surprise * len(each), 40, "letters") for each in references]
"""


@contextmanager
def _own_store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    with chdir(folder), pytest.MonkeyPatch.context() as patch:
        patch.setenv("HARNESS_CACHE", str(folder / "cache"))
        yield folder / "runs"


@pytest.fixture(scope="session")
def line_up(tmp_path_factory):
    """The floors and two models on the demo, with all its metrics. `a` has the worse ppl."""
    models = ["a=reads.py:Reads,surprise=2", "a_system_whose_name_is_long=reads.py:Reads,words=12"]
    with _own_store(tmp_path_factory) as out:
        write_code("reads.py", _READER)
        return harness.run("demo", models=models, out=out)


@pytest.fixture(scope="session")
def pipeline(tmp_path_factory):
    """A retriever and a reader that reads all 36 passages, beside a floor that reads one."""
    models = ["extract", "reader=reader,retriever=dpr,passages=36"]
    with _own_store(tmp_path_factory) as out:
        return harness.run("demo_multidoc", models=models, preset="smoke", floors=False, out=out)
