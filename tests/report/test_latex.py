"""Tables in LaTeX: that they compile, fit a paper at 8 pt or more, and keep users' text."""

import re
import shutil
import subprocess
import unicodedata
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies as st

import harness
from harness.report.contents import TABLES
from harness.report.page_size import TEXT_WIDTH, width_in_points
from harness.report.published_values import published_tables
from harness.report.score_tables import scores_table, system_pairs_table
from harness.report.sweep_table import sweep_tables
from harness.report.tables import FORMS, Number, Table, reorderable
from harness.report.tables.latex_text import escape, text_width
from harness.report.tables.layout import layout_of
from harness.report.view import View
from harness.store.sweeps import GridPoint, Sweep
from tests.report.line_ups import NETWORKS, cmu_dog, compared, multidoc2dial, system
from tests.studies import by_quality, fill, good_and_bad
from tests.typesetting import LAYOUTS, typeset

LONG = "hf:an-organisation/A-Long-Model-Name-70B-Instruct,temperature=0.7,prompt=prompts/v2.txt"
PRINTABLE = "".join(map(chr, range(33, 127)))
KNOWN = "éÅñçőřğıłßøæệİαβΩ±×≤≥→†‡–—‘’“”…¿§©®™°£€²½"


def written(*tables):
    Path("t.tex").write_text(FORMS[".tex"](tables), "utf-8")
    return ["t.tex"]


def check_fits(files, layout):
    paper = typeset(files, layout)
    assert paper.faults == []
    assert paper.smallest >= 8
    assert "resizebox" not in paper.source
    return paper


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_default_tables_of_both_line_ups_fit_one_float_each(layout):
    line_ups = [cmu_dog(), cmu_dog(seeds=1), multidoc2dial()]
    assert [len(each.systems) for each in line_ups] == [11, 11, 18]
    paper = check_fits(written(*map(scores_table, line_ups)), layout)
    assert paper.source.count(r"\begin{table*}") == 3
    for comparison in line_ups:
        for each in comparison.systems:
            assert all(f"{score.value:.2f}" in paper.source for score in each.scores.values())


@pytest.mark.parametrize("layout", LAYOUTS)
def test_many_metrics_long_names_and_many_systems_fit(layout):
    metrics = [f"recall@{k}" for k in range(1, 26)] + [f"faithfulness,model={LONG[3:49]}"]
    names = [LONG, "W" * 120, "многоязычная модель", *NETWORKS]
    wide = compared([system(name, metrics, 3) for name in names])
    long = compared([system(f"run-{n}", ["f1", "ppl"], 3) for n in range(70)])
    few = compared([system(name, ["f1"], 1) for name in names[:4]])
    few.systems[0].scores["f1"] = replace(few.systems[0].scores["f1"], value=1e90)
    everything = View(baseline="seq", intervals=True)
    tables = [scores_table(wide), scores_table(long), system_pairs_table(few, View())]
    tables += [scores_table(each, everything) for each in (cmu_dog(), few)]
    tables += [replace(each, width=width_in_points("column")) for each in tables[2:]]
    check_fits(written(*tables), layout)


def test_every_table_of_a_store_fits():
    good_and_bad()
    harness.run("demo", models="echo", metrics="bleu-1", floors=False)
    harness.export_sheets("sheets", items=18)
    fill(by_quality)
    harness.import_sheets("sheets")
    harness.correct_with("f1", criterion="fluency")
    names = sorted(TABLES.keys() - {"published", "sweep"})
    files = [harness.write_report(output=f"{name}.tex", table=name) for name in names]
    grid = [GridPoint({f"generator.setting_{n}": LONG for n in range(5)}, 1.5, 1.0, 2.0)] * 2
    swept = system("seq", ["f1"], sweep=Sweep("f1", "higher", "valid", grid, winner=0))
    others = [*sweep_tables(compared([swept])), *published_tables("cmu_dog", "test", None)]
    check_fits(
        [*files, *written(*others, *published_tables("multidoc2dial", "test", None))], "article"
    )


