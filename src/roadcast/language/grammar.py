"""From phrases to who does what: parties, their actions, and how the clauses hang together."""

from dataclasses import dataclass, field
from typing import Any

from roadcast.language.words import Word

SUBORDINATE = ("when", "after", "before", "while", "until")
_ROAD_USERS = ("car", "van", "truck", "bus", "construction_vehicle", "motorcycle")
_PLURALS = ("people", "men", "women", "children", "crowd", "roadworks", "construction", "zone", "site", "work")
_TRAITS = ("colour", "state", "pace", "count", "most", "article", "number", "force", "unknown")
_NAMING = ("oncoming", "wrong_way", "across", "ahead", "behind", "beside")
_LIGHT_VERBS = ("go", "come", "cruise", "continue", "brake", "slam", "rush", "see")


@dataclass(eq=False)
class Phrase:
    """Something that words qualify."""

    words: list[Word] = field(default_factory=list)

    def find(self, tag: str, *values: Any) -> Word | None:
        return next((word for word in self.words if word.tag == tag and (not values or word.value in values)), None)

    def take(self, tag: str, *values: Any) -> Any:
        """The value of the first such word, which thereby counts as understood."""
        if (word := self.find(tag, *values)) is not None:
            word.used = True
        return word and word.value

    def has(self, *particles: str) -> bool:
        return bool(self.take("particle", *particles) or self.take("relation", *particles))

    def side(self, *senses: str) -> Any:
        return next(
            (found[1] for sense in senses if (found := self.take("side", (sense, "left"), (sense, "right")))), None
        )


@dataclass(eq=False)
class Party(Phrase):
    kind: str = "car"
    noun: str = ""
    count: int = 1
    label: float | None = None
    relations: list[tuple[str, "Party", float | None]] = field(default_factory=list)
    """Such as ("behind", a bus, 10 m)."""


@dataclass(eq=False)
class Action(Phrase):
    verb: Word = field(default_factory=lambda: Word("verb", "be", "is"))
    subjects: list[Party] = field(default_factory=list)
    objects: list[tuple[str | None, Party]] = field(default_factory=list)
    """With the relation that introduced each."""
    link: str = "stop"
    """The word that began its clause, or "nested" if it describes an object of the action before."""
    sentence: int = 0
    passive: bool = False

    @property
    def negated(self) -> bool:
        return bool(self.take("not"))

    def object(self, *relations: str | None) -> Party | None:
        return next((party for relation, party in self.objects if relation in relations or not relations), None)


