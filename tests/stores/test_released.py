"""What each release stored opens whole. Add an archive with a release, and never change one."""

import json
import shutil
from pathlib import Path

import pytest

import harness
from harness.analysis.comparer import Comparer
from harness.leaderboards.reading import gap_between, read_entry
from harness.leaderboards.standings import boards
from harness.store.selection import StoredResults

ARCHIVES = sorted(Path(__file__).parent.glob("*.zip"))


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.stem)
def expected(request):
    shutil.unpack_archive(request.param)
    return json.loads(Path("expected.json").read_text())


def values(systems):
    return {
        (each["name"], name): s["value"] for each in systems for name, s in each["scores"].items()
    }


def test_this_release_has_its_archive(cli):
    assert cli("--version").out.split()[1] in [each.stem for each in ARCHIVES]


def test_the_scores_are_the_same_here_and_after_a_move(cli, expected):
    harness.export_results("runs", "moved.zip")
    harness.merge_results("moved.zip", "moved")
    for store in ("runs", "moved"):
        for run in expected["runs"]:
            stored = StoredResults.open(store, run["suite"])
            found = Comparer(stored.store, stored.results, stored.examples).comparison().to_dict()
            assert values(found["systems"]) == pytest.approx(values(run["systems"]))
            assert cli(f"report {store} --suite {run['suite']}").status == 0


def test_the_weights_give_the_same_reply(expected):
    model, reply = expected["chat"]
    assert harness.Chat(model, "Mars").reply("How big is it?") == reply


def test_the_checkpoint_resumes(expected, capsys):
    harness.run(**expected["interrupted"])
    assert "resuming at step 2 of 5" in capsys.readouterr().err


@pytest.mark.parametrize("expected", ARCHIVES[1:], indirect=True, ids=lambda path: path.stem)
def test_ratings_and_leaderboard_entries_open(cli, expected):
    printed = cli("report --suite demo -o human.csv --table human")
    assert printed.status == 0, printed.err
    assert "fluency" in Path("human.csv").read_text()
    found = harness.import_sheets("sheets").to_dict()["systems"]
    assert values(found) == pytest.approx(values(expected["ratings"]))
    assert cli("leaderboard build").status == 0
    assert all(each["name"] in Path("leaderboards/leaderboard.html").read_text() for each in found)


@pytest.mark.parametrize("expected", ARCHIVES[1:2], indirect=True, ids=lambda path: path.stem)
def test_entries_of_format_1_are_single_runs_and_pair_with_new_ones(expected):
    old = [read_entry(path) for path in sorted(Path("leaderboards").rglob("*.json"))]
    assert {each.format for each in old} == {1}
    for board in boards(old):
        assert all((each.rank is None) == bool(each.entry.seeds) for each in board.standings)
    harness.run("demo", models=["echo", "lookup"], out="again")
    new = {each.name: each for each in map(read_entry, harness.add_entries("again", "board"))}
    floor = next(each for each in old if each.name == "echo")
    mixed, plain = (gap_between(new["lookup"], each, "f1") for each in (floor, new["echo"]))
    assert mixed.variance.value == pytest.approx(plain.variance.value, rel=0.15)
    assert gap_between(new["echo"], floor, "f1").variance.value < 0.01 * plain.variance.value


@pytest.mark.parametrize("expected", ARCHIVES[2:], indirect=True, ids=lambda path: path.stem)
def test_a_sweep_and_a_fitted_length_open(expected):
    swept = expected["swept"]
    found = harness.load_comparison("swept").to_dict()["systems"]
    assert values(found) == pytest.approx(values(swept["run"]["systems"]))
    assert found[0]["sweep"] == swept["run"]["systems"][0]["sweep"]
    assert len(found[0]["sweep"]["points"]) == 2
    assert harness.Chat("fitted", "Mars", store="swept").reply("How big is it?") == swept["reply"]
