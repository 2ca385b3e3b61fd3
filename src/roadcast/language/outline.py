"""The script as it takes shape: the setting, and a sketch of each agent."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from roadcast.language.grammar import Action, Parse, Party, Phrase
from roadcast.scene.roadmap import Side
from roadcast.scene.tracks import EGO
from roadcast.traffic.network import other_side

_COMPASS = ("east", "north", "west", "south")
_KINDS = (
    "street",
    "country",
    "highway",
    "on_ramp",
    "off_ramp",
    "crossroads",
    "t_junction",
    "roundabout",
)  # vaguest first
_WALKING = ("cross", "dart_out", "walk", "rush")


@dataclass(eq=False)
class Sketch:
    party: Party
    id: str
    kind: str
    fields: dict[str, Any] = field(default_factory=dict)
    steps: list[dict[str, Any]] = field(default_factory=list)
    side: Side | None = None
    pace: str | None = None
    parked: bool = False
    compass: str | None = None

    def has(self, *calls: str) -> bool:
        return self.last(*calls) is not None

    def last(self, *calls: str) -> Any:
        return next((step for step in reversed(self.steps) if step["call"] in calls), None)

    @property
    def is_standing(self) -> bool:
        if not self.steps:
            return self.fields.get("speed") == 0
        return self.steps[-1]["call"] in ("wait", "stop", "stop_at_line", "park", "reverse")


class Outline:
    def __init__(self, parse: Parse) -> None:
        self.parse = parse
        self.look: dict[str, Any] = {}
        self.road: dict[str, Any] = {}
        self.traffic: dict[str, Any] = {}
        self._read_setting()
        self.keep: Side = self.road.get("keep", "right")
        self.sketches: list[Sketch] = []
        self._names: Counter[str] = Counter()
        for party in parse.parties:
            if not self._is_background(party):
                self._add(party)

    def _read_setting(self) -> None:
        words = self.parse.words
        for index, word in enumerate(words):
            earlier = [item for item in words[max(0, index - 3) : index] if item.tag not in ("filler", "be", "article")]
            if word.tag == "setting" and earlier and earlier[-1].tag == "not" and not earlier[-1].text.endswith("ly"):
                word.used = earlier[-1].used = True
                if word.value == ("control", "lights"):
                    self.road["control"] = "none"
                word.tag = earlier[-1].tag = "filler"
            elif word.tag == "setting":
                key, value = word.value
                into = (
                    self.look
                    if key in ("weather", "time_of_day")
                    else self.traffic
                    if key in ("density", "pedestrians")
                    else self.road
                )
                vaguer = key == "kind" and _KINDS.index(value) < _KINDS.index(into.get(key, "street"))
                if key == "line" or vaguer or (key == "light" and into.get(key) == "turns_green"):
                    word.used = True
                elif key not in into or key in ("kind", "light") or into[key] in ("clear", "day", "lights", value):
                    into[key], word.used = value, True
            elif word.tag == "lanes" and (self._names_road(index) or "way" in word.text or "direction" in word.text):
                kind = next((item.value for item in words[index + 1 : index + 3] if item.tag == "setting"), None)
                both_ways = (
                    word.value == 2
                    and kind != ("kind", "highway")
                    and "2 lane" in word.text
                    and word.text.endswith("lane")
                )
                halved = (
                    word.value % 2 == 0
                    and word.value > 2
                    and word.text.endswith("lane")
                    and (word.value > 4 or kind != ("kind", "highway"))
                )
                self.road.setdefault("lanes", int(min(word.value // 2 if halved else word.value, 6)) or 1)
                self.two_way_pair = self.two_way_pair or both_ways
                word.used, word.tag = True, "filler"
            elif word.tag == "region":
                self.traffic["where"], word.used = word.value, True
        if self.road.get("light"):
            self.road.pop("control", None)

    two_way_pair = False
    """"A two-lane road" has one lane each way, unless the script needs both to run the same way."""

    def _names_road(self, index: int) -> bool:
        around = self.parse.words[max(0, index - 3) : index + 4]
        before = self.parse.words[index - 1]
        return before.tag in ("article", "unknown", "setting") or (
            before.text == "with" and any(word.tag == "setting" or word.text in ("road", "street") for word in around)
        )

    def _is_background(self, party: Party) -> bool:
        """ "Most cars" and plain "traffic" describe the background, not agents."""
        actions = [action for action in self.parse.actions if party in action.subjects]
        plain = not party.find("particle", "oncoming", "across") and not party.find(
            "side", ("from", "left"), ("from", "right")
        )
        general = (
            party.kind == "traffic" and plain and all(action.verb.value in ("go", "be", "see") for action in actions)
        )
        general &= not any(
            action.verb.value in ("yield", "wait") and action.object() is party for action in self.parse.actions
        )
        if not (general or (party.count > 1 and party.kind == "car" and party.take("most"))):
            return False
        for phrase in (party, *actions):
            if pace := phrase.take("pace"):
                self.traffic["pace"] = pace
            if side := phrase.side("on"):
                self.traffic.setdefault("where", [side])
        for action in actions:
            action.verb.used = action.verb.value == "go"
            action.subjects = []
        for action in self.parse.actions:
            action.objects = [item for item in action.objects if item[1] is not party]
        return True

    def _add(self, party: Party) -> Sketch:
        kind = {"ego": "car", "traffic": "car"}.get(party.kind, party.kind)
        if kind == "anyone":
            actions = [action for action in self.parse.actions if party in action.subjects]
            kind = (
                "pedestrian"
                if any(
                    action.verb.value in _WALKING and not action.find("setting", ("light", "red")) for action in actions
                )
                else "car"
            )
        self._names[kind] += party.kind != "ego"
        name = EGO if party.kind == "ego" else kind + (str(self._names[kind]) if self._names[kind] > 1 else "")
        sketch = Sketch(party, name, kind)
        state = party.take("state")
        sketch.parked = state == "parked"
        if state in ("standing", "resting"):
            sketch.fields["speed"] = 0
        if party.kind != "ego" and (colour := party.take("colour")):
            sketch.fields["colour"] = colour
        self.sketches.append(sketch)
        return sketch

    def sketch(self, party: Party) -> Sketch:
        return next(sketch for sketch in self.sketches if sketch.party is party)

    def by_id(self, name: str) -> Sketch:
        return next(sketch for sketch in self.sketches if sketch.id == name)

    def members(self, sketch: Sketch) -> list[Sketch]:
        """A plural party's agents. They are made when first asked for."""
        while len(group := [item for item in self.sketches if item.party is sketch.party]) < sketch.party.count:
            self._add(sketch.party)
        return group

    def latest_other(self, party: Party) -> Sketch:
        others = [sketch for sketch in self.sketches[1:] if sketch.party is not party]
        return others[-1] if others else self._add(Party())

    def as_cover(self, party: Party, side: str | None) -> str:
        """Make a party the parked thing that someone hides behind."""
        cover = self.sketch(party)
        cover.parked, cover.side = True, cover.side or party.side("on") or side or self.keep  # type: ignore[assignment]
        cover.fields.pop("speed", None)
        party.count, self.road["parking"] = 1, True
        return cover.id

    def mentions(self, *settings: tuple[str, Any]) -> bool:
        return any(word.tag == "setting" and word.value in settings for word in self.parse.words)

    @property
    def has_junction(self) -> bool:
        named = (
            self.road.get("kind") in ("crossroads", "t_junction", "roundabout")
            or {"light", "control"} & self.road.keys()
        )
        return bool(named) or any(action.verb.value == "turn" for action in self.parse.actions)

    def next_verb(self, action: Action, *verbs: str) -> bool:
        later = self.parse.actions[self.parse.actions.index(action) + 1 :]
        return any(item.verb.value in verbs for item in later[:1])

    def speeds(self, phrase: Phrase) -> list[tuple[float, str | None]]:
        """Speeds not yet understood, each with "to" if that word leads up to it. "From 30 to 60 km/h" gives both."""
        found: list[tuple[float, str | None]] = []
        words = self.parse.words
        for word in phrase.words:
            if word.tag == "speed" and not word.used:
                word.used, index = True, next(at for at, item in enumerate(words) if item is word)
                before = [item for item in words[max(0, index - 4) : index] if item.tag != "filler"]
                if before and before[-1].tag == "speed":
                    continue  # the same speed in another unit
                if [item.tag for item in before[-2:]] == ["number", "to"]:
                    unit = word.value / float(word.text.split()[0].rstrip("abcdefghijklmnopqrstuvwxyz/") or 1)
                    before[-2].used = True
                    found.append((round(before[-2].value * unit, 2), None))
                found.append((round(word.value, 2), "to" if before and before[-1].text.endswith("to") else None))
        return found

    def locate(self, sketch: Sketch, phrase: Phrase) -> None:
        """Take what is left in a phrase as where an agent starts, and how fast."""
        sketch.compass = sketch.compass or phrase.take("compass")
        for speed, _ in self.speeds(phrase)[:1]:
            sketch.fields.setdefault("speed", speed)
        unused = Phrase([word for word in phrase.words if not word.used])
        sketch.side = sketch.side or unused.side("on", "from")
        if isinstance(phrase, Party):
            sketch.pace = sketch.pace or unused.take("pace")
        if sketch.id == EGO:
            return
        if unused.has("oncoming") or unused.has("opposite_lane"):
            sketch.fields.setdefault("place", "oncoming")
        if unused.has("across") and sketch.kind != "pedestrian":
            sketch.fields.setdefault("place", f"cross_{sketch.side or other_side(self.keep)}")
        if unused.has("kerb", "pavement") and sketch.kind != "pedestrian":
            sketch.parked = sketch.parked or not sketch.steps or sketch.is_standing or sketch.kind == "bicycle"
        if unused.has("our_lane", "in_road"):
            sketch.fields.setdefault("place", "same")
            if sketch.parked:
                sketch.parked, sketch.fields["speed"] = False, 0
        if unused.has("beside", "lane", "fast_lane"):
            sketch.side = sketch.side or (None if sketch.has("cut_in", "change_lane") else other_side(self.keep))
        relation = "behind" if unused.has("behind", "from_behind") else "ahead" if unused.has("ahead") else None
        distance = unused.take("distance")
        if relation or distance:
            sketch.fields.setdefault("relation", relation or "ahead")
        if distance:
            sketch.fields["ahead"] = round(-distance if relation == "behind" else distance, 1)

    def by_compass(self, sketch: Sketch) -> str | None:
        """Where it comes from, if both its direction of travel and the ego's are given."""
        ours = self.sketches[0].compass
        if not ours or not sketch.compass:
            return None
        return (None, "cross_right", "oncoming", "cross_left")[
            (_COMPASS.index(sketch.compass) - _COMPASS.index(ours)) % 4
        ]
