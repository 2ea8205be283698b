"""Scores and search in languages other than English."""

import unicodedata

import pytest
from sacrebleu.metrics import BLEU

from harness.text import sentences
from tests.suites.folders import exchange, exported, notes, scores, write_suite
from tests.support import write_rows


def scored(cli, pairs, *metrics):
    write_rows("a.jsonl", [{"prediction": p, "reference": r} for p, r in pairs])
    return scores(cli, "score a.jsonl", *metrics)


@pytest.mark.parametrize(
    ("prediction", "reference", "wanted"),
    [
        ("Bären", "Büren", 0),
        ("đỏ", "đỏ", 100),
        ("đỏ", "đá", 0),
        ("九点。", "九点", 100),
        ("不可以。", "六欧元。", 0),
        ("「９時」です！", "9時です", 100),
        ("नौ बजे", "नौ बजे।", 100),
        ("काम", "कीमा", 0),
        ("نعم؟", "نعم", 100),
        ("٩", "٨", 0),
        ("«Да»", "да", 100),
        ("¿Hola?", "¡Hola!", 100),
        ("STRASSE", "Straße", 100),
        ("istanbul", "İstanbul", 100),
        ("l'été", "l’été", 100),
        ("เก้า\u200bโมง", "เก้าโมง", 100),
    ],
)
def test_words_are_those_of_the_language(cli, prediction, reference, wanted):
    metrics = "rouge-l", "f1", "em"
    assert scored(cli, [(prediction, reference)], *metrics) == dict.fromkeys(metrics, wanted)


def test_english_articles_are_words_in_other_languages(cli):
    assert scored(cli, [("Tür", "Tür an")], "em") == {"em": 0}


@pytest.mark.parametrize("side", [0, 1])
def test_decomposed_accents_are_the_same_letters(cli, side):
    pair = ["le café est fermé à midi"] * 2
    metrics = "em", "f1", "rouge-l", "sacrebleu", "bleu-4", "meteor"
    wanted = scored(cli, [pair], *metrics)
    pair[side] = unicodedata.normalize("NFD", pair[side])
    assert scored(cli, [pair], *metrics) == wanted
    assert min(wanted.values()) > 99


def test_only_what_changes_gets_another_signature(cli):
    def signatures(*pairs):
        write_rows("a.jsonl", [{"prediction": p, "reference": r} for p, r in pairs])
        found = cli("score a.jsonl --json").json["systems"][0]["scores"]
        return {name: each["signature"] for name, each in found.items()}

    english = signatures(("Yes", "It is open"))
    assert signatures(("Yes", "The café is open")) == english
    assert signatures(*[("Yes", "It is open")] * 30, ("Yes", "Touché")) == english
    german = signatures(("Ja", "Wir öffnen um neun"))
    assert {name for name in german if german[name] != english[name]} == {"f1", "rouge-l"}


def test_german_bleu_is_still_sacrebleus(cli):
    pair = "Wir öffnen „heute“ um neun Uhr früh.", "Wir öffnen heute um neun Uhr früh."
    wanted = round(BLEU().corpus_score([pair[0]], [[pair[1]]]).score, 2)
    assert scored(cli, [pair], "sacrebleu") == {"sacrebleu": wanted}


def test_groundings_alone_decide_their_tokens(cli):
    write_rows("a.jsonl", [{"id": "a_1", "grounding": "九点"}])
    write_rows("key.jsonl", [{"id": "a_1", "grounding": "九点。"}])
    assert set(scores(cli, "score a.jsonl --references key.jsonl").values()) == {100}


@pytest.mark.parametrize(
    ("question", "documents"),
    [
        ("门票的价格是多少？", ["博物馆九点开门。", "不可以带狗。", "成人门票的价格是六欧元。"]),
        ("狗？", ["博物馆九点开门。", "门票六欧元。", "不可以带狗。"]),
        (
            "チケットはいくら",
            ["九時に開きます。", "犬は入れません。", "大人のチケットは六ユーロ。"],
        ),
        ("ตั๋วราคาเท่าไร", ["เปิดเก้าโมง", "ห้ามนำสุนัขเข้า", "ตั๋วผู้ใหญ่ราคาหกยูโร"]),
        ("សំបុត្រតម្លៃប៉ុន្មាន", ["បើកម៉ោងប្រាំបួន", "ហាមឆ្កែ", "សំបុត្រមានតម្លៃប្រាំមួយ"]),
        ("किराया?", ["नौ बजे खुलता है।", "कुत्ते मना हैं।", "किराया छह यूरो है।"]),
        ("விலை?", ["ஒன்பது மணி", "நாய் இல்லை", "விலை ஆறு"]),
        ("가격이?", ["아홉 시에 엽니다.", "개는 안 됩니다.", "가격은 6유로입니다."]),
        ("سعر", ["نَفْتَحُ صَبَاحًا", "لَا كِلَابَ", "سِعْرُ التَّذْكِرَةِ"]),
    ],
)
def test_the_passage_is_found_in_every_script(cli, question, documents):
    files = {f"{n}.md": text for n, text in enumerate(documents)}
    write_suite(files, [exchange("a", question, documents[2])])
    assert exported(cli)[0]["gold_passages"] == [2]
    run = "run --suite mine --no-floors --model"
    assert scores(cli, f"{run} bm25", "recall@1") == {"recall@1": 100}
    assert scores(cli, f"{run} extract", "recall@1", "em") == {"recall@1": 100, "em": 100}


def test_extract_finds_the_sentence_of_a_chinese_document(cli):
    talk = exchange("a", "门票的价格是多少？", "门票六欧元。", document="a")
    write_suite({"a.md": "九点开门。门票六欧元。不可以带狗。"}, [talk])
    assert scores(cli, "run --suite mine --no-floors --model extract", "em") == {"em": 100}


@pytest.mark.parametrize(
    "parts",
    [
        ["九点开门。", "「可以吗？」", "可以！"],
        ["नौ बजे। ", "छह यूरो।"],
        ["Да. ", "Нет. ", "Über alles."],
    ],
)
def test_sentences_end_at_the_stops_of_every_script(parts):
    assert sentences("".join(parts)) == [each.strip() for each in parts]


@pytest.mark.parametrize(
    ("tokenized", "plain", "warned"),
    [(120, 0, True), (100, 400, True), (9, 1, True), (99, 400, False)],
)
def test_tokenized_outputs_get_sacrebleus_warning(cli, tokenized, plain, warned):
    outputs = ["We do n't open , it 's closed ."] * tokenized + ["We don't open."] * plain
    write_rows("a.jsonl", [{"prediction": each, "reference": "Closed."} for each in outputs])
    assert ("detokenize" in notes(cli, "score a.jsonl --metric sacrebleu")) == warned
