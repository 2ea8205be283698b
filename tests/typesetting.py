"""Compiling tables in two-column papers, and reading from TeX what went wrong."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

LAYOUTS = {
    "article": r"\documentclass[twocolumn]{article}",
    # The geometry and type of ACL's style file.
    "acl": r"""\documentclass[11pt,twocolumn]{article}
\usepackage[a4paper,margin=2.5cm,heightrounded]{geometry}\setlength\columnsep{0.6cm}
\usepackage{times}\usepackage[T1]{fontenc}""",
}


@dataclass
class Typeset:
    """`faults` are TeX's own lines. `smallest` is the least size of any type, in points."""

    pdf: Path
    faults: list[str]
    smallest: float
    source: str


def typeset(files, layout, folder=Path()):
    if not shutil.which("pdflatex") and not os.environ.get("CI"):
        pytest.skip("needs pdflatex on PATH")
    source = "".join(Path(each).read_text("utf-8") for each in files)
    # Uncompressed, the PDF shows each size that it sets.
    preamble = rf"{LAYOUTS[layout]}\usepackage{{booktabs}}\pdfcompresslevel=0"
    paper = folder / f"paper-{layout}.tex"
    paper.write_text(f"{preamble}\n\\begin{{document}}\nResults.\n{source}\\end{{document}}\n")
    command = ["pdflatex", "-interaction=batchmode", "-halt-on-error", paper.name]
    for _ in range(2 if r"\ref{" in source else 1):
        done = subprocess.run(command, cwd=folder, capture_output=True)
    log = paper.with_suffix(".log").read_text("utf-8", "replace")
    assert done.returncode == 0, log[-2000:]
    faults = r"^(?:Overfull|Missing character|LaTeX Warning: (?:Float too|Label `|Reference)).*"
    pdf = paper.with_suffix(".pdf")
    sizes = re.findall(rb"/F\d+ ([\d.]+) Tf", pdf.read_bytes())
    smallest = round(min(map(float, sizes)) * 72.27 / 72, 2)
    return Typeset(pdf, re.findall(faults, log, re.M), smallest, source)
