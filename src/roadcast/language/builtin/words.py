"""Cutting a sentence into the lexicon's phrases."""

import functools
import re
import unicodedata
from dataclasses import dataclass
from typing import Any

from roadcast.language.builtin import lexicon

_ENDINGS = r"(?:[bdgmnprt]?(?:ed|ing)|es|e|s)?"
_UNITS = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
_NUMBERS = {word: value for value, word in enumerate(_UNITS.split())} | {
    word: 10 * value
    for value, word in enumerate(["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"], 2)
}
_SPELT = "|".join(sorted(_NUMBERS, key=len, reverse=True))
_REWRITES = (
    (r"[\u2018\u2019`]|\\u2019", "'"),
    (r"\bcan't\b", "cannot"),
    (r"\bwon't\b", "will not"),
    (r"n't\b", " not"),
    (r"'re\b|'m\b", " are"),
    (r"'ve\b|'ll\b|'d\b|\blet's\b", ""),
    (r"\b(it|there|that|he|she)'s\b", r"\1 is"),
    (r"(?<=\d),(?=\d{1,2}\b)", "."),
    (r"\s[-\u2013\u2014]+\s|\u2014", ", "),
    (r"[^\w/.,;!?:']+|_", " "),
    (
        r"\b(?:a |an |the |some )?(?:man|woman|guy|idiot|driver|someone|person|lady) (?:in|driving|of) (?=(?:an?|the) (?!road|street|middle|cross|left|right|zebra|lane|hurry|way|rain|dark))",
        "",
    ),
    (r"\b(unprotected (?:left|right))\b(?! turn| hand)", r"\1 turn"),
    (
        r"\b(?:the |our )?(?:aeb|auto(?:matic)? emergency braking)(?: system)? (?:kicks in|triggers|fires|engages|activates)",
        "we brake hard",
    ),
    (
        r"\b(?:can|could|would) you\b|\b(?:show|give|make|generate|render) me\b|\bi (?:want|need|like|would like)(?: to see)?(?! to)\b|\bside by side\b|\bone after (?:the other|another)\b|\ball (?:\w+ )?of (?=us)",
        "",
    ),
    (r"\bsingle (?=lane|track)", "1 "),
    (r"\b(?:a|one) (?=second\b(?! \w*(?:car|van|truck|bus|vehicle|cycl|pedestrian))|minute|car length)", "1 "),
    (r"\bhalf 1 second", "0.5 seconds"),
    (r"\ba (?:few|couple of) (?=seconds|met)", "3 "),
    (r"\bone of them\b|\bthe other one\b", "it"),
    (r"([,;!?:]|\.(?!\d))", r" \1 "),
)


@dataclass(eq=False)
class Word:
    """A phrase with its meaning; its tag is "unknown" or "filler" if it has none."""

    tag: str
    value: Any
    text: str
    used: bool = False

    @property
    def form(self) -> str:
        """Of a verb: "ing", "ed", "s" or "base"."""
        first = (
            self.text
            if self.text.startswith(("u ", "rear ", "t ", "lane ", "side", "parallel"))
            else self.text.split()[0]
        )
        past = (first.endswith("ed") and not first.endswith("eed")) or first in (
            "overtaken",
            "struck",
            "driven",
            "stuck",
        )
        return "ing" if first.endswith("ing") else "ed" if past else "s" if re.search(r"[^s]s$", first) else "base"


def _number(match: re.Match[str]) -> str:
    total = 0
    for word in match[0].split():
        total = max(total, 1) * 100 if word == "hundred" else total + _NUMBERS.get(word, 0)
    return str(total)


def normalised(sentence: str) -> str:
    text = unicodedata.normalize("NFKC", sentence).lower()
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    small = rf"(?:{_SPELT})(?:(?<=ty) (?:{_SPELT}))?"
    text = " ".join(re.sub(rf"\b(?:(?:a |{small} )?hundred(?: (?:and )?{small})?|{small})\b", _number, text).split())
    unit = re.search(r"\d ?(km/h|kph|kmh|mph|m/s)", text)  # as in "at 50 km/h, then slow to 30"
    return re.sub(r"\b(to \d+)(?= [,.;]| and| then|$)", rf"\1 {unit[1]}", text) if unit else text


@functools.cache
def _phrases() -> list[tuple[str, Any, re.Pattern[str]]]:
    groups: dict[str, Any] = {
        **lexicon.CAPTURES,
        "setting": lexicon.SETTINGS,
        "party": lexicon.PARTIES,
        **{tag: phrases for tag, phrases in lexicon.MODIFIERS.items() if tag in ("state", "force")},
        "link": lexicon.LINKS,
        "verb": lexicon.VERBS,
        **lexicon.MODIFIERS,
        "relation": lexicon.RELATIONS,
        "particle": lexicon.PARTICLES,
    }
    return [
        (tag, value, re.compile(f"(?:{phrase.replace('~', _ENDINGS)})(?:'s)?(?= |$)"))
        for tag, phrases in groups.items()
        for value, whole in phrases.items()
        for phrase in _alternatives(whole)
    ]


def _alternatives(pattern: str) -> list[str]:
    """Those that span several words come first, since a regular expression takes the first that matches."""
    parts, depth, start = [], 0, 0
    for match in re.finditer(r"[()|]", pattern):
        depth += {"(": 1, ")": -1, "|": 0}[match[0]]
        if match[0] == "|" and depth == 0:
            parts.append(pattern[start : match.start()])
            start = match.end()
    return ["|".join(sorted([*parts, pattern[start:]], key=lambda part: -part.count(" ")))]


def split(sentence: str) -> list[Word]:
    text, words, position = normalised(sentence), [], 0
    while position < len(text):
        found = [(match, tag, value) for tag, value, phrase in _phrases() if (match := phrase.match(text, position))]
        if found:
            match, tag, value = max(found, key=lambda item: item[0].end())
            words.append(Word(tag, _captured(tag, value, match), match[0]))
        else:
            word = text[position:].partition(" ")[0]
            words.append(Word("filler" if word in lexicon.FILLERS else "unknown", None, word))
        position += len(words[-1].text) + 1
    return words


def _captured(tag: str, value: Any, match: re.Match[str]) -> Any:
    groups = {name.rstrip("2"): text for name, text in match.groupdict().items() if text}
    if tag == "side":
        return value, groups["side"]
    if tag == "region":
        return [groups[name] for name in groups.keys() & {"side"}] + ["ahead" if groups["end"] == "front" else "behind"]
    return float(groups["number"]) * value if "number" in groups else value
