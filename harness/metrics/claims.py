"""What each sentence of a response does: state something, decline, ask, or be polite."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Literal

from harness.metrics.markers import cut_markers
from harness.text import normalize, sentences

Kind = Literal["claim", "declines", "question", "no claim"]


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(f"(?:{each})" for each in patterns), re.IGNORECASE)


_GIVEN = r"(?:provided|given|available|retrieved|supplied|above|current)"
_SOURCES = (
    rf"(?:the|these|this|those|my|our|your) (?:{_GIVEN} )?(?:documents?|documentation|contexts?"
    r"|passages?|sources?|texts?|articles?|excerpts?|information|materials?|knowledge base"
    rf"|search results|conversation(?: history)?)(?: (?:you )?{_GIVEN})?"
)
_NOT = r"(?: not|n't|not|'t)"
_CANNOT = (
    rf"(?: \w+ly)?(?: (?:do|did|can?|could|wo|will){_NOT}"
    r"|(?:'m|'re| am| are| was| were) (?:not able|unable) to)(?: \w+ly| be able to)?"
)
_KNOWLEDGE = r"(?:information|details?|data|answer|knowledge|mention|idea|access|context)"
_DO_NOT_SAY = (
    rf"(?:do|does|did){_NOT}(?: \w+ly| seem to| appear to)? (?:contain|provide|include|specify"
    r"|mention|say|state|address|cover|detail|discuss|give|answer|offer|explain|indicate|list"
    r"|describe|define|have)\b"
)
_DECLINES = _any_of(
    rf"\b(?:I|we){_CANNOT} (?:know(?! that)|answer|find|locate"
    rf"|(?:have|see) .{{0,40}}?{_KNOWLEDGE})",
    # Not "we", since "We do not provide refunds" is an answer.
    rf"\bI{_CANNOT} (?:provide|say|tell|give|confirm|determine|identify|verify|help(?: you| with)"
    r"|assist|share|advise|explain|do that|have (?:an?|the|any) (?:specific|exact))",
    r"\b(?:not|n't) (?:something|a question) I can\b|^(?:\w+, )?(?:that|this|such|the requested)"
    rf" information is{_NOT} available\W*$",
    r"\bI(?:'m| am)(?: \w+ly)? (?:not (?:\w+ )?(?:sure|certain|aware|able)|unable|unsure)\b",
    rf"\b(?:I|we) (?:have|found|see) no (?:\w+ )?{_KNOWLEDGE}",
    rf"\b{_SOURCES}(?: [\w']+){{0,4}}? (?:{_DO_NOT_SAY}|(?:contains?|provides?|has|have) no\b)",
    rf"^{_SOURCES} .{{0,300}} but (?:it |they )?{_DO_NOT_SAY}",
    rf"\bnone of {_SOURCES}|^no (?:\w+ )?information is",
    rf"\bthere(?: is| are|'s)(?: no|{_NOT} (?:any|enough)) (?:\w+ )?(?:information|mention|detail)",
    rf"(?:\bnot|n't) (?:\w+ ){{1,2}}(?:in|by|from|within) {_SOURCES}",
    r"^(?:no (?:\w+ )?(?:answer|information|idea)(?: \w+){0,2}|unanswerable|not sure"
    r"|(?:not enough|insufficient) (?:information|context))\W*$",
    r"\b(?:outside|beyond) (?:of )?my (?:scope|knowledge|expertise)",
)
# What goes with a refusal without being an answer: where else to ask, and what the sources cover.
_EXCUSES = _any_of(
    r"\b(?:please|recommend\w*|suggest|best to|(?:may|might) (?:want|need|wish) to|would need to"
    r"|should|can|could|try)\b.{0,30}\b(?:consult|contact|refer|check|visit|ask|reach|inquir)",
    r"\b(?:I|we) would need\b|\bif you (?:can|could) (?:provide|share)",
    rf"^{_SOURCES} (?:only )?(?:discuss|mention|cover|focus|provide)(?!\w* that)",
    rf"^(?:it |they )?{_DO_NOT_SAY}",
)
_NO_CLAIM = _any_of(
    r"^(?:(?:hi|hello|hey|good (?:morning|afternoon|evening)|(?:good)?bye|sure|certainly|of course"
    r"|ok(?:ay)?|great|no problem|my pleasure|good luck|take care|have an? \w+ day|unfortunately"
    r"|you(?:'re| are)(?: very)? welcome|(?:I )?hope (?:this|that) helps|I'm afraid"
    r"|I can help(?: you)?(?: with that)?|is there anything else(?: I can help(?: you)? with)?"
    r"|(?:that(?:'s| is) an? )?(?:great|good|excellent) question)(?: there)?\W*){1,4}$",
    r"^(?:(?:hi|hello|hey)[,!]? (?:and )?)?(?:thanks(?! to)|thank you|I apologi[sz]e"
    r"|(?:I(?:'m| am) )?(?:so )?(?:sorry|glad|happy to))\b(?:(?! but | that )[^\d,;:]){0,50}$",
    r"^(?:(?:if|should) you [^\d]{0,100})?(?:please |just )?(?:let me know|feel free to (?:ask"
    r"|reach)|don't hesitate|I(?:'m| am|'d be| would be) (?:here|happy|glad) to (?:help|assist)"
    r"|provide more|clarify|rephrase)[^\d]*$",
    # A bare yes or no, and the lead-in to a list, leave the claims to the sentences after them.
    r"^(?:yes|no|sources?|references?)[\W_]*$|^[^\d]{0,80}:$",
)
# A question that tells, as "Did you know that it is free?" does.
_TELLS = (
    r"(?:did|do) you (?:\w+ )?(?:know|notice|hear)"
    r"(?: that|(?! wh| how| if| of| about| any| much| the)) "
)
# Words about the speaker and the sources, which no source could support.
_PREAMBLE = re.compile(
    r"^(?:(?:yes|yeah|no|sure|well|oh|ok|okay|hi|hello|however|additionally|also|therefore|so|but"
    r"|furthermore|moreover|overall|unfortunately|in summary|in addition|for example) ?[,!] ?"
    rf"|(?:according to|based on) {_SOURCES},? "
    rf"|{_SOURCES} (?:\w+ )?(?:states?|says?|mentions?|indicates?|suggests?|notes?) that "
    r"|I (?:do |just |also )?(?:know|think|believe|heard|read)(?: that)? (?!of|about)"
    rf"|{_TELLS})+",
    re.IGNORECASE,
)
_CLAUSE_BREAK = _any_of(r",? (?:but|however|although|though),? |; |(?<=not sure), |, and (?=I )")
_ASKS = _any_of(
    r"(?:^|, )(?:(?:and|so|but) )?"
    r"(?:wh(?:at|o|y|en|ere)|how|right(?=\?)|(?:do|did|have|are|would|can|could) you)\b"
)
_ANSWERS_ANYWAY = _any_of(r"(?:however|but|generally|typically|in general|that said)\b")
_LINK = re.compile(r"\[([^\[\]\n]*)\]\([^()\s]*\)")
_MARKUP = re.compile(r"^\s*(?:[-*•>]|#+|\d{1,2}[.)])\s+|^\s*```\w*|\*\*|`+")
# Tokenised text, as older models write it: "i don ' t know ."
_LOOSE_APOSTROPHE = re.compile(r"(?<=\w) ?' ?(?=(?:s|t|m|d|re|ve|ll)\b)")
_LOOSE_MARK = re.compile(r" (?=[.,!?;:](?: |$)|n't)")
_LOWER_CASE_BREAK = re.compile(r"(?<=\w\w[.!?])(?<!\b(?:mr|ms|dr|st|jr|vs)\.) ")


@dataclass(frozen=True)
class Sentence:
    """`claim` is the part that needs support, and `cited` has the places of the contexts cited."""

    text: str
    kind: Kind
    claim: str = ""
    cited: tuple[int, ...] = ()


def split(text: str) -> list[str]:
    """Sentences without Markdown's marks. A line, such as an item of a list, ends one."""
    found: list[str] = []
    for line in text.splitlines():
        line = normalize(_MARKUP.sub("", _LINK.sub(r"\1", line))).replace("’", "'")
        line = _LOOSE_MARK.sub("", _LOOSE_APOSTROPHE.sub("'", line))
        found += _LOWER_CASE_BREAK.split(line) if line.islower() else sentences(line)
    return [each for each in found if any(map(str.isalnum, each))]


