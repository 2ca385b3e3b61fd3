"""Cutting a sentence into the lexicon's phrases."""

import functools
import re
from dataclasses import dataclass
from typing import Any

from roadcast.language.builtin import lexicon
from roadcast.language.builtin.spelling import corrected, normalised

_ENDINGS = r"(?:[bdgmnprt]?(?:ed|ing)|es|e|s)?"
_COMPOUND_VERBS = ("u ", "rear ", "t ", "lane ", "side", "parallel", "brake check")  # their last word takes the ending
_PARTICIPLES = ("overtaken", "undertaken", "struck", "driven", "stuck")


@dataclass(eq=False)
class Word:
    """A phrase with its meaning; its tag is "unknown" or "filler" if it has none."""

    tag: str
    value: Any
    text: str
    used: bool = False
    guessed: bool = False

    @property
    def form(self) -> str:
        """Of a verb: "ing", "ed", "s" or "base"."""
        first = self.text if self.text.startswith(_COMPOUND_VERBS) else self.text.partition(" ")[0]
        past = (first.endswith("ed") and not first.endswith("eed")) or first in _PARTICIPLES
        return "ing" if first.endswith("ing") else "ed" if past else "s" if re.search(r"[^s]s$", first) else "base"


FULL_STOP = Word("link", "stop", ".")
"""What lies beyond either end of a text."""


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
        (tag, value, re.compile(f"(?:{_longest_first(phrase).replace('~', _ENDINGS)})(?:'s)?(?= |$)"))
        for tag, phrases in groups.items()
        for value, phrase in phrases.items()
    ]


def _longest_first(pattern: str) -> str:
    """Those that span several words come first, since a regular expression takes the first that matches."""
    parts, depth, start = [], 0, 0
    for match in re.finditer(r"[()|]", pattern):
        depth += {"(": 1, ")": -1, "|": 0}[match[0]]
        if match[0] == "|" and depth == 0:
            parts.append(pattern[start : match.start()])
            start = match.end()
    return "|".join(sorted([*parts, pattern[start:]], key=lambda part: -part.count(" ")))


def split(sentence: str) -> list[Word]:
    text, words, position, mended = normalised(sentence), [], 0, -1
    while position < len(text):
        found = [(match, tag, value) for tag, value, phrase in _phrases() if (match := phrase.match(text, position))]
        if found:
            match, tag, value = max(found, key=lambda item: item[0].end())
            words.append(Word(tag, _captured(tag, value, match), match[0]))
        else:
            word = text[position:].partition(" ")[0]
            if position != mended and (meant := corrected(word)):
                text, mended = text[:position] + meant + text[position + len(word) :], position
                continue
            tag = "filler" if word in lexicon.FILLERS else "ornament" if word in lexicon.ORNAMENTS else "unknown"
            words.append(Word(tag, None, word))
        position += len(words[-1].text) + 1
    return words


def _captured(tag: str, value: Any, match: re.Match[str]) -> Any:
    groups = {name.rstrip("234"): text for name, text in match.groupdict().items() if text}
    if tag == "side":
        return value, groups["side"]
    if tag == "region":
        end = "ahead" if groups["end"] in ("front", "in front", "ahead") else "behind"
        return [groups["side"], end] if "side" in groups else [end]
    return float(groups["number"]) * value if "number" in groups else value
