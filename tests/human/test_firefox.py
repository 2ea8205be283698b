"""Keeping progress and saving, in Firefox. Playwright cannot drive its ordinary releases."""

import os
import shutil
from pathlib import Path

import pytest

import harness
from tests.studies import add_logs


@pytest.fixture
def firefox(tmp_path):
    if not (found := shutil.which("firefox-esr") or shutil.which("firefox")):
        if os.environ.get("CI"):
            pytest.fail("needs Firefox on PATH")
        pytest.skip("needs Firefox on PATH")
    from marionette_driver.marionette import Marionette

    Path("saved").mkdir()
    settings = {
        "network.dns.disabled": True,
        "network.proxy.type": 0,
        "browser.download.folderList": 2,
        "browser.download.dir": str(tmp_path / "saved"),
        "browser.download.alwaysOpenPanel": False,
    }
    browser = Marionette(
        bin=found, app="fxdesktop", port=0, headless=True, prefs=settings, workspace=str(tmp_path)
    )
    try:
        browser.start_session()
        yield browser
    finally:
        browser.cleanup()


def test_progress_outlasts_a_reload_and_the_later_save_counts(firefox):
    from marionette_driver import Wait
    from marionette_driver.keys import Keys

    def press(keys):
        firefox.actions.sequence("key", "keyboard").send_keys(keys).perform()

    def save(count):
        firefox.find_element("id", "save").click()
        Wait(firefox, 30).until(
            lambda _: (
                [each.suffix for each in Path("saved").iterdir() if each.stat().st_size]
                == [".csv"] * count
            )
        )

    add_logs(only=[("Amélie", ["A film."]), ("No.", [])])
    harness.export_sheets("sheets", annotators=1)
    firefox.set_window_rect(width=1280, height=900)
    firefox.navigate(Path("sheets/annotator-1.html").resolve().as_uri())
    press("2211")
    firefox.refresh()
    assert firefox.find_element("id", "done").text == "1 of 2 rated"
    press("00")
    save(1)
    press(Keys.BACK_SPACE)
    save(2)
    found = harness.import_sheets("saved")
    assert [each.value for each in found["only"].scores.values()] == [1.5, 1, 1]
    assert "(1).csv' (saved 2" in found.notes[0]
