"""Large reports: 12 systems over all of cmu_dog's test split, and 100 over the demo's.

Each system answers with other training responses, so that no output repeats another's and the page
is as large as such a report gets. Needs playwright and Chromium.
"""

import random
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from playwright.sync_api import sync_playwright

import harness
from benchmarks.timing import Inputs, check, timed


def twelve_systems(inputs: Inputs) -> Iterator[bool]:
    built, megabytes, opening = _report_of(12, *inputs.suite("cmu_dog"), inputs.new_folder())
    yield from [
        check("report: building, seconds", built, under=10),
        check("report: size, MB", megabytes, under=10),
        check("report: until the examples show, seconds", opening, under=2),
    ]


def hundred_systems(inputs: Inputs) -> Iterator[bool]:
    built, megabytes, opening = _report_of(100, "demo", None, inputs.new_folder())
    print(f"  built in {built:.1f} s")
    yield from [
        check("report of 100 systems: size, MB", megabytes, under=10),
        check("report of 100 systems: until the examples show, seconds", opening, under=2),
    ]


def _report_of(
    systems: int, name: str, data: str | None, folder: Path
) -> tuple[float, float, float]:
    """The seconds to build it, its megabytes, and the seconds to open it."""
    suite, files = harness.load_suite(name, data), []
    said = [each.references[0] for each in suite.split("train").examples]
    size = len(suite.split("test").examples)
    # Once the responses run out, each further lap has them in another order, and numbered.
    laps = [
        random.Random(lap).sample(said, len(said)) for lap in range(systems * size // len(said) + 1)
    ]
    for system in range(systems):
        picks = (divmod(number, len(said)) for number in range(system * size, (system + 1) * size))
        files.append(folder / f"system-{system + 1}.txt")
        files[-1].write_text(
            "".join(f"{laps[lap][n]}{f' {lap}' if lap else ''}\n" for lap, n in picks), "utf-8"
        )
    harness.score(files, suite=name, data=data, out=folder / "runs")
    built, page = timed("harness", "report", folder / "runs"), folder / "runs" / "report.html"
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        began = time.monotonic()
        tab.goto(page.as_uri())
        tab.wait_for_selector("article")
        opening = time.monotonic() - began
        print(f"  the browser holds examples {tab.inner_text('#position')}")
    return built.seconds, page.stat().st_size / 1e6, opening