class Parse:
    def __init__(self, words: list[Word]) -> None:
        self.words = words
        self.ego = Party(kind="ego", noun="ego")
        self.parties: list[Party] = [self.ego]
        self.actions: list[Action] = []
        self.names_ego = any(word.value == "ego" or word.tag == "label" for word in words)
        self._labelled = any(word.tag == "label" for word in words)
        self._main: list[Party] = []
        self._latest: Party | None = None
        self._sentence, self._plural_ego = 0, True
        self._open("stop")
        for self._at, word in enumerate(words):
            getattr(self, f"_on_{word.tag}", self._on_modifier)(word)
        self._close()

    def _open(self, link: str) -> None:
        self._link, self._action = link, None  # type: str, Action | None
        self._subjects: list[Party] = []
        self._conjoined, self._mark = False, 0
        self._fronted: list[Party] = []
        self._head: Phrase | None = None
        self._candidate: tuple[str | None, Party] | None = None
        self._pending: list[Word] = []

    def _close(self) -> None:
        """A clause without a verb, such as "when we are 15 m away", is kept as an action that only is."""
        if self._action is None and self._subjects and self._link in SUBORDINATE:
            self.actions.append(
                Action(
                    self._subjects[0].words[self._mark :],
                    subjects=self._subjects,
                    link=self._link,
                    sentence=self._sentence,
                )
            )
            self.actions[-1].objects = [(relation, party) for relation, party, _ in self._subjects[0].relations[-1:]]
            del self._subjects[0].words[self._mark :]
        if self._pending and (self._action or self.actions):
            (self._action or self.actions[-1]).words += self._pending

    def _before(self, skip: tuple[str, ...] = ()) -> Word:
        earlier = (word for word in reversed(self.words[max(0, self._at - 8) : self._at]) if word.tag not in skip)
        return next(earlier, Word("link", "stop", "."))

    def _after(self, skip: tuple[str, ...] = ()) -> Word:
        return next(
            (word for word in self.words[self._at + 1 : self._at + 9] if word.tag not in skip),
            Word("link", "stop", "."),
        )

    def _on_link(self, word: Word) -> None:
        word.used = True
        coming = self._after(_TRAITS)
        if (
            self._action is None
            and word.value in ("and", "or")
            and (
                not self._subjects
                or (
                    word.text == "and"
                    and coming.tag == "party"
                    and coming.value != "ego"
                    and self._before().tag in ("party", "label")
                )
            )
        ):
            self._conjoined = bool(self._subjects)
            return  # it joins two subjects, or follows an opening phrase such as "at night,"
        if (
            word.text == "and"
            and self._candidate
            and coming.tag == "party"
            and coming.value not in ("ego", "pronoun")
            and not self._verb_follows()
        ):
            return  # it joins two objects
        if word.text == "," and self._before().tag in _TRAITS and self._after().tag in _TRAITS[:3]:
            return
        fronted = self._pending if self._action is None and not self._subjects else []
        self._pending = [] if fronted else self._pending
        self._close()
        weak = word.value in ("and", "that") and self._action is None and self._link != "stop"
        self._open(self._link if weak and self._link not in SUBORDINATE else word.value)
        self._pending = fronted
        self._sentence += word.value == "stop"
        if word.value == "stop" and self._labelled:
            self._main = []
        if word.value == "that" and self._latest is not None:
            self._subjects, self._head, self._mark = [self._latest], self._latest, len(self._latest.words)

    def _verb_follows(self) -> bool:
        rest = self.words[self._at + 1 : self._at + 14]
        return next((word.tag == "verb" for word in rest if word.tag in ("verb", "link")), False)

    def _on_modifier(self, word: Word) -> None:
        coming = self._after(_TRAITS)
        names = word.tag in _TRAITS or (
            word.value in _NAMING and self._before().tag in (*_TRAITS, "link", "to", "verb") and word.tag == "particle"
        )
        if word.tag == "relation" and word.text in (
            "lead",
            "leading",
            "preceding",
            "following",
            "trailing",
            "adjacent",
        ):
            names = True
        if (word.tag in ("force", "pace") and word.text.endswith("ly")) or self._after().tag == "article":
            names = names and word.tag in ("article", "unknown", "most")
        adverb = (
            word.tag in ("force", "pace", "not", "side")
            and self._after(("force", "pace", "to", "filler", "be", "particle")).tag == "verb"
        )
        if (
            (names and coming.tag in ("party", "label"))
            or (names and coming.value in _NAMING and coming.tag != "verb" and word.tag in _TRAITS[:7])
            or self._head is None
            or (adverb and word.tag != "side")
            or (adverb and word.value[0] == "bare" and self._after().text.startswith(("turn", "lane", "u ")))
            or (word.tag in ("delay", "force", "not", "seconds") and self._action is None)
        ):
            self._pending.append(word)
        else:
            self._head.words.append(word)
            if self._action is not None and self._head is not self._action:
                self._action.words.append(word)  # either may be meant; whoever takes it first has it

    def _on_label(self, word: Word) -> None:
        word.used = True
        known = (
            self.ego if word.value == 1 else next((party for party in self.parties if party.label == word.value), None)
        )
        named = (
            self._latest if self._before(("unknown", "number")).tag == "party" and self._head is self._latest else None
        )
        if named is not None and known is not None and named is not known and named.label is None:
            self.parties.remove(named)
            self._subjects = self._main = [known]
            known.words += named.words
            self._head, self._latest = known, known
        elif named is not None:
            named.label = word.value
        else:
            if known is None:
                self.parties.append(known := Party(noun=word.text, label=word.value))
            self._mention(known)

    def _on_party(self, word: Word) -> None:
        word.used = True
        stated = self._action is not None or any(phrase.find("be") for phrase in self._subjects)
        if stated and word.text in ("we", "i", "he", "she", "they"):  # a new clause begins without a comma
            self._close()
            self._open("and")
        earlier = self._before(
            ("unknown", "number", "article") if self._latest and self._latest.label else ("unknown",)
        )
        if (
            earlier.tag in ("party", "label")
            and self._latest
            and earlier.value not in ("ego", "pronoun")
            and word.value not in ("ego", "pronoun")
            and self._head is self._latest
        ):
            self._latest.kind = (
                word.value if self._latest.kind == "car" and word.value in _ROAD_USERS else self._latest.kind
            )
            return  # one name in several words, such as "taxi driver"
        if self._labelled and word.value not in ("ego", "pronoun") and not self._is_introduced():
            return  # a crash report's "both vehicles" or "the driver of V2" is nobody new
        traits = Phrase([item for item in self._pending if item.tag in _TRAITS or item.value in _NAMING])
        traits.words = [item for item in traits.words if not (item.tag == "force" and item.text.endswith("ly"))]
        if (party := self._resolve(word, traits)) is None:
            return
        self._pending = [item for item in self._pending if all(item is not trait for trait in traits.words)]
        party.words += traits.words
        self._mention(party)

    def _is_introduced(self) -> bool:
        return any(word.tag == "article" and word.value == "a" for word in self._pending) and self._after(
            ("unknown", "party", "number")
        ).tag in ("label", "be", "verb")

    def _resolve(self, word: Word, traits: Phrase) -> Party | None:
        others = self.parties[1:]
        if word.value == "ego":
            self._plural_ego = word.text in ("we", "us", "i", "me", "you") or (
                self._plural_ego and self._action is not None
            )
            return self.ego
        if word.value == "pronoun":
            if self._action is None and self._after(("be", "filler", "not")).tag == "setting":
                return None  # as in "it is raining"
            actor = self._action.subjects if self._action else []
            if self._action is None and self._labelled:
                return (
                    self._main[0]
                    if self._main
                    else self.actions[-1].subjects[0]
                    if self.actions and self.actions[-1].subjects
                    else None
                )
            if (
                self._action is None
                and self._main
                and (self._main != [self.ego] or (not self._plural_ego and not others))
            ):
                return self._main[0]
            return next((party for party in [self._latest, *others[::-1]] if party and party not in actor), self.ego)
        article, colour = traits.take("article"), traits.find("colour")
        generic = word.text.removesuffix("'s") in ("car", "vehicle", "driver", "adversary", "adversary vehicle")
        if article in ("the", "other") or (article is None and word.text.startswith("adversary")):
            for party in others[::-1]:
                fits = party.kind == word.value or (generic and word.text != "car" and party.kind in _ROAD_USERS)
                placed = traits.find("relation") or (self._after().tag in ("relation", "side") and party.find("side"))
                same_colour = colour is None or party.find("colour", colour.value)
                if (
                    fits
                    and same_colour
                    and not (placed and not party.find("relation", "ahead"))
                    and party not in (self._action.subjects if self._action else [])
                ):
                    return party
            plain = len(traits.words) == 1 and self._after().tag not in ("relation", "side")
            if (
                generic
                and plain
                and article == "the"
                and not self.names_ego
                and self.ego not in self._main[1:]
                and "adversary" not in word.text
            ):
                self._plural_ego = False
                return self.ego
        last = word.text.split()[-1].removesuffix("'s")
        plural = last in _PLURALS or (
            last.endswith("s") and not last.endswith(("bus", "ss", "debris", "mercedes", "prius"))
        )
        count = (traits.take("count") or traits.take("number") or 3) if plural else 1
        self.parties.append(Party(kind=word.value, noun=word.text, count=int(min(count, 12))))
        return self.parties[-1]

    def _mention(self, party: Party) -> None:
        before = self._before((*_TRAITS, "particle", "filler") if party is not self.ego else ("filler",))
        relation = (
            before.value
            if before.tag == "relation" and before not in party.words
            else "to"
            if before.tag == "to"
            else None
        )
        owner = (
            self._head
            if isinstance(self._head, Party)
            else self._action.subjects[0]
            if self._action and self._action.subjects
            else None
        )
        if relation in ("ahead", "behind", "beside") and party is not self.ego and not self._is_object_of(before):
            relation = None if self._action is None and not self._subjects else relation
        if (
            relation in ("ahead", "behind", "beside")
            and owner is not None
            and owner is not party
            and party is not self.ego
        ):
            distance = owner.take("distance") or (self._action and self._action.take("distance"))
            owner.relations.append((relation, party, distance))
            for phrase in (owner, self._action or owner):
                phrase.words = [word for word in phrase.words if word is not before]
            before.used = True
        before.used |= relation == "from_behind"
        if self._action is not None:
            self._action.objects.append((relation, party))
            self._candidate = relation, party
            self._head = self._head if party is self.ego else party
        elif relation is None or (not self._subjects and relation not in ("with", "for", "behind", "beside", "ahead")):
            if self._subjects and not self._conjoined:
                self._fronted = self._subjects  # as in "the car we follow"
            self._subjects = [*self._subjects, party] if self._conjoined else [party]
            self._main = self._main if self._fronted else self._subjects
            self._head, self._mark, self._conjoined = party, len(party.words), False
        elif party is not self.ego:
            self._candidate, self._head = (relation, party), party if not self._subjects else self._head
        self._latest = self._latest if party is self.ego else party

    def _is_object_of(self, relation: Word) -> bool:
        return relation.value != "ahead" or relation.text.endswith(" of")

    def _on_verb(self, word: Word) -> None:
        action, before = self._action, self._before(("force", "pace", "filler", "not", "unknown", "side"))
        noun = before.tag == "article" or (
            word.text in ("collision", "standstill", "lane change", "u turn") and action is not None
        )
        if (
            noun
            and action is not None
            and (action.verb.value in (*_LIGHT_VERBS, "avoid", "stop", "pull", "veer") or word.value == "avoid")
        ):
            self._absorb(action, word)
            return
        if self._before().text == "of" and word.form == "base":
            return  # a noun, as in "the point of impact"
        if action is None and not self._subjects and self._labelled and (self._link == "stop" or not self._main):
            return
        if noun and self._after().tag == "party" and word.form in ("ing", "ed"):
            self._on_adjective(word)
            return
        subjects, link = self._subjects_of(word, before)
        new = Action(self._pending, word, subjects, link=link, sentence=self._sentence)
        new.passive = word.form != "ing" and (before.tag == "be" or before.text in ("get", "gets", "got", "getting"))
        new.passive |= word.value == "stop" and self._before().text in ("has", "have", "had")
        if action is not None and new.passive and before.tag == "verb":
            self.actions.remove(action)
            action.verb.used = True
            new.link = action.link
        if self._fronted and action is None:
            new.objects = [(None, party) for party in self._fronted]
        if not self._subjects and action is None and self._has_unknown_subject():
            new.subjects = []
        self.actions.append(new)
        self._action, self._head, self._candidate, self._pending = new, new, None, []

    def _on_adjective(self, word: Word) -> None:
        """A verb before its noun, as in "a crossing pedestrian", waits until the noun has come."""
        self.words[self._at], self.words[self._at + 1] = self.words[self._at + 1], word
        self._on_party(self.words[self._at])

    def _absorb(self, action: Action, word: Word) -> None:
        """The noun in "make a turn" or "come to a stop" is the real verb."""
        action.verb.used = True
        action.words += self._pending
        self._pending = []
        if action.verb.value == "avoid" or word.value == "avoid":
            word.used = True
            return
        if action.verb.value == "slam":
            action.words.append(Word("force", "hard", "", used=True))
        action.verb = word

    def _has_unknown_subject(self) -> bool:
        start = max((index for index in range(self._at) if self.words[index].tag == "link"), default=-1)
        opening = self.words[start + 1 : self._at]
        return (
            any(word.tag == "article" for word in opening[:1])
            and opening[-1].tag in ("unknown", "filler", "be")
            and any(word.tag == "unknown" for word in opening)
        )

    def _is_negated(self) -> bool:
        return any(word.tag in ("not", "to") or word.text in ("must", "will", "can", "does") for word in self._pending)

    def _subjects_of(self, verb: Word, before: Word) -> tuple[list[Party], str]:
        action, candidate = self._action, self._candidate
        if candidate is not None:
            relation, party = candidate
            purpose = before.tag == "to" and relation != "for" and not (action and action.verb.value == "yield")
            finite = action is None and self._subjects and verb.form not in ("ing", "ed")
            backdrop = party is self.ego and (
                relation is not None or (action and action.verb.value not in ("yield", "see"))
            )
            if not (purpose or finite or backdrop):
                return [party], "nested" if action else self._link
        if action is not None:
            if self._fronted:
                self._subjects, self._fronted = self._fronted, []
                return self._subjects, "and"
            return action.subjects, "purpose" if before.tag == "to" else "while" if verb.form == "ing" else "and"
        if self._subjects:
            return self._subjects, self._link
        last, main = self.actions[-1] if self.actions else None, self._main
        if not main:
            return [self.ego], self._link
        if (
            last is not None
            and verb.form == "base"
            and last.verb.form == "s"
            and last.subjects == main
            and before.tag == "link"
            and before.text != "or"
            and not self._is_negated()
        ):
            return [self.ego], self._link  # an order, as in "a car cuts in, brake hard"
        if last is None or last.subjects == main or not last.subjects or self._link == "stop":
            return main, self._link
        we = [self.ego] if self._plural_ego else None
        if verb.form == "base" and we in (main, last.subjects):
            return [self.ego], self._link
        if verb.form == "s" and main == we:
            return last.subjects, self._link
        return last.subjects if verb.form == last.verb.form and last.link in (
            "that",
            "nested",
            "so",
        ) else main, self._link
