"""A report of 12 systems over all of cmu_dog's test split: its time, size and time to open.

Each system answers with other training responses, so that no output repeats another's and the page
is as large as such a report gets. Needs playwright and Chromium.

Usage: python -m benchmarks.report CMU_DOG_ZIP
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

import harness
from benchmarks.timing import check, timed

SYSTEMS = 12


def main(data: str, folder: Path) -> bool:
    suite, files = harness.load_suite("cmu_dog", data), []
    said = [each.references[0] for each in suite.split("train").examples]
    size = len(suite.split("test").examples)
    for system in range(SYSTEMS):
        picks = (divmod(number, len(said)) for number in range(system * size, (system + 1) * size))
        files.append(folder / f"system-{system + 1}.txt")
        files[-1].write_text("".join(f"{said[n]}{' too' * lap}\n" for lap, n in picks), "utf-8")
    harness.score(files, suite="cmu_dog", data=data, out=folder / "runs")
    built, page = timed("harness", "report", folder / "runs"), folder / "runs" / "report.html"
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        began = time.monotonic()
        tab.goto(page.as_uri())
        tab.wait_for_selector("article")
        opening = time.monotonic() - began
        print(f"The browser holds examples {tab.inner_text('#position')}")
    met = [
        check("building, seconds", built.seconds, under=10),
        check("size, MB", page.stat().st_size / 1e6, under=10),
        check("until the examples show, seconds", opening, under=2),
    ]
    return all(met)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not main(sys.argv[1], Path(scratch)))
