"""From a report's contents to a figure's file."""

from dataclasses import dataclass, replace

from matplotlib.text import Text

from harness.analysis.ranking import headline_first
from harness.errors import InputError
from harness.report.captions import Method
from harness.report.contents import Contents
from harness.report.figures import FigureChoice, canvas
from harness.report.figures.canvas import Drawing
from harness.report.figures.cost import cost_figure
from harness.report.figures.scores import scores_figure
from harness.report.figures.slices import slices_figure
from harness.report.figures.training import training_figure
from harness.report.public import published


@dataclass(frozen=True)
class FigureFile:
    """`caption` is also in the file's metadata. `notes` are for the author."""

    content: bytes
    caption: str
    notes: list[str]


def figure_file(contents: Contents, choice: FigureChoice, form: str) -> FigureFile:
    with canvas.house_style():
        drawing = draw(contents, choice)
        caption, notes = published(" ".join(drawing.caption.split())), published(drawing.notes)
        if any("[U+" in each.get_text() for each in drawing.figure.findobj(Text)):
            notes.append(
                "The figure's fonts have no glyph for some of its text, which is drawn as code "
                "points. --name gives a system or a metric another name."
            )
        return FigureFile(canvas.file_content(drawing.figure, form, caption), caption, notes)


def draw(contents: Contents, choice: FigureChoice) -> Drawing:
    if choice.name == "training":
        return training_figure(contents, choice.width)
    comparison = contents.sliced if choice.name == "slices" else contents.comparison()
    if not (metrics := Method.of(comparison, contents.view).metrics):
        raise InputError("there is nothing to draw: no system has a score on these metrics")
    if not choice.all_metrics:
        metrics = headline_first(metrics, comparison.headline)[:1]
    method = Method(comparison, replace(contents.view, intervals=True), metrics)
    if choice.name == "scores":
        return scores_figure(method, choice.width)
    if len(metrics) > 1:
        raise InputError(f"the {choice.name} figure shows one metric, not {', '.join(metrics)}")
    if choice.name == "slices":
        return slices_figure(method, choice.width)
    costs = dict(zip(contents.rows, contents.costs.values(), strict=True))
    return cost_figure(method, costs, choice.cost, choice.width)
