"""What a table for a paper says: its marks, order, names, differences and caption."""

import csv
from dataclasses import replace
from pathlib import Path

import pytest

import harness
from harness.human.findings import Findings, RatedSystem
from harness.report.score_tables import scores_table, system_pairs_table
from harness.report.tables import FORMS
from harness.report.view import View
from harness.store.sweeps import GridPoint, Sweep
from tests.report.line_ups import cmu_dog, compared, multidoc2dial, system
from tests.studies import add_systems, backwards, by_quality, fill


def scoring(metric, seeds=3, **values):
    systems = [system(name, [metric], seeds) for name in values]
    for each in systems:
        each.scores[metric] = replace(each.scores[metric], value=values[each.name], sd=None)
    return systems


def column(table):
    return [(row[1], row[1].mark) for row in table.rows]


def text(name):
    return Path(name).read_text("utf-8-sig")


def records(name="t.csv"):
    return list(csv.DictReader(text(name).splitlines()))


@pytest.fixture
def ablations():
    """`full` and `nearly` cannot be told apart, and `half` is significantly worse."""
    harness.run("demo", models="echo", metrics=["f1", "avg-len"], floors=False)
    return add_systems(
        full=lambda n, e: f"so {backwards(e)}",
        nearly=lambda n, e: f"so {backwards(e)}" if n else "no",
        half=lambda n, e: f"so {backwards(e)}" if n % 2 else "no",
    )


def test_the_best_and_its_ties_are_marked_in_each_metrics_direction():
    higher = scores_table(compared(scoring("f1", a=10, b=27, c=30, d=30)))
    assert [mark for _, mark in column(higher)] == [None, "tied", "best", "best"]
    lower = scores_table(compared(scoring("ppl", a=10, b=12, c=30)))
    assert [mark for _, mark in column(lower)] == ["best", "tied", None]
    assert lower.header[1] == "PPL↓"
    latex, markdown = (FORMS[form]([lower]) for form in (".tex", ".md"))
    assert r"a & \textbf{10.00} \\" in latex
    assert r"b & \underline{12.00} \\" in latex
    assert "Underlined: not significantly behind" in latex
    assert "| a | **10.00** |\n| b | *12.00* |\n| c | 30.00 |" in markdown
    assert "Italics: not significantly behind" in markdown


def test_one_training_gets_no_mark_and_no_star():
    comparison = compared(scoring("f1", seeds=1, a=10, b=60))
    table = scores_table(comparison, View(baseline="a"))
    assert column(table) == [("10.00", None), ("60.00 (+50.00?)", None)]
    caption = table.full_caption("Italics")
    assert "No best is marked: a single training gives no verdict" in caption
    assert "Bold" not in caption
    assert system_pairs_table(comparison, View()).rows[0][3:5] == [
        "-50.00? [-55.00, -45.00]",
        "(< 0.001)",
    ]


def test_an_oracle_is_not_the_best():
    systems = scoring("f1", a=10, b=30, c=90)
    table = scores_table(compared([*systems[:2], replace(systems[2], oracle="span")]))
    assert [mark for _, mark in column(table)] == [None, "best", None]
    assert table.rows[2][0] == "c (oracle span)"


def test_scores_with_other_signatures_get_letters_and_no_difference():
    systems = scoring("ppl", a=10, b=30, c=5)
    systems[2].scores["ppl"] = replace(systems[2].scores["ppl"], signature="ppl|tok:bpe|v1")
    table = scores_table(compared(systems), View(baseline="a"))
    cells = [("10.00 (a)", "best"), ("30.00 (a) (+20.00*)", None), ("5.00 (b)", None)]
    assert column(table) == cells
    assert "PPL compares only within a letter: (a) tok:13a; (b) tok:bpe." in table.fine_print


def test_the_caption_states_the_method():
    table = scores_table(cmu_dog())
    assert table.label == "cmu_dog-test-scores"
    assert table.rows[4][0] == "seq†"
    for fact in (
        "the test split of CMU_DoG (18,686 examples in 617 conversations)",
        "quick preset, mean ± standard deviation over 3 seeds.",
        "paired test over conversations and seeds",
        "p < 0.05 after Holm's correction",
        "†: reconstructed",
        "No best is marked on Doc BLEU, Output PPL and Length",
    ):
        assert fact in table.full_caption("Italics")
    caption = scores_table(replace(multidoc2dial(), partial=True)).full_caption("Italics")
    for fact in ("part of the test split", "not the official release", "SacreBLEU: tok:13a|v1."):
        assert fact in caption


def test_a_system_that_was_trained_otherwise_says_so():
    systems = [
        system("a", ["f1"], 3),
        system("b", ["f1"], 3),
        system("c", ["f1"], 1, preset="paper"),
    ]
    table = scores_table(compared(systems))
    assert [row[0] for row in table.rows] == ["a", "b", "c (paper, 1 seed)"]
    assert "3 seeds, unless a name says otherwise" in table.caption


def test_settings_that_no_name_shows_are_in_the_caption():
    changed = {"steps": 100, "prompt": "Be Acme's helper."}
    systems = [system(name, ["f1"], 3, overrides=changed) for name in "ab"]
    systems.append(system("c,steps=5", ["f1"], 3, overrides={"steps": 5}))
    points = [GridPoint({"beams": beams}) for beams in (1, 5)]
    sweep = Sweep("bleu-4", "higher", "validation", points, winner=1)
    systems.append(system("d", ["f1"], 3, overrides={"beams": 5}, sweep=sweep))
    assert scores_table(compared(systems)).caption.endswith(
        "Changed from the preset: steps=100, another prompt for a and b. "
        "Selected: beams=5 (the best of 2 by BLEU-4 on validation) for d."
    )


