"""The weather, the road and the background traffic, from wherever the text names them."""

from typing import Any

from roadcast.language.builtin.phrases import Cursor
from roadcast.language.builtin.words import Word

_VAGUEST_FIRST = ("street", "country", "highway", "on_ramp", "off_ramp", "crossroads", "t_junction", "roundabout")


class Setting:
    def __init__(self, words: list[Word]) -> None:
        self.look: dict[str, Any] = {}
        self.road: dict[str, Any] = {}
        self.traffic: dict[str, Any] = {}
        self.two_lanes_in_all = False
        """A "two-lane road" has one lane each way, unless the script needs both to run the same way."""
        cursor = Cursor(words)
        for cursor.at, word in enumerate(words):
            if word.tag == "setting":
                self._set(word, cursor.before("filler", "be", "article"))
            elif word.tag == "lanes":
                self._count_lanes(word, cursor.before(), cursor.after("unknown"))
            elif word.tag == "region":
                self.traffic["where"], word.used = word.value, True
        if self.road.get("light"):
            self.road.pop("control", None)

    def _set(self, word: Word, before: Word) -> None:
        key, value = word.value
        if before.tag == "not" and not before.text.endswith("ly"):
            self.road |= {"control": "none"} if word.value == ("control", "lights") else {}
            word.tag = before.tag = "filler"
            return
        of_traffic = key in ("density", "pedestrians", "pace")
        into = self.look if key in ("weather", "time_of_day") else self.traffic if of_traffic else self.road
        vaguer = key == "kind" and _VAGUEST_FIRST.index(value) < _VAGUEST_FIRST.index(into.get(key, "street"))
        vaguer |= value == "heavy" and into.get(key) == "jam"
        if key == "line" or vaguer or (key == "light" and into.get(key) == "turns_green"):
            word.used = True
        elif (
            key in ("kind", "light")
            or value in ("jam", "night", "none")
            or into.get(key, value) in ("clear", "day", "lights", value)
        ):
            into[key], word.used = value, True

    def _count_lanes(self, word: Word, before: Word, after: Word) -> None:
        """Unless it counts the lanes that someone moves across. An even number before "road" covers both ways."""
        adjective = word.text.endswith(("lane", "track")) and (
            after.tag == "setting" or after.text in ("road", "street", "roadway")
        )
        if not (adjective or before.text in ("with", "has", ",", ".") or word.text.endswith(("way", "direction"))):
            return
        count, highway = int(word.value), after.value == ("kind", "highway")
        halved = adjective and count % 2 == 0 and count > (4 if highway else 2)
        self.two_lanes_in_all |= adjective and count == 2 and not highway and "lanes" not in self.road
        self.road.setdefault("lanes", min(count // 2 if halved else count, 6) or 1)
        word.tag = "filler"
