"""Derive the table that METEOR ships with from NLTK's `wordnet` and `punkt_tab` data.

Usage: NLTK_DATA=/path/to/nltk_data python scripts/derive_lexicon.py
"""

import gzip
from pathlib import Path
from typing import Any

import orjson
from nltk.corpus import wordnet
from nltk.tokenize import PunktTokenizer

from harness.metrics.lexicon import TABLE


def part_of_speech(part: str) -> dict[str, Any]:
    synonyms = {}
    for lemma, offsets in wordnet._lemma_pos_offset_map.items():
        synsets = [wordnet.synset_from_pos_and_offset(part, at) for at in offsets.get(part, [])]
        names = {name for synset in synsets for name in synset.lemma_names()}
        # METEOR skips phrases, and its lower-cased tokens can never equal a name with capitals.
        if usable := sorted(name for name in names if "_" not in name and name == name.lower()):
            synonyms[lemma] = " ".join(usable)
    return {
        "synonyms": synonyms,
        "exceptions": wordnet._exception_map[part],
        "endings": wordnet.MORPHOLOGICAL_SUBSTITUTIONS[part],
    }


def main() -> None:
    if wordnet.get_version() != "3.0":
        raise SystemExit(f"METEOR is defined on WordNet 3.0, not {wordnet.get_version()}")
    punkt = PunktTokenizer("english")._params
    table = {
        "wordnet": {part: part_of_speech(part) for part in "nvar"},
        "punkt": {
            "abbreviations": sorted(punkt.abbrev_types),
            "collocations": sorted(punkt.collocations),
            "sentence_starters": sorted(punkt.sent_starters),
            "orthography": dict(punkt.ortho_context),
        },
    }
    content = orjson.dumps(table, option=orjson.OPT_SORT_KEYS)
    path = Path(__file__).parents[1] / "harness" / "metrics" / "data" / TABLE
    path.write_bytes(gzip.compress(content, mtime=0))


if __name__ == "__main__":
    main()
