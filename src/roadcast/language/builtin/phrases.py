"""The parts of a parsed text: parties and actions, each with the words that qualify it."""

from dataclasses import dataclass, field
from typing import Any

from roadcast.language.builtin.words import FULL_STOP, Word

SUBORDINATE = ("when", "after", "before", "while", "until")


@dataclass(eq=False)
class Phrase:
    words: list[Word] = field(default_factory=list)

    def find(self, tag: str, *values: Any) -> Word | None:
        return next((word for word in self.words if word.tag == tag and (not values or word.value in values)), None)

    def find_side(self, *senses: str) -> Word | None:
        return next((word for word in self.words if word.tag == "side" and word.value[0] in senses), None)

    def take(self, tag: str, *values: Any) -> Any:
        """The value of the first such word, which thereby counts as understood."""
        if (word := self.find(tag, *values)) is not None:
            word.used = True
        return word and word.value

    def has(self, *names: str) -> bool:
        """Whether it has any such particle or relation. All of them count as understood."""
        found = [word for word in self.words if word.tag in ("particle", "relation") and word.value in names]
        for word in found:
            word.used = True
        return bool(found)

    def side(self, *senses: str) -> Any:
        """Left or right, from the first word in one of the senses "from", "to", "on" or "bare"."""
        found = (self.take("side", (sense, "left"), (sense, "right")) for sense in senses)
        return next((value[1] for value in found if value), None)

    def unused(self) -> "Phrase":
        return Phrase([word for word in self.words if not word.used])


@dataclass(eq=False)
class Party(Phrase):
    kind: str = "car"
    noun: str = ""
    count: int = 1
    label: float | None = None
    """Its number in a crash report, as in V2."""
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
    implicit: bool = False
    """The text opens with it and names no subject."""
    guessed: bool = False
    """Its verb is unknown, and is taken for one of motion."""

    @property
    def negated(self) -> bool:
        return bool(self.take("not"))

    def object(self, *relations: str | None) -> Party | None:
        return next((party for relation, party in self.objects if relation in relations or not relations), None)


class Cursor:
    """A place in a list of words, from which to look a few words back or on."""

    def __init__(self, words: list[Word]) -> None:
        self.words, self.at = words, 0

    def before(self, *skipped: str) -> Word:
        return self._first(self.words[max(0, self.at - 8) : self.at][::-1], skipped)

    def after(self, *skipped: str) -> Word:
        return self._first(self.words[self.at + 1 : self.at + 9], skipped)

    @staticmethod
    def _first(words: list[Word], skipped: tuple[str, ...]) -> Word:
        return next((word for word in words if word.tag not in skipped), FULL_STOP)