def test_the_check_itself_finds_a_table_that_is_too_wide_or_too_small():
    files = written(replace(scores_table(cmu_dog()), width=2 * TEXT_WIDTH))
    Path("small.tex").write_text(r"{\tiny small}")
    paper = typeset([*files, "small.tex"], "acl")
    assert paper.smallest < 8
    assert paper.faults[0].startswith("Overfull")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_no_text_is_wider_than_estimated(layout):
    texts = [*PRINTABLE, *KNOWN, "字", "😀", "ð", "a\u0301\u0301", "\t"]
    boxes = (
        rf"\hbox to {8 * text_width(each) + 0.01:.2f}pt{{{escape(each)}\hfil}}" for each in texts
    )
    setup = r"\providecommand{\otherscript}[2]{[U+#2]}\hfuzz=0pt\fontsize{8}{10}\selectfont"
    Path("t.tex").write_text("\n".join([setup + r"\par", *boxes]), "utf-8")
    assert typeset(["t.tex"], layout).faults == []


def test_users_text_is_printed_as_it_is():
    names = [r"\input{x} 50% & $5_a #1", "[a] *b ^^M ~c", "a--b <c> |d|", "Müller’s café", "模型"]
    table = Table(" ".join(names), ["[x]", "*y"], [[name, "1"] for name in names], notes=["a\nb}"])
    pdf = check_fits(written(replace(table, label="a b%{")), "acl").pdf
    if not shutil.which("pdftotext"):
        pytest.skip("needs pdftotext on PATH")
    printed = subprocess.run(["pdftotext", pdf, "-"], capture_output=True, text=True).stdout
    for name in [*names[:-1], "[U+6A21][U+578B]"]:
        assert name in unicodedata.normalize("NFC", printed)


def test_a_small_table_takes_one_column_and_a_wide_one_drops_empty_rows():
    small = FORMS[".tex"]([scores_table(compared([system(n, ["f1"], 3) for n in NETWORKS]))])
    assert r"\begin{table}" in small
    responses, passages = FORMS[".tex"]([scores_table(multidoc2dial())]).split(r"\medskip")
    assert ("bm25" in responses, "echo" in responses, "R@1" in responses) == (False, True, False)
    assert ("bm25" in passages, "echo" in passages, "R@1" in passages) == (True, False, True)


_NUMBERS = st.builds(
    Number,
    st.floats(-1e12, 1e12).map("{:.2f}".format),
    st.sampled_from(["", "0.25", "1234.50"]),
    st.sampled_from(["", "[-10.00, 100.00] n=1,000"]),
    st.sampled_from([None, "best", "tied"]),
)


@st.composite
def any_table(draw):
    names, values, text = draw(st.integers(1, 3)), draw(st.integers(1, 9)), st.text(max_size=40)
    row = st.tuples(*[text] * names, *[_NUMBERS | text] * values)
    header = draw(st.tuples(*[text] * (names + values)))
    return Table("A caption.", header, draw(st.lists(row, min_size=1, max_size=4)), names=names)


@settings(max_examples=30)
@given(any_table(), st.sampled_from([None, width_in_points("column")]))
def test_any_table_gets_a_layout_that_fits_and_has_each_column_once(table, width):
    layout = layout_of(replace(table, width=width), table.caption)
    assert layout.fits
    titles = [column.title for each in layout.panels for column in each.columns[table.names :]]
    assert titles == list(table.header[table.names :])


def in_order(parts, order):
    """What a page's script does."""
    texts = []
    for part in parts["parts"]:
        if "block" in part:
            block = parts["blocks"][part["block"]]
            texts += [block[row] for row in order[part["start"] : part["stop"]]]
        elif not part["unsorted"] or order == sorted(order):
            texts.append(part["text"])
    return "".join(texts)


@pytest.mark.parametrize("form", FORMS)
def test_reordered_parts_are_the_file_of_the_reordered_table(form):
    comparison = compared([system(f"run-{n}", cmu_dog().metrics, 3) for n in range(60)])
    parts, order = reorderable(form, scores_table(comparison)), list(range(60))
    assert in_order(parts, order) == FORMS[form]([scores_table(comparison)])
    backwards = replace(comparison, systems=comparison.systems[::-1])
    assert in_order(parts, order[::-1]) == FORMS[form]([scores_table(backwards)])


def test_the_rule_under_the_floors_goes_when_rows_are_sorted():
    parts = reorderable(".tex", scores_table(cmu_dog()))
    texts = [in_order(parts, order) for order in (list(range(11)), list(range(11))[::-1])]
    assert [len(re.findall(r"\\midrule", each)) for each in texts] == [4, 2]