def read(response: str, ids: Sequence[str | None] = ()) -> list[Sentence]:
    """`ids` are those of the contexts, by which the response may cite them."""
    plain, citations = cut_markers(response, ids)
    # A marker belongs to the sentence of the last letter before it.
    pieces = pairwise([0, *(offset for offset, _ in citations)])
    counts = accumulate(_letters(_LINK.sub(r"\1", plain[start:end])) for start, end in pieces)
    texts, cited = split(plain), defaultdict[int, dict[int, None]](dict)
    ends = list(accumulate(map(_letters, texts)))
    for count, (_, place) in zip(counts, citations, strict=True):
        cited[min(bisect_left(ends, count), len(ends) - 1)][place] = None
    found: list[Sentence] = []
    declined = False
    for number, text in enumerate(texts):
        kind, claim = _classify(text, declined)
        declined |= kind == "declines"
        found.append(Sentence(text, kind, _PREAMBLE.sub("", claim) or claim, tuple(cited[number])))
    return found


def _letters(text: str) -> int:
    return sum(map(str.isalpha, normalize(text)))


def _classify(text: str, declined: bool) -> tuple[Kind, str]:
    if _DECLINES.search(text):
        empty = _DECLINES, _NO_CLAIM, _EXCUSES
        clauses = _CLAUSE_BREAK.split(text)
        claim = " ".join(each for each in clauses if not any(e.search(each) for e in empty))
        return ("claim", claim) if len(_PREAMBLE.sub("", claim).split()) > 2 else ("declines", "")
    if _NO_CLAIM.search(text) or (declined and _EXCUSES.search(text)):
        return "no claim", ""
    if text.endswith(("?", "？")) and not re.search(_TELLS, text, re.IGNORECASE):
        claim = _ASKS.split(text)[0] if _ASKS.search(text) else ""
        return ("claim", claim) if len(claim.split()) > 2 else ("question", "")
    return "claim", text


def declines(said: Sequence[Sentence]) -> bool:
    """It declines before it states anything, and does not go on to answer all the same."""
    kinds = [each.kind for each in said if each.kind in ("claim", "declines")]
    claims = [each for each in said if each.claim]
    if kinds[:1] != ["declines"] or any(_ANSWERS_ANYWAY.match(each.text) for each in claims):
        return False
    return len(claims) <= 2 * kinds.count("declines")
