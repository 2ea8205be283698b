"""Figures: what they draw, that they suit a paper, and that they keep private names out."""

import subprocess
import sys
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import matplotlib
import pytest
from matplotlib.text import Text

import harness
from harness.analysis.comparison import Slice
from harness.analysis.cost import Cost
from harness.errors import InputError
from harness.report.captions import Method
from harness.report.figures import canvas, drawing
from harness.report.figures.cost import cost_figure
from harness.report.figures.scores import scores_figure
from harness.report.figures.slices import slices_figure
from harness.report.view import View
from tests.report.line_ups import NETWORKS, cmu_dog, compared, multidoc2dial, system
from tests.studies import good_and_bad
from tests.support import write_rows

# matplotlib only warns of a missing glyph, or of a layout that has collapsed.
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture
def style():
    with canvas.house_style():
        yield


@pytest.fixture
def drawn(monkeypatch):
    """The figures that were written."""
    figures, write = [], canvas.file_content

    def keep(figure, form, caption):
        figures.append(figure)
        return write(figure, form, caption)

    monkeypatch.setattr(drawing.canvas, "file_content", keep)
    return figures


def words(figure):
    return [each.get_text().replace("\n", " ") for each in figure.findobj(Text) if each.get_text()]


def check_legible(figure, monkeypatch):
    """Every text that is drawn is 8 pt or more, inside the figure, and clear of the others."""
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    texts, draw = [], Text.draw
    with monkeypatch.context() as patch:
        patch.setattr(
            Text, "draw", lambda self, renderer: (texts.append(self), draw(self, renderer))
        )
        figure.draw_without_rendering()
    boxes = {e: Text.get_window_extent(e) for e in texts if e.get_text() and e.get_visible()}
    assert min(each.get_fontsize() for each in boxes) >= 8
    for text, box in boxes.items():
        assert figure.bbox.padded(1).count_contains(box.corners()) == 4, text
    for a, b in combinations(boxes, 2):
        assert not boxes[a].padded(-1).overlaps(boxes[b].padded(-1)), (a, b)


def points(axes, marker):
    return [tuple(line.get_xydata()[0]) for line in axes.lines if line.get_marker() == marker]


def cost(parameters=None):
    return Cost(parameters, None, None, None, None, "a CPU", 10, None, None)


def test_scores_stand_in_their_rows_with_their_intervals_and_marks(style, monkeypatch):
    comparison = cmu_dog()
    method = Method(comparison, View(), ["f1"])
    figure = scores_figure(method, None).figure
    (axes,) = figure.axes
    assert figure.get_figwidth() * 2.54 == pytest.approx(7.7)
    names = [each.get_text() for each in axes.get_yticklabels()]
    assert names == [method.name(each) for each in comparison.systems]
    lines = [line.get_xydata().tolist() for line in axes.lines]
    for each, y in zip(comparison.systems, axes.get_yticks(), strict=True):
        score = each.scores["f1"]
        assert [[score.value, y]] in lines
        assert [[score.low, y], [score.high, y]] in lines
    best = max(each.scores["f1"].value for each in comparison.systems)
    assert [x for x, _ in points(axes, "*")] == [best]
    assert len(axes.patches) == 4
    check_legible(figure, monkeypatch)


def test_differences_show_their_verdicts(style):
    systems = [system(name, ["f1"], seeds) for name, seeds in (("a", 3), ("b", 3), ("c", 1))]
    a, b, c = (each.scores["f1"].value for each in systems)
    (axes,) = scores_figure(Method(compared(systems), View(baseline="a"), ["f1"]), None).figure.axes
    assert [x for marker in "ox" for x, _ in points(axes, marker)] == pytest.approx([b - a, c - a])


def test_many_metrics_and_long_names_stay_legible(style, monkeypatch):
    comparison = cmu_dog()
    comparison.systems.append(system("hf:an-organisation/A-Long-Name-70B,temperature=0.7", ["f1"]))
    figure = scores_figure(Method(comparison, View(), comparison.metrics[-5:]), None).figure
    assert figure.get_figwidth() * 2.54 == pytest.approx(16)
    check_legible(figure, monkeypatch)


def test_a_figure_taller_than_a_page_is_refused(style):
    many = compared([system(f"run-{n}", ["f1"]) for n in range(80)])
    with pytest.raises(InputError, match="taller than a page; choose fewer systems"):
        scores_figure(Method(many, View(), ["f1"]), None)


@pytest.mark.parametrize(("groups", "panels"), [(3, 1), (5, 5), (12, 4)])
def test_slices_draw_each_score_once(style, monkeypatch, groups, panels):
    systems = [system(name, ["f1"], 3) for name in NETWORKS[:4]]
    values = []
    for each in systems:
        parts = {f"film {n}": system(f"{each.name}{n}", ["f1"]).scores for n in range(groups)}
        each.slices["topic"] = {name: Slice(1234, 9, scores) for name, scores in parts.items()}
        values += [scores["f1"].value for scores in parts.values()]
    figure = slices_figure(Method(compared(systems), View(), ["f1"]), None).figure
    assert len(figure.axes) == panels
    found = [x for axes in figure.axes for marker in "os^" for x, _ in points(axes, marker)]
    assert sorted(found) == sorted(values)
    assert len({axes.get_xlim() for axes in figure.axes}) == 1
    check_legible(figure, monkeypatch)


