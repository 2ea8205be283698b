"""A store that cannot be written to, such as a colleague's or a cache mounted in CI."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

RUN = "run --suite demo --limit 18 --model echo --model lookup --metric f1"


def snapshot():
    return {path: path.stat().st_mtime_ns for path in Path("runs").rglob("*")}


def test_all_that_needs_no_model_works_and_writes_nothing(cli, monkeypatch):
    first, before = cli(RUN, "--json").json, snapshot()
    # Permissions do not bind root, which tests often run as.
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK or "runs" not in str(path))
    again = cli(RUN, "--json").json
    assert (again["systems"], again["report"]) == (first["systems"], None)
    assert "runs is read-only" in again["notes"][-1]
    assert "em" in cli(RUN, "--metric", "em", "--json").json["metrics"]
    assert cli("compare echo lookup --metric em").status == 0
    assert cli("report --metric distinct-2 -o elsewhere.html").status == 0
    assert "read-only, and extract needs to generate" in cli(RUN, "--model", "extract").mistake
    assert snapshot() == before


def test_on_a_read_only_mount(cli):
    mounted = ["unshare", "--mount", *["--map-root-user"] * (os.getuid() != 0), "sh", "-c"]
    mounted += ['mount --bind runs runs && mount -o remount,bind,ro runs && exec "$@"', "-"]
    expected = cli(RUN).out
    try:
        subprocess.run([*mounted, "true"], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("needs Linux mount namespaces")
    command = [*mounted, sys.executable, "-m", "harness", *RUN.split()]
    paragraphs = subprocess.check_output(command, text=True).split("\n\n")
    assert [each for each in paragraphs if "read-only" not in each] == expected.split("\n\n")
