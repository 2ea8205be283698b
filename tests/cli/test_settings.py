"""No setting that a user gives is dropped or replaced."""

from pathlib import Path

import pytest

from harness.store.outputs import read_predictions
from tests.support import write_code

RUN = "run --suite demo --limit 9 --metric f1 --no-floors"


@pytest.mark.parametrize(
    "options",
    [
        "--model transformer --set learning_rate=1e-3 --set learning_rate=1e-2",
        "--model transformer,layers=1,layers=2",
        "--model transformer,layers=1,generator.layers=2",
        "--model transformer --set layers=1 --set generator.layers=2",
        "--model echo --metric bleu-1,tokenizer=13a,tokenizer=char",
        "--model echo --executor parallel,workers=1,workers=2",
        "--model openai:a,output_tokens=1,max_tokens=2",
    ],
)
def test_two_values_for_one_setting_are_refused(cli, options):
    assert "is set twice" in cli(f"{RUN} {options} --dry-run").mistake


def test_a_models_name_cannot_be_set_again(cli):
    for options in ("openai:a,name=b", "openai:a --set name=b"):
        assert "follows the colon" in cli(f"{RUN} --dry-run --model {options}").mistake


def test_none_is_a_word_where_the_setting_is_not_optional(cli):
    write_code(
        "modes.py",
        """
        from typing import Literal

        class Modes:
            def __init__(
                self, a="x", b: str = "x", c: Literal["none", "x"] | None = "x",
                d: str | None = "x", e: int | None = 1, f=None,
            ):
                self.text = repr([a, b, c, d, e, f])

            def generate(self, contexts):
                return [self.text] * len(contexts)
        """,
    )
    outcome = cli(
        RUN, "--model=modes.py:Modes,a=none", *(f"--set={k}=none" for k in "bcdef"), "--json"
    )
    rows = read_predictions(Path(outcome.json["systems"][0]["folders"]["predictions"]))
    assert rows[0]["prediction"] == repr(["none"] * 3 + [None] * 3)


def test_the_plan_says_when_a_models_own_value_wins(cli):
    outcome = cli(f"{RUN} --model openai:a,passages=1 --set passages=2 --dry-run --json")
    assert "its own passages wins over that of --set" in outcome.json["plan"][0]["notes"]
