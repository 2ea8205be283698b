import csv
from dataclasses import replace
from pathlib import Path

import pytest

import harness
from harness.errors import InputError
from harness.files import read_json_lines
from harness.metrics.meteor_java import MeteorJava
from harness.suites.published import TABLES, _built_in
from tests.networks import NETWORKS
from tests.support import stage_folders, to_run

DEMO = "--suite demo --preset smoke --limit 18"


@pytest.fixture(autouse=True)
def _without_java(monkeypatch):
    def missing(self):
        raise InputError("meteor-1.5 needs Java")

    monkeypatch.setattr(MeteorJava, "check_installed", missing)


@pytest.fixture
def demo_is_the_papers_protocol(monkeypatch):
    for name in TABLES.names():
        monkeypatch.setitem(
            _built_in(), name, replace(TABLES.get(name), suite="demo", preset="smoke")
        )


def cell(result, name, metric):
    return [each for each in result.cells if (each.name, each.metric) == (name, metric)][-1]


def test_the_tables_name_every_published_network_and_agree_with_each_other():
    tables = {number: TABLES.get(f"triple-channel/{number}") for number in range(2, 10)}
    named = {row.name for number in range(3, 10) for row in tables[number].rows}
    assert named == set(NETWORKS) - {"pointer"}
    ours = {n: [r.values for r in t.rows if r.name == "triple_channel"] for n, t in tables.items()}
    assert (ours[3], ours[4]) == (ours[6], ours[7]) == (ours[8], ours[9])
    assert all(len(row.values) == len(t.columns) for t in tables.values() for row in t.rows)


def test_every_table_runs_and_trains_each_system_once(cli):
    for number in range(2, 10):
        outcome = cli(f"reproduce triple-channel/{number} {DEMO}")
        assert outcome.status == 0
        assert "the suite is demo, not cmu_dog_paper" in outcome.out
        assert "doi:10.3389/fphy.2022.1019969" in outcome.out
        assert (
            ("d3g†" in outcome.out)
            == (number in (3, 4, 5))
            == ("† A reconstruction" in outcome.out)
        )
    assert len(stage_folders(kind="train")) == 20
    again = harness.reproduce("triple-channel/3", suite="demo", preset="smoke", limit=18)
    assert not any(to_run(again.comparison).values())
    assert {each.difference for each in again.cells} == {None}


@pytest.mark.usefixtures("demo_is_the_papers_protocol")
def test_values_are_compared_only_where_the_protocol_allows():
    def table(number, **options):
        defaults = {"models": ["itdd"], "preset": "smoke"}
        return harness.reproduce(f"triple-channel/{number}", **defaults | options)

    three = table(3)
    bleu = cell(three, "itdd", "bleu-1")
    assert (bleu.published, bleu.differs, bleu.difference) == (8.19, [], bleu.ours.value - 8.19)
    assert "tok:whitespace" in cell(three, "itdd", "bleu-1,tokenizer=whitespace").ours.signature
    assert cell(three, "echo", "bleu-1").published is None
    (quoted,) = [each for each in three.cells if (each.published, each.metric) == (0.95, "bleu-4")]
    refused = {
        "quotes this row": quoted,
        "METEOR 1.5": cell(three, "itdd", "meteor"),
        "does not name": cell(table(4), "itdd", "output-ppl"),
        "only part of the split": cell(table(3, limit=9), "itdd", "bleu-1"),
        "the split is valid": cell(table(3, split="valid"), "itdd", "bleu-1"),
        "beams set by hand": cell(table(3, settings={"beams": 2}), "itdd", "bleu-1"),
    }
    for reason, each in refused.items():
        assert (each.difference, [reason in text for text in each.differs]) == (None, [True])


def test_another_preset_is_not_compared():
    result = harness.reproduce("triple-channel/3", suite="demo", preset="smoke", models=["seq"])
    assert "the preset is smoke, not paper" in cell(result, "seq", "bleu-1").differs


class TestRatings:
    """These ratings are made up."""

    HEADER = ("System", "ID", "Response", "Annotator", "Fluency", "Coherence", "Diversity")

    def table(self, **options):
        defaults = {"suite": "demo", "preset": "smoke", "limit": 18, "floors": False}
        return harness.reproduce("triple-channel/5", models=["seq", "bctce"], **defaults | options)

    @pytest.fixture
    def rows(self):
        folder = Path(self.table().comparison["seq"].folders["predictions"])
        outputs = read_json_lines(folder / "predictions.jsonl")
        first, last = (
            ["seq", each["id"], each["prediction"]] for each in (outputs[0], outputs[-1])
        )
        return [
            [*first, "a", "2", "0", ""],
            [*first, "b", "1,0", "0", ""],
            [*last, "a", "0", "1", "2"],
        ]

    def imported(self, rows, **options):
        with open("ratings.csv", "w", newline="") as file:
            csv.writer(file, delimiter=";").writerows([["Round 1"], [], self.HEADER, *rows])
        return self.table(ratings="ratings.csv", **options)

    def means(self, result):
        return [each.ours and each.ours.value for each in result.cells if each.name == "seq"]

    def test_the_table_is_empty_until_ratings_are_imported(self, rows):
        assert self.means(self.table()) == [None] * 3
        result = self.imported(rows)
        assert self.means(result) == self.means(self.table()) == [0.75, 0.5, 2]
        assert (
            cell(result, "seq", "fluency").ours.high,
            cell(result, "bctce", "fluency").ours,
        ) == (2, None)

    def test_importing_again_updates_and_never_counts_twice(self, rows):
        self.imported(rows)
        assert self.means(self.imported([[*rows[0][:3], "A", "0", "", ""]])) == [0.25, 0.5, 2]

    def test_ratings_stay_with_the_outputs_that_were_rated(self, rows):
        self.imported(rows)
        assert self.means(self.table(seeds=[2])) == [None] * 3
        harness.export_results("runs", "a.zip")
        harness.merge_results("a.zip", "laptop")
        assert self.means(self.table(out="laptop")) == [0.75, 0.5, 2]

    @pytest.mark.parametrize(
        ("column", "value", "message"),
        [
            (4, "3", "ratings.csv, line 6, column fluency: '3' is not"),
            (5, "1-Feb", "line 6, column coherence"),
            (0, "sek", "did you mean 'seq'"),
            (1, "nobody", "'nobody' is not among"),
            (2, "something else", "line 6: seq answered"),
            (3, " ", "the annotator is blank"),
        ],
    )
    def test_a_bad_row_is_named_and_nothing_is_stored(self, rows, column, value, message):
        rows[2][column] = value
        with pytest.raises(InputError, match=message):
            self.imported(rows)
        assert not Path("runs/ratings").exists()

    def test_a_sheet_that_is_blank_or_contradicts_itself_is_refused(self, rows):
        with pytest.raises(InputError, match="has no ratings"):
            self.imported([[*rows[0][:4], "", "", ""]])
        with pytest.raises(InputError, match="contradicts the fluency"):
            self.imported([rows[0], [*rows[0][:4], "1", "", ""]])


def test_mistakes(cli):
    assert "did you mean 'triple-channel/3'" in cli("reproduce triple_channel/3").mistake
    assert "unknown system of this table" in cli("reproduce triple-channel/6 --model seq").mistake
    assert "leave out --ratings" in cli("reproduce triple-channel/3 --ratings a.csv").mistake
