"""NLTK's word tokens, stems and WordNet synonyms, from a shipped table instead of `nltk_data`."""

import gzip
import re
import sys
from collections import defaultdict
from functools import cache, lru_cache
from importlib import import_module
from importlib.resources import files
from typing import Any

import orjson

TABLE = "meteor_lexicon.json.gz"

# Punkt finds no boundary unless more text follows a stop.
_MAY_HOLD_SENTENCES = re.compile(r"[.?!].")
_ALPHANUMERIC = re.compile(r"[A-Za-z0-9]")
_PLAIN_WORD = re.compile(r"([A-Za-z0-9]+)([,?!.]?)")


class Lexicon:
    def __init__(self) -> None:
        _import_nltk()
        from nltk.stem.porter import PorterStemmer
        from nltk.tokenize.destructive import NLTKWordTokenizer
        from nltk.tokenize.punkt import PunktParameters, PunktSentenceTokenizer

        packed = files("harness.metrics").joinpath("data", TABLE).read_bytes()
        table = orjson.loads(gzip.decompress(packed))
        punkt = PunktParameters()
        punkt.abbrev_types = set(table["punkt"]["abbreviations"])
        punkt.collocations = set(map(tuple, table["punkt"]["collocations"]))
        punkt.sent_starters = set(table["punkt"]["sentence_starters"])
        punkt.ortho_context = defaultdict(int, table["punkt"]["orthography"])
        self._sentences = PunktSentenceTokenizer(punkt).tokenize
        self._split = NLTKWordTokenizer().tokenize
        rules = (each.pattern.removeprefix("(?i)") for each in NLTKWordTokenizer.CONTRACTIONS2)
        self._contraction = re.compile("|".join(rules), re.IGNORECASE).match
        self._parts_of_speech = list(table["wordnet"].values())
        self._chunk = lru_cache(maxsize=1 << 18)(self._split_chunk)
        self.tokens = lru_cache(maxsize=1 << 16)(self._tokens)
        self.stem = lru_cache(maxsize=1 << 18)(PorterStemmer().stem)
        self.synonyms = lru_cache(maxsize=1 << 16)(self._synonyms)

    def _tokens(self, text: str) -> list[str]:
        """`word_tokenize`, lower-cased, of text whose whitespace is normalised."""
        tokens: list[str] = []
        for sentence in self._sentences(text) if _MAY_HOLD_SENTENCES.search(text) else [text]:
            # NLTK's rules see past a space only at a sentence's ends, so each distinct chunk is
            # tokenised once. Quotes and brackets that trail the last word stay with it.
            chunks = sentence.split() or [""]
            last = len(chunks) - 1
            while last and not _ALPHANUMERIC.search(chunks[last]):
                last -= 1
            for place in range(last):
                tokens += self._chunk(chunks[place], place == 0, False)
            tokens += self._chunk(" ".join(chunks[last:]), last == 0, True)
        return tokens

    def _split_chunk(self, chunk: str, first: bool, last: bool) -> list[str]:
        # Most chunks are a word and at most one mark, which need none of NLTK's thirty rules.
        plain = _PLAIN_WORD.fullmatch(chunk)
        if plain and (last or plain[2] != ".") and not self._contraction(f"{plain[1]} "):
            return [each.lower() for each in plain.groups() if each]
        tokens = self._split(("" if first else "x ") + chunk + ("" if last else " x"))
        return [token.lower() for token in tokens[not first : None if last else -1]]

    def _synonyms(self, word: str) -> frozenset[str]:
        found = {word}
        for part in self._parts_of_speech:
            bases = part["exceptions"].get(word) or [
                word.removesuffix(ending) + replacement
                for ending, replacement in part["endings"]
                if word.endswith(ending)
            ]
            for form in (word, *bases):
                found.update(part["synonyms"].get(form, "").split())
        return frozenset(found)


def _import_nltk() -> None:
    """Without scipy.stats, which takes most of the time and serves only NLTK's Fisher test."""
    if "nltk" in sys.modules or "scipy.stats" in sys.modules:
        return
    sys.modules["scipy.stats"] = None  # type: ignore[assignment]
    try:
        association = import_module("nltk.metrics.association")
    finally:
        del sys.modules["scipy.stats"]

    def fisher_exact(*arguments: Any, **options: Any) -> Any:
        import scipy.stats

        return scipy.stats.fisher_exact(*arguments, **options)

    # A user's own metric may still call it.
    vars(association)["fisher_exact"] = fisher_exact


@cache
def lexicon() -> Lexicon:
    return Lexicon()
