"""What a reading left unused, and whether so little was understood that the text is no drive at all."""

from roadcast.errors import InputError
from roadcast.language.builtin.cues import Deed
from roadcast.language.builtin.outline import Outline
from roadcast.language.builtin.words import FULL_STOP, Word

_SMALL = ("filler", "link", "article", "to", "be", "relation", "particle", "most")
_ANCHORS = ("setting", "party", "label", "side", "speed", "region")


def unused_parts(words: list[Word]) -> list[str]:
    """Runs of words that changed nothing, without the small words around them."""
    parts: list[str] = []
    run: list[Word] = []
    for word in [*words, FULL_STOP]:
        if word.tag != "link" and (word.tag in _SMALL or not word.used):
            run.append(word)
            continue
        telling = [
            at
            for at, item in enumerate(run)
            if not item.used and (item.tag not in _SMALL or (item.tag == "particle" and " " in item.text))
        ]
        if telling:
            parts.append(" ".join(item.text for item in run[telling[0] : telling[-1] + 1]))
        run = []
    return parts


def refuse_nonsense(outline: Outline, deeds: list[Deed]) -> None:
    """A drive needs words that belong to the road, and more of them the more is unknown."""
    parse = outline.parse
    anchors = sum(
        word.used and word.tag in _ANCHORS and word.value not in ("ego", "pronoun", "anyone") for word in parse.words
    )
    if not any(deed.steps for deed in deeds):  # a thing alone is no sign of a road
        anchors -= sum(word.used and word.value == "obstacle" for word in parse.words) * any(
            word.tag == "unknown" for word in parse.words
        )
    acts = sum(bool(deed.steps) and (anchors > 0 or not deed.action.guessed) for deed in deeds)
    unknown = sum(word.tag == "unknown" for word in parse.words) + sum(word.guessed for word in parse.words)
    ours = acts and any(
        word.value == "ego" and (word.text not in ("i", "me", "you") or acts > 1) for word in parse.words
    )
    if ours and (
        anchors or unknown < 2 * acts or any(word.text.startswith(("ego", "the ego")) for word in parse.words)
    ):
        return
    stranger_acts = any(not action.subjects and not action.verb.used for action in parse.actions)
    empty = not (anchors or acts or outline.traffic) or (stranger_acts and not acts and len(outline.sketches) == 1)
    asks = not acts and unknown > 1 and parse.words[0].text in ("how", "why", "who")
    if empty or asks or (unknown and not anchors) or unknown >= 2 * (anchors + acts) + bool(acts):
        unused = unused_parts(parse.words)
        detail = f"did not understand {', '.join(map(repr, unused[:4]))}" if unused else "found nothing to show"
        raise InputError(f'this does not describe a drive: {detail}. Try "a truck cuts in from the left and we brake"')
