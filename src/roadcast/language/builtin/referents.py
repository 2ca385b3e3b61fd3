"""Whom a noun or a pronoun refers to: the ego, a party named before, or a new one."""

from roadcast.language.builtin.phrases import Cursor, Party, Phrase
from roadcast.language.builtin.words import Word

VEHICLES = ("car", "van", "truck", "bus", "construction_vehicle", "motorcycle")
_GENERIC = ("car", "vehicle", "driver", "adversary", "adversary vehicle")
_PLURALS = (
    "people",
    "men",
    "women",
    "children",
    "crowd",
    "couple",
    "family",
    "roadworks",
    "construction",
    "zone",
    "site",
    "work",
)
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
        name, article, colour = noun.text.removesuffix("'s"), traits.take("article"), traits.find("colour")
        located = cursor.after().tag in ("relation", "side")
        titled = cursor.before("article", "ornament").text == ":" and len(self.parties) == 2 and self.latest
        if (
            titled
            and self.latest
            and (self.latest.kind == noun.value or (self.latest.noun == "car" and noun.value in VEHICLES))
        ):
            self.latest.kind = noun.value  # as in "Red-light runner: a motorcycle"
            return self.latest
        if (
            cursor.words[max(cursor.at - 3, 0)].text == "it"
            and cursor.before("article", "ornament").tag == "be"
            and self.latest
        ):
            self.latest.kind = noun.value  # as in "it is a truck"
            return self.latest
        if article in ("the", "other") or (article is None and name.startswith("adversary")):
            for party in self.parties[:0:-1]:
                fits = (
                    party.kind == noun.value
                    or (party.kind == "anyone" and party.noun in ("someone", "somebody"))
                    or (name in _GENERIC[1:] and party.kind in VEHICLES)
                )
                elsewhere = (traits.find("relation") or (located and party.find("side"))) and not party.find(
                    "relation", "ahead"
                )
                if (
                    fits
                    and not elsewhere
                    and party not in acting
                    and (not colour or party.find("colour", colour.value))
                ):
                    return party
            if (
                name in _GENERIC[:3]
                and article == "the"
                and cursor.before().tag == "article"
                and not (located or self.names_ego)
            ):
                self.ego_is_we = False
                return self.ego  # "the car turns left", with no "we" anywhere
        last = name.split()[-1]
        plural = last != "headlights" and not noun.guessed
        plural &= (
            last in _PLURALS
            or last.endswith("children")
            or (last.endswith("s") and not last.endswith(("bus", "ss", "is", "mercedes", "prius", "lexus")))
        )
        count = (traits.take("count") or traits.take("number") or 3 - (last == "couple")) if plural else 1
        traits.take("number", 1)
        kind = self.latest.kind if self.latest and name.startswith("another") else noun.value
        return self.add(Party(kind=kind, noun=name, count=int(min(count, _LARGEST_GROUP))))
