"""The published counts and reference scores. These are skipped where the data is not at hand."""

import json
import shutil
from importlib.util import find_spec

import pytest

import harness
from harness.engine.inputs import Encoder
from harness.engine.vocabulary import Vocabulary
from harness.metrics.lexicon import lexicon
from harness.settings import NetworkSettings
from harness.suites.published import TABLES
from harness.text import detokenize, words
from tests.support import values

HAS_JAR = bool(find_spec("pycocoevalcap") and shutil.which("java"))


@pytest.fixture(scope="module")
def cmu_dog(cmu_dog_zip):
    return harness.load_suite("cmu_dog", cmu_dog_zip)


def test_counts(cmu_dog):
    def column(data, name):
        return [round(getattr(each, name), 2) for each in data.values()]

    clean, source = harness.data_stats(cmu_dog), harness.data_stats(cmu_dog.source)
    assert column(clean, "conversations") == [3265, 229, 617]
    assert column(clean, "examples") == [100323, 6801, 18686]
    assert column(source, "conversations") == [3373, 229, 619]
    assert column(source, "examples") == [104402, 6801, 18756]
    assert column(source, "utterances") == [107792, 7030, 19375]
    assert column(source, "words_per_utterance") == [11.03, 12.22, 10.94]
    assert cmu_dog.notes == ()


def test_audit(cmu_dog):
    assert [each.conversations for each in harness.audit_data(cmu_dog.source)] == [45, 63, 2]
    assert [each.conversations for each in harness.audit_data(cmu_dog)] == [0, 0, 0]


@pytest.mark.parametrize("java", [False, True])
@pytest.mark.parametrize(
    "case", ["cmu_dog test, echo", "cmu_dog_paper test, echo", "rag_pairs.jsonl"]
)
def test_reference_scores(real_data, cmu_dog_zip, case, java):
    if java and not HAS_JAR:
        pytest.skip("meteor-1.5 needs Java and the meteor-java extra")
    expected = json.loads((real_data / "scoring" / "expected.json").read_text())[case]
    examples = expected.pop("examples")
    metrics = [name for name in expected if (name == "meteor-1.5") == java]
    if case.endswith(".jsonl"):
        found = harness.score(real_data / "scoring" / case, metrics=metrics)
    else:
        found = harness.run(case.split()[0], models=["echo"], data=cmu_dog_zip, metrics=metrics)
    assert found.systems[0].examples == examples
    assert values(found.systems[0]) == pytest.approx({n: expected[n] for n in metrics}, abs=1e-4)


def test_lookup_shows_the_leak(cli, cmu_dog_zip):
    command = "run --suite cmu_dog_paper --model lookup --metric bleu-4 --data"
    assert "Only the 2,370 leaked examples" in cli(command, cmu_dog_zip).out
    (system,) = cli(command, cmu_dog_zip, "--json").json["systems"]
    parts = {name: part["scores"]["bleu-4"] for name, part in system["slices"]["leak"].items()}
    assert parts["clean"]["high"] < 1.5 < 15 < system["scores"]["bleu-4"]["value"]
    assert parts["leaked"]["low"] > 90


@pytest.mark.usefixtures("nltk_data")
def test_word_tokens_of_real_messages_are_nltks(cmu_dog):
    from nltk import word_tokenize

    for example in cmu_dog.split("valid").examples:
        (text,) = example.references
        assert lexicon().tokens(text) == [token.lower() for token in word_tokenize(text)]


def test_detokenizing_real_messages_keeps_their_tokens(cmu_dog):
    for example in cmu_dog.split("valid").examples:
        tokens = words(example.references[0])
        assert words(detokenize(tokens)) == words(" ".join(tokens))


def test_the_vocabulary_and_the_longest_message(cmu_dog):
    vocabulary = Vocabulary.build(cmu_dog.split("train"))
    assert 12_500 < len(vocabulary) < 13_500
    contexts = [example.context for example in cmu_dog.source.split("train").examples]
    context = max(contexts, key=lambda each: len(each.turns[-1].text))
    item = Encoder(vocabulary, NetworkSettings()).context(context)
    assert len(context.turns[-1].text.split()) == 8411
    assert (len(item.utterance.tokens), item.flags) == (50, ("cut-turn",))


def test_the_default_line_up_is_the_floors_the_papers_seven_systems_and_pointer(cmu_dog_zip):
    plan = harness.run("cmu_dog", data=cmu_dog_zip, dry_run=True).plan
    published = {row.name for row in TABLES.get("triple-channel/3").rows}
    assert [each.name for each in plan[:4]] == ["echo", "generic", "lookup", "extract"]
    assert {each.name for each in plan[4:12]} == published - {"triple_channel_no_speaker"} | {
        "pointer"
    }
    later = [f"{each.name} (seed {seed})" for seed in (2, 3) for each in plan[4:12]]
    assert [each.name for each in plan[12:]] == later


def test_the_papers_table_of_counts(cmu_dog_zip):
    cells = harness.reproduce("triple-channel/2", data=cmu_dog_zip).cells
    assert [each.difference for each in cells] == pytest.approx([0] * 16, abs=0.005)


def test_a_published_table_scores_leaked_and_clean_apart(cmu_dog_zip):
    options = {"models": ["seq"], "preset": "smoke", "limit": 600, "floors": False}
    first, *_ = harness.reproduce("triple-channel/4", data=cmu_dog_zip, **options).cells
    assert (first.published, list(first.parts)) == (24.88, ["clean", "leaked"])
    assert first.differs == ["only part of the split was scored", "the preset is smoke, not paper"]
