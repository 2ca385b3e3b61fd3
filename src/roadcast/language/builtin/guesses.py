"""What an unknown word must be, from where it stands: a road user or a verb of motion. It is still reported."""

import itertools

from roadcast.language.builtin.phrases import Cursor
from roadcast.language.builtin.referents import VEHICLES
from roadcast.language.builtin.words import Word

_ADJECTIVES = ("colour", "state", "pace", "count", "ornament", "unknown", "number")
_ADVERBS = ("force", "pace", "filler", "be", "ornament", "not")
_AIMED = ("overtake", "follow", "tailgate", "yield", "collide", "avoid")


def with_guesses(words: list[Word]) -> list[Word]:
    words = _without_drivers(words)
    on_the_road = any(word.tag in ("setting", "party") and word.value != "pronoun" for word in words)
    if not on_the_road or any(word.tag == "label" for word in words):
        return words
    cursor = Cursor(words)
    for guess, tag, value in ((_is_verb, "verb", "go"), (_is_noun, "party", "anyone"), (_is_verb, "verb", "go")):
        for cursor.at, word in enumerate(words):
            if word.tag == "unknown" and not word.text.endswith("ly") and guess(cursor, word):
                word.tag, word.value, word.guessed = tag, value, True
    return words


def _without_drivers(words: list[Word]) -> list[Word]:
    """ "A man in a van" is just the van, and "a girl on a bike" the bike."""
    cursor, dropped = Cursor(words), set()
    for cursor.at, word in enumerate(words):
        if word.tag == "article" and cursor.before().text in ("in", "on", "of", "driving", "riding") and cursor.at > 1:
            person, vehicle = words[cursor.at - 2], cursor.after(*_ADJECTIVES)
            drives = person.value in ("pedestrian", "anyone", "motorcycle", "bicycle") or person.text == "driver"
            if drives and vehicle.tag == "party" and vehicle.value in (*VEHICLES, "bicycle"):
                dropped |= {cursor.at - 2, cursor.at - 1, cursor.at}
    return [word for at, word in enumerate(words) if at not in dropped]


def _is_verb(cursor: Cursor, word: Word) -> bool:
    before, after = cursor.before(*_ADVERBS), cursor.after("force", "pace")
    stands = before.tag in ("link", "party", "relation", "side") or (before.tag == "to" and after.tag != "relation")
    if after.tag == "relation":
        directed = after.value in ("past", "around") or (after.value == "by" and before.tag == "party")
        directed |= after.value == "ahead" and before.tag == "party" and word.form != "base"
    elif after.tag == "particle":
        directed = after.value not in ("in", "plane", "steady", "again", "each_side") or word.form == "s"
    else:
        directed = after.tag == "side" or (
            (after.text in ("on", "to") and before.tag == "link") and not word.text.endswith("s")
        )
        directed |= after.tag == "to" and before.tag == "link"
    return stands and directed and not (before.tag == "link" and after.tag == "side" and after.value[0] == "on")


def _is_noun(cursor: Cursor, word: Word) -> bool:
    after, opener = cursor.after("force", "pace", "filler", "ornament"), cursor.before(*_ADJECTIVES, "particle")
    if after.tag == "party" or (after.tag == "unknown" and after.form != "s"):
        return False
    earlier = cursor.before(*_ADJECTIVES, "particle", "article", "to")
    rest = list(itertools.takewhile(lambda item: item.tag != "link", cursor.words[cursor.at + 1 : cursor.at + 8]))
    directed = after.tag == "unknown" and any(item.tag in ("particle", "side", "relation") for item in rest[:3])
    acts = (
        directed
        or (after.tag != "unknown" and any(item.tag == "verb" for item in rest))
        or after.text in ("that", "which", "who")
        or after.value == "ahead"
    )
    if opener.tag == "article" and any(item.value == "pedestrian" for item in cursor.words[: cursor.at]):
        return earlier.tag == "link" and acts  # a child chases a ball, not a car
    if opener.tag == "article":
        return (
            (earlier.tag == "link" and acts)
            or (earlier.value in (*_AIMED, "behind", "for", "by", "past", "around") and opener.value == "a")
            or (earlier.value in _AIMED[:3] and earlier.tag == "verb")
        )
    return opener.tag == "link" and after.tag == "verb" and after.form in ("s", "ing")
