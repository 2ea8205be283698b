"""Words in languages other than English, which the standard tokenisers drop or leave unsplit."""

import re
import string
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from harness.text import normalize, squad_words

if TYPE_CHECKING:
    import regex


def _scripts(names: str) -> str:
    return "[" + "".join(rf"\p{{{name}}}" for name in names.split()) + "]"


_UNSPACED = _scripts(
    "Han Hiragana Katakana Bopomofo Yi Thai Lao Khmer Myanmar Tibetan "
    "Tai_Le New_Tai_Lue Tai_Tham Tai_Viet Balinese Javanese"
)
# Korean has spaces, but joins particles to its words.
_SEARCHED_BY_CHARACTER = rf"[[{_UNSPACED}\p{{Hangul}}ー]&&[\p{{L}}\p{{Nl}}]]"
_NOT_LATIN = r"[[\p{L}\p{Nd}]--\p{Latin}--\p{Common}]"
_NOT_ENGLISH = r"[[\p{L}\p{Nd}¿¡„।॥\u3001-\u3011\uff01-\uff65]--\p{ASCII}]"
_WORD = r"(?:[\p{L}\p{N}]\p{M}*)+"
# Full-width, half-width and ligature forms of ordinary letters.
_VARIANT_FORMS = r"[\ufb00-\ufdff\ufe70-\ufefc\uff01-\uffee]"
# In English they are about one word in eight, and few other languages have any of them.
_ENGLISH_WORD = re.compile(r"\b(?:the|and|you|your|that|this|with|what|it)\b", re.IGNORECASE)
_WITHOUT_JOINERS = str.maketrans("", "", string.punctuation + "’‘ʼ‐‑׳״")

# A share of the words under this cannot move a score by 0.1, and English data has such words.
_NOTICEABLE = 0.001
_MOST_STRAYS, _ENGLISH_A_STRAY = 2, 20
_SOME_ENGLISH = 0.1
_SOME_TEXTS = 0.01


@cache
def _pattern(source: str) -> "regex.Pattern[str]":
    import regex

    return regex.compile(source, regex.VERSION1)


class Spelling(NamedTuple):
    """How a set of references is written. The default is English, with each metric's own tokens."""

    unicode_words: bool = False
    other_scripts: bool = False
    keeps_articles: bool = False

    def prepare(self, text: str) -> str:
        return space_characters(text) if self.other_scripts else text

    def squad_words(self, prepared: str) -> list[str]:
        """As SQuAD's, but for the punctuation and case of every script."""
        if not self.unicode_words:
            return squad_words(prepared)
        return _bare_words(prepared, self.keeps_articles)


@lru_cache(maxsize=4)
def spelling_of(references: tuple[str, ...]) -> Spelling:
    unusual = [normalize(text) for text in references if not text.isascii()]
    # An English sentence may borrow a word, such as café, and is still scored as English.
    foreign = [text for text in unusual if not _is_english(text)]
    noticeable = _NOTICEABLE * len(references)
    if not _add_up_to(noticeable, _NOT_ENGLISH, foreign):
        return Spelling()
    other_scripts = _add_up_to(noticeable, _NOT_LATIN, foreign)
    english = sum(map(_is_english, references))
    strays = sum(1 for text in foreign if _pattern(_NOT_ENGLISH).search(text))
    # So that a small sample of an English suite is scored as the whole is.
    if not other_scripts and strays <= _MOST_STRAYS and english >= _ENGLISH_A_STRAY * strays:
        return Spelling()
    return Spelling(True, other_scripts, keeps_articles=english < _SOME_ENGLISH * len(references))


def in_english(texts: Sequence[str]) -> bool:
    """Of many texts together. Too few words to tell by count as English."""
    sample = " ".join(dict.fromkeys(texts[:1000]))
    words = search_terms(sample) if needs_search_terms(sample) else re.findall(r"\w+", sample)
    count = sum(map(str.isalpha, words))
    return count < 200 or len(_ENGLISH_WORD.findall(sample)) > count / 100