def test_order_names_and_differences_from_a_baseline(cli, ablations):
    asked = "report --model nearly --model half --baseline full --name half=No=docs --name f1=Word"
    assert cli(asked, "--name", "full=Ours (full)", "-o", "t.md").status == 0
    header, _, *rows = [line for line in text("t.md").splitlines() if line.startswith("|")]
    assert header == "| System | Word | Length |"
    names = [row.split(" | ")[0][2:] for row in rows]
    assert names == ["echo (floor)", "Ours (full)", "nearly", "No=docs"]
    f1 = {each.name: each.scores["f1"].value for each in ablations.systems}
    assert f"| *{f1['nearly']:.2f}* ({f1['nearly'] - f1['full']:+.2f}) |" in rows[2]
    assert f"| {f1['half']:.2f} ({f1['half'] - f1['full']:+.2f}\\*) |" in rows[3]
    assert "the difference from Ours (full), marked \\* if it is significant" in text("t.md")

    cli(asked, "-o", "t.csv")
    cli(asked, "--table", "pairs", "-o", "pairs.csv")
    found = {each["system"]: each for each in records() if each["metric"] == "f1"}
    pairs = [each for each in records("pairs.csv") if each["metric"] == "f1"]
    assert [(each["a"], each["b"]) for each in pairs] == [(n, "full") for n in found if n != "full"]
    for pair in pairs:
        own = found[pair["a"]]
        assert float(own["delta"]) == pytest.approx(float(own["value"]) - f1["full"])
        assert [own[key] for key in ("delta_low", "p")] == [pair["low"], pair["p"]]


def test_the_order_changes_no_number(ablations):
    def cells(*models):
        harness.write_report(output="t.csv", models=models, baseline="half", floors=False)
        return {(each["system"], each["metric"]): each for each in records()}

    forwards, reverse = cells("full", "nearly", "half"), cells("half", "nearly", "full")
    assert next(iter(forwards))[0] == "full" != next(iter(reverse))[0]
    for key, record in forwards.items():
        for name in ("value", "delta", "delta_low", "delta_high", "p"):
            assert float(record[name] or 0) == pytest.approx(float(reverse[key][name] or 0))


def test_a_csv_starts_with_the_columns_of_the_first_release(ablations):
    harness.write_report(output="t.csv", metrics=["bleu-1", "f1"], baseline="full")
    assert text("t.csv").startswith(
        "suite,split,partial,system,preset,source,examples,metric,value,low,high,sd,signature,"
        "other_data,oracle,"
    )


def test_intervals_caption_label_and_width(cli, ablations):
    score = ablations["half"].scores["f1"]
    ends = f"[{score.low:.2f}, {score.high:.2f}]"
    cli("report -o t.md")
    assert ends not in text("t.md")
    cli("report -o t.md --intervals")
    assert ends in text("t.md")
    done = cli("report -o t.tex --width page --label main --caption", "100% ours.")
    for part in (r"\begin{table*}", r"\label{tab:main}", r"\caption{100\% ours. Results on"):
        assert part in text("t.tex")
    assert "% The demo data is model-written" in text("t.tex")
    assert "The demo data is model-written" in done.err


def test_names_and_order_reach_the_human_tables_and_the_page(ablations):
    add_systems(alpha=lambda n, e: f"good {backwards(e)}", beta=lambda n, e: f"bad {n}")
    harness.export_sheets("sheets", models=["alpha", "beta"], items=18)
    fill(by_quality)
    harness.import_sheets("sheets")
    asked = {"models": ["beta", "alpha"], "names": {"alpha": "First one"}}
    table = text(harness.write_report(output="t.md", table="human", **asked))
    assert table.index("| beta |") < table.index("| First one | 18 | **2.00**")
    assert "First one" in text(harness.write_report(**asked))


def test_a_renamed_reference_is_still_not_the_best():
    rated = [RatedSystem(name, 9, {}) for name in ("reference", "alpha")]
    findings = Findings("demo", "test", "s", "scales", [], 9, rated, [], {}, [], [], [], [], {})
    shown = View(systems={"reference": "People", "alpha": "A"}).of_study(findings)
    assert [each.name for each in shown.systems] == ["reference", "A"]


def test_mistakes(cli, ablations):
    for options, message in {
        "-o t.md --name ful=A": "did you mean 'full'",
        "-o t.md --name full": "is not NAME=TEXT",
        "-o t.md --name full=": "is empty",
        "-o t.md --name full=half": "would both be shown as 'half'",
        "-o t.md --name full=reference": "stands for the references",
        "-o t.md --name full=A --name full=B": "two display names",
        "-o t.md --baseline ful": "did you mean 'full'",
        "-o t.md --baseline full --model full --no-floors": "no other system",
        "-o t.md --table cost --baseline full": "--baseline is only for",
        "-o t.md --table slices --by topics": "did you mean 'topic'",
        "-o t.md --width page": "--width is only for",
        "-o t.tex --width wide": "use column, page, or a length",
        "-o t.tex --width 1cm": "from 6 to 60 cm",
        "--intervals": "--intervals is only for",
        "--name f1=F": "renames only its systems",
    }.items():
        assert message in cli(f"report {options}").mistake
    assert not list(Path().glob("t.*"))
