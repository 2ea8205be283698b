import harness
from harness.analysis.ranking import starred
from tests.support import write_code, write_rows


def test_the_best_score_has_no_star_if_it_is_behind_on_the_examples_of_both():
    write_code(
        "own.py",
        """
        def value(prediction, example):
            return float(prediction) if prediction != "none" else None
        """,
    )
    said = {"picky": [str(5 + n % 2) for n in range(20)] + ["none"] * 20}
    said["steady"] = ["7"] * 20 + ["0"] * 20
    files = [
        write_rows(f"{name}.jsonl", [{"prediction": each, "reference": "a"} for each in texts])
        for name, texts in said.items()
    ]
    result = harness.score(files, metrics="own.py:value")
    assert (
        result["picky"].scores["own.py:value"].value > result["steady"].scores["own.py:value"].value
    )
    assert result.comparisons[0].significant
    assert starred(result) == {"own.py:value": set()}
