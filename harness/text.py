"""Whitespace and word tokens, which suites, metrics and models must all agree on."""

import re
import string
import unicodedata
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from itertools import chain

_NO_SPACE_BEFORE = frozenset(".,!?:;)]}%/")
_NO_SPACE_AFTER = frozenset("([{$/")
_ARTICLES = re.compile(r"\b(?:a|an|the)\b")
_PLAIN_WORD = re.compile(r"([A-Za-z]+(?:'[A-Za-z]+)?)([.,?!]?)")
_WITHOUT_PUNCTUATION = str.maketrans("", "", string.punctuation)
# Not after an initial or a title, which film plots are full of.
_SENTENCE_BREAK = re.compile(
    r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St|Jr|Lt|vs)\.)(?<!\bMrs\.) (?=[\"'(]?[A-Z0-9])"
    r"|(?<=[.!?][\"')]) (?=[\"'(]?[A-Z0-9])"
)


def normalize(text: str) -> str:
    """Single spaces, and one spelling of each accented letter: Unicode's composed form."""
    return " ".join(unicodedata.normalize("NFC", text).split())


@cache
def sacrebleu_tokenizer(name: str) -> Callable[[str], str]:
    from sacrebleu.metrics.bleu import BLEU

    return BLEU(tokenize=name).tokenizer


@lru_cache(maxsize=1 << 18)
def _split_chunk(chunk: str) -> tuple[str, ...]:
    # Most chunks are a word and at most one mark, which need none of 13a's rules.
    if plain := _PLAIN_WORD.fullmatch(chunk):
        return tuple(filter(None, plain.groups()))
    return tuple(sacrebleu_tokenizer("13a")(chunk).split())


def tokens_13a(text: str) -> list[str]:
    # No 13a rule looks across a space, so each distinct chunk is tokenised once.
    return list(chain.from_iterable(map(_split_chunk, text.split())))


def words(text: str) -> list[str]:
    """Lower-cased 13a tokens."""
    return tokens_13a(text.lower())


@lru_cache(maxsize=1 << 16)
def squad_words(text: str) -> list[str]:
    """Lower-cased, without ASCII punctuation or articles."""
    return _ARTICLES.sub(" ", text.lower().translate(_WITHOUT_PUNCTUATION)).split()


def sentences(text: str) -> list[str]:
    """Of text whose whitespace is normalised."""
    found = _SENTENCE_BREAK.split(text)
    return found if text.isascii() else [part for each in found for part in _other_sentences(each)]


def _other_sentences(text: str) -> list[str]:
    """After the stops of other scripts, and before letters other than A to Z."""
    import regex

    stop, closing = r"[\p{Sentence_Terminal}--\p{ASCII}--[‼⁇⁈⁉．]]", r"[\p{Pe}\p{Pf}]"
    breaks = (
        rf"(?<={stop}{closing}{{0,3}})(?!{closing}|\p{{Sentence_Terminal}}) ?"
        r"|(?<=[.!?])(?<!\b\p{L}\.|\b(?:Mrs?|Ms|Dr|St)\.) (?=[[\p{Lu}\p{Lo}¿¡]--\p{ASCII}])"
    )
    return [part for part in regex.split(breaks, text, flags=regex.VERSION1) if part]


def detokenize(tokens: Sequence[str]) -> str:
    """Close up the spaces around punctuation, wherever that leaves the 13a tokens unchanged."""
    chunks: list[list[str]] = []
    in_quotes = attach_next = False
    for token in tokens:
        closes_quote = token == '"' and in_quotes
        in_quotes ^= token == '"'
        attach = chunks and (attach_next or closes_quote or token in _NO_SPACE_BEFORE)
        if attach and tokens_13a("".join(joined := [*chunks[-1], token])) == joined:
            chunks[-1] = joined
        else:
            chunks.append([token])
        attach_next = token in _NO_SPACE_AFTER or (token == '"' and in_quotes)
    return " ".join("".join(chunk) for chunk in chunks)