def test_cost_names_each_point_and_says_who_is_left_out(style, monkeypatch):
    comparison = multidoc2dial()
    costs = {each.name: cost() for each in comparison.systems}
    costs |= {name: cost(80_000_000) for name in ("rag", "fid", "fid,tune=false", "g4_base")}
    costs |= {"reader": cost(2_000_000), "g4_plus": cost(120_000_000)}
    found = cost_figure(Method(comparison, View(), ["f1"]), costs, None, None)
    (axes,) = found.figure.axes
    assert (2_000_000, comparison["reader"].scores["f1"].value) in points(axes, "o")
    assert {"reader", "g4_plus", "lookup", "Parameters, log scale"} <= set(words(found.figure))
    assert "Left out, for lack of this cost: g4_base,tune=false." in found.caption
    check_legible(found.figure, monkeypatch)
    with pytest.raises(InputError, match="no system here has the cost 'money'; they have param"):
        cost_figure(Method(comparison, View(), ["f1"]), costs, "money", None)


def test_a_floor_above_every_model_is_on_the_scale(style):
    floor, model = system("echo", ["f1"]), system("seq", ["f1"], 3)
    floor.scores["f1"] = replace(floor.scores["f1"], value=99.0)
    method = Method(compared([floor, model]), View(), ["f1"])
    (axes,) = cost_figure(method, {"echo": cost(), "seq": cost(10)}, None, None).figure.axes
    assert axes.get_ylim()[1] > 99


def test_training_curves_have_each_seeds_losses(cli, drawn, monkeypatch):
    options = {"preset": "smoke", "metrics": "f1", "floors": False, "limit": 4}
    harness.run("demo", models="seq", seeds=[1, 2], **options)
    assert cli("report --figure training --name seq=Ours -o a.svg").status == 0
    (axes,) = drawn[0].axes
    assert axes.get_title() == "Ours†"
    logs = map(harness.files.read_json_lines, Path("runs/stages").glob("*/log.jsonl"))
    valid = [[[r["step"], r["loss"]] for r in log if r["split"] == "valid"] for log in logs]
    black = [line.get_xydata().tolist() for line in axes.lines if line.get_color() == "black"]
    assert len(black) == 2
    assert sorted(black) == sorted(valid)
    assert "F1 against cost" in cli("report --figure cost -o b.svg").err


@pytest.mark.parametrize("form", ["pdf", "svg", "png"])
def test_the_same_results_give_the_same_bytes(form, monkeypatch):
    good_and_bad()
    first = harness.write_report(output=f"a.{form}").read_bytes()
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1")
    with matplotlib.rc_context({"font.size": 30, "pdf.fonttype": 3, "savefig.bbox": "tight"}):
        assert harness.write_report(output=f"b.{form}").read_bytes() == first
        assert matplotlib.rcParams["font.size"] == 30
    if form == "pdf":
        assert b"/FontFile2" in first
        assert b"/Type3" not in first


def test_order_and_names_are_the_tables_and_stay_text(cli, drawn):
    good_and_bad()
    names = ["--name", r"alpha=$\oops$ <b>", "--name", "beta=模 é", "--name", "f1=Words"]
    done = cli("report --model beta --model alpha -o a.svg", *names)
    (axes,) = drawn[0].axes
    assert [each.get_text() for each in axes.get_yticklabels()] == ["[U+6A21] é", r"$\oops$ <b>"]
    assert axes.get_title() == "Words"
    assert "drawn as code points" in done.err
    assert "Caption: Results on the test split of demo" in done.err


def test_your_own_labels_are_left_out_unless_you_ask(cli, drawn):
    row = {"question": "Who?", "response": "a cat", "reference": "a cat sat"}
    rows = [row | {"id": n, "labels": {"customer": ("Acme", "Bolt")[n % 2]}} for n in range(8)]
    harness.score([write_rows("mine.jsonl", rows)], metrics=["f1"])
    assert "no slices to draw" in cli("report --figure slices -o a.svg").err
    assert cli("report --figure slices --text -o a.svg").status == 0
    assert "Acme (n=4)" in words(drawn[0])


def test_nothing_to_draw_and_other_mistakes(cli):
    good_and_bad()
    for options, message in {
        "--figure training -o a.pdf": "no training curves to draw",
        "--figure cost -o a.pdf": "no cost to draw",
        "--figure cost --cost prize -o a.pdf": "unknown cost 'prize'",
        "--figure slices --metric f1 --metric em -o a.pdf": "shows one metric",
        "--figure slices --metric distinct-1 -o a.pdf": "distinct-1 has no slices",
        "--figure score -o a.pdf": "did you mean 'scores'",
        "--figure scores": "for a figure, end -o with one of .pdf",
        "--table cost -o a.pdf": "for a table, end -o with one of .md",
        "--cost money -o a.pdf": "--cost is only for --figure cost",
    }.items():
        assert message in cli(f"report {options}").mistake
    assert not Path("a.pdf").exists()


def test_only_a_figure_imports_matplotlib():
    good_and_bad()
    code = "import harness, harness.cli.main, sys; harness.write_report(output='t.tex')"
    subprocess.run(
        [sys.executable, "-c", f"{code}; assert 'matplotlib' not in sys.modules"], check=True
    )
