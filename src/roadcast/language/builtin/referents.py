"""Whom a noun or a pronoun refers to: the ego, a party named before, or a new one."""

from roadcast.language.builtin.phrases import Cursor, Party, Phrase
from roadcast.language.builtin.words import Word

VEHICLES = ("car", "van", "truck", "bus", "construction_vehicle", "motorcycle")
_GENERIC = ("car", "vehicle", "driver", "adversary", "adversary vehicle")
_PLURALS = (
    "people", "men", "women", "crowd", "couple", "family", "roadworks", "construction", "zone", "site", "work",
)  # fmt: skip
_SINGULAR_ENDINGS = ("bus", "ss", "is", "mercedes", "prius", "lexus")
_LARGEST_GROUP = 12


class Referents:
    def __init__(self, words: list[Word]) -> None:
        self.ego = Party(kind="ego")
        self.parties = [self.ego]
        self.latest: Party | None = None
        """The last one mentioned, the ego aside."""
        self.labelled = any(word.tag == "label" for word in words)
        self.names_ego = self.labelled or any(word.value == "ego" for word in words)
        self.ego_is_we = True

    def add(self, party: Party) -> Party:
        self.parties.append(party)
        return party

    def by_label(self, number: float) -> Party | None:
        return self.ego if number == 1 else next((party for party in self.parties if party.label == number), None)

    def by_pronoun(self, text: str, subject: Party | None, acting: list[Party]) -> Party:
        """`subject` is that of the clause before, if the pronoun opens its own."""
        others = self.parties[1:]
        people = [party for party in others if party.kind in ("pedestrian", "bicycle") and party not in acting]
        if people and text in ("he", "she", "him", "her"):
            return people[-1]
        if subject is not None and (subject is not self.ego or self.labelled or not (self.ego_is_we or others)):
            return subject
        return next((party for party in [self.latest, *others[::-1]] if party and party not in acting), self.ego)

    def by_noun(self, noun: Word, traits: Phrase, cursor: Cursor, acting: list[Party]) -> Party:
        name, article = noun.text.removesuffix("'s"), traits.take("article")
        if self.latest and self._restates(noun, self.latest, cursor):
            self.latest.kind = noun.value
            return self.latest
        located = cursor.after().tag in ("relation", "side")
        if article in ("the", "other") or (article is None and name.startswith("adversary")):
            for party in self.parties[:0:-1]:
                if party not in acting and _fits(party, noun.value, name, traits, located):
                    return party
            unqualified = article == "the" and cursor.before().tag == "article" and not located
            if name in _GENERIC[:3] and unqualified and not self.names_ego:
                self.ego_is_we = False
                return self.ego  # "the car turns left", with no "we" anywhere
        last = name.split()[-1]
        plural = _is_plural(last) and not noun.guessed
        count = (traits.take("count") or traits.take("number") or 3 - (last == "couple")) if plural else 1
        traits.take("number", 1)
        kind = self.latest.kind if self.latest and name.startswith("another") else noun.value
        return self.add(Party(kind=kind, noun=name, count=int(min(count, _LARGEST_GROUP))))

    def _restates(self, noun: Word, latest: Party, cursor: Cursor) -> bool:
        """As in "Red-light runner: a motorcycle", or "it is a truck"."""
        before = cursor.before("article", "ornament")
        alike = latest.kind == noun.value or (latest.noun == "car" and noun.value in VEHICLES)
        titled = before.text == ":" and len(self.parties) == 2 and alike
        return titled or (before.tag == "be" and cursor.words[max(cursor.at - 3, 0)].text == "it")


def _fits(party: Party, kind: str, name: str, traits: Phrase, located: bool) -> bool:
    """Whether a noun with "the" can mean a party that was named before."""
    vague = party.kind == "anyone" and party.noun in ("someone", "somebody")
    alike = party.kind == kind or vague or (name in _GENERIC[1:] and party.kind in VEHICLES)
    placed, colour = traits.find("relation") or (located and party.find("side")), traits.find("colour")
    elsewhere = placed and not party.find("relation", "ahead")
    return bool(alike and not elsewhere and (not colour or party.find("colour", colour.value)))


def _is_plural(noun: str) -> bool:
    regular = noun.endswith("s") and not noun.endswith(_SINGULAR_ENDINGS) and noun != "headlights"
    return regular or noun in _PLURALS or noun.endswith("children")