def _is_english(text: str) -> bool:
    """Of one text, which is too short for a rate."""
    return bool(_ENGLISH_WORD.search(text)) and sum(map(str.isascii, text)) > 0.8 * len(text)


def _add_up_to(least: float, letter: str, texts: Iterable[str]) -> bool:
    """Whether the texts' shares of words that hold such a letter add up to `least`."""
    total = 0.0
    for text in texts:
        if _pattern(letter).search(text):
            words = space_characters(text).split()
            total += sum(1 for word in words if _pattern(letter).search(word)) / len(words)
        if total >= least:
            return True
    return False


def space_characters(text: str) -> str:
    """Make a word of each character, with its marks, in scripts written without spaces."""
    return " ".join(_pattern(rf"{_UNSPACED}[\p{{M}}ﾞﾟ]*").sub(r" \g<0> ", text).split())


def first_words(text: str, number: int) -> str:
    """Where there are no spaces, a character counts as a word."""
    if not needs_search_terms(text):
        return " ".join(text.split()[:number])
    found = _pattern(rf"\s*(?:{_UNSPACED}\p{{M}}*|[\S--{_UNSPACED}]+)").findall(text)
    return "".join(found[:number]).strip()


def _plain_forms(text: str) -> str:
    """Lower-cased, without invisible characters or variant forms of letters."""
    text = _pattern(r"\p{Cf}").sub("", text.replace("\u200b", " "))
    text = _pattern(f"{_VARIANT_FORMS}+").sub(lambda m: unicodedata.normalize("NFKC", m[0]), text)
    return text.replace("İ", "i").lower()


def alphanumeric_runs(text: str) -> list[str]:
    """rouge-score's tokens, but of the letters and digits of every script."""
    return _pattern(_WORD).findall(_plain_forms(text).casefold())


@lru_cache(maxsize=1 << 16)
def _bare_words(text: str, keeps_articles: bool) -> list[str]:
    text = _plain_forms(text).casefold().translate(_WITHOUT_JOINERS)
    words = _pattern(r"\p{P}").sub(" ", text).split()
    return words if keeps_articles else [word for word in words if word not in ("a", "an", "the")]


def needs_search_terms(text: str) -> bool:
    """Whether it has words without spaces between them, or with marks that `\\w` would split at."""
    if text.isascii():
        return False
    found = rf"{_SEARCHED_BY_CHARACTER}|\p{{L}}\p{{M}}|[İـ\uff10-\uff5a]|\p{{Arabic}}\u200c"
    return bool(_pattern(found).search(text))


def often_need_search_terms(texts: Sequence[str]) -> bool:
    """English data has a few such texts too: CMU_DoG's are emoticons."""
    return sum(map(needs_search_terms, texts)) > _SOME_TEXTS * len(texts)


def search_terms(text: str) -> list[str]:
    """Words with their marks, and where there are no spaces, characters and pairs of them."""
    # Writers of these scripts mostly leave the vowel marks out.
    optional = rf"(?<={_scripts('Arabic Hebrew Syriac')})[\p{{M}}ـ]+"
    text, terms = _pattern(optional).sub("", _plain_forms(text)), []
    character = rf"{_SEARCHED_BY_CHARACTER}\p{{M}}*"
    other = rf"[[\p{{L}}\p{{N}}]--{_SEARCHED_BY_CHARACTER}]\p{{M}}*"
    for run, word in _pattern(rf"((?:{character})+)|((?:{other})+)").findall(text):
        if word:
            terms.append(word)
        else:
            characters = _pattern(character).findall(run)
            terms += [*characters, *map("".join, pairwise(characters))]
    return terms


def matching_words(text: str) -> list[str]:
    """The words by which two texts in any script are judged alike."""
    return search_terms(text) if needs_search_terms(text) else squad_words(text)
