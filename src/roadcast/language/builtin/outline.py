"""The script as it takes shape: the setting, and a sketch of each agent."""

from collections import Counter
from typing import Any

from roadcast.language.builtin.grammar import Parse
from roadcast.language.builtin.phrases import Action, Cursor, Party, Phrase
from roadcast.language.builtin.referents import VEHICLES
from roadcast.language.builtin.setting import Setting
from roadcast.language.builtin.sketch import Sketch
from roadcast.scene.roadmap import Side
from roadcast.scene.tracks import EGO
from roadcast.traffic.network import other_side
from roadcast.traffic.script import JUNCTIONS

_DOING = {"jogger": "walk_along", "runner": "walk_along", "jaywalker": "cross"}
_COMPASS = ("east", "north", "west", "south")


class Outline:
    def __init__(self, parse: Parse) -> None:
        self.parse = parse
        self._setting = Setting(parse.words)
        self.look, self.road, self.traffic = self._setting.look, self._setting.road, self._setting.traffic
        self.keep: Side = self.road.get("keep", "right")
        self.sketches: list[Sketch] = []
        self._names: Counter[str] = Counter()
        for party in parse.parties:
            if not self._is_background(party):
                self._add(party)
        self.ego = self.sketches[0]
        self._share_speeds()

    def _share_speeds(self) -> None:
        """As in "all doing 50 mph"."""
        cursor = Cursor(self.parse.words)
        for cursor.at, word in enumerate(self.parse.words):
            if word.tag == "speed" and (every := cursor.before("filler", "relation")).text in ("all", "both"):
                word.used = every.used = True
                for sketch in self.sketches:
                    if sketch.kind in VEHICLES and not sketch.parked:
                        sketch.fields.setdefault("speed", round(word.value, 2))

    def _is_background(self, party: Party) -> bool:
        """ "Most cars" and plain "traffic" describe the background, not agents."""
        actions = self.parse.actions_of(party)
        plain = not party.find("particle", "oncoming", "across") and not party.find_side("from")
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
            action.subjects = [other for other in action.subjects if other is not party]
        for action in self.parse.actions:
            action.objects = [item for item in action.objects if item[1] is not party]
        for owner in self.parse.parties:
            owner.relations = [item for item in owner.relations if item[1] is not party]
        return True

    def _add(self, party: Party) -> Sketch:
        kind = {"ego": "car", "traffic": "car"}.get(party.kind, party.kind)
        if kind == "anyone":
            actions = self.parse.actions_of(party)
            at_signal = any(action.find("setting", ("light", "red"), ("control", "stop")) for action in actions)
            kind = "pedestrian" if any(map(_is_afoot, actions)) and not at_signal else "car"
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
        return next((sketch for sketch in self.sketches if sketch.party is party), None) or self._add(party)

    def anyone_has(self, *calls: str) -> bool:
        return any(sketch.has(*calls) for sketch in self.sketches)

    @property
    def anyone_is_across(self) -> bool:
        return any(party.find("particle", "across") for party in self.parse.parties)

    @property
    def first_side(self) -> str | None:
        return next((word.value[1] for word in self.parse.words if word.tag == "side"), None)

    @property
    def tells_in_past(self) -> bool:
        actions = self.parse.actions
        return sum(action.verb.form == "ed" and not (action.passive or action.object("by")) for action in actions) > 1

    def fill_in(self) -> None:
        """What the text says without a verb: "a wrong-way driver", "a jogger", "a steady 50 mph"."""
        for sketch in self.sketches[1:]:
            if not sketch.has("wrong_way") and sketch.party.has("wrong_way") and not self.anyone_has("wrong_way"):
                sketch.steps.insert(0, {"call": "wrong_way"})
            doing = next((name for noun, name in _DOING.items() if sketch.party.noun.startswith(noun)), None)
            comes = sketch.party.find_side("from") or sketch.party.find("setting", ("crossing", True))
            doing = "cross" if sketch.kind == "pedestrian" and comes else doing
            if comes and sketch.kind in VEHICLES and (self.has_junction or self.anyone_is_across):
                doing = "cross_traffic"
            if doing and not sketch.steps and not self.parse.actions_of(sketch.party):
                sketch.steps.append({"call": doing})
        for action in self.parse.actions:
            for party in action.subjects if action.verb.value == "be" and action.find("state") else ():
                self.locate(self.sketch(party), Phrase([word for word in action.words if word.tag == "state"]))
        for speed, _ in self.speeds(Phrase([] if "speed" in self.ego.fields else self.parse.words))[:1]:
            self.ego.fields["speed"] = speed
        if self.ego.pace == "slow" and not self.parse.known.names_ego and "density" in self.traffic:
            self.traffic["pace"], self.ego.pace = "slow", None

    def settle_road(self) -> None:
        """What can only be told once every agent is known."""
        runs_sign = self.road.get("control") == "stop" and any(
            sketch.has("run_red_light") and "place" not in sketch.fields for sketch in self.sketches[1:]
        )
        if runs_sign and not self.ego.has("stop_at_line", "wait", "start", "run_red_light"):
            self.road["control"] = "priority"
        abreast = any(
            sketch.side and not sketch.parked and sketch.kind != "pedestrian" and sketch.place != "oncoming"
            for sketch in self.sketches[1:]
        )
        if (
            self._setting.two_lanes_in_all
            and not self.road.get("one_way")
            and not abreast
            and not self.anyone_has("change_lane", "cut_in", "cut_out")
        ):
            self.road["lanes"] = 1

    def members(self, sketch: Sketch) -> list[Sketch]:
        """A plural party's agents. They are made when first asked for."""
        while len(group := [item for item in self.sketches if item.party is sketch.party]) < sketch.party.count:
            self._add(sketch.party)
        return group

    def latest_other(self, party: Party) -> Sketch:
        others = [sketch for sketch in self.sketches[1:] if sketch.party is not party]
        return others[-1] if others else self.new_car()

    def new_car(self) -> Sketch:
        return self._add(Party())

    def as_cover(self, party: Party, side: str | None) -> str:
        """Make a party the parked thing that someone hides behind."""
        cover = self.sketch(party)
        cover.parked, cover.side = True, cover.side or party.side("on") or side or self.keep
        cover.fields.pop("speed", None)
        party.count, self.road["parking"] = 1, True
        return cover.id

    def mentions(self, *settings: tuple[str, Any]) -> bool:
        return any(word.tag == "setting" and word.value in settings for word in self.parse.words)

    @property
    def has_junction(self) -> bool:
        named = self.road.get("kind") in JUNCTIONS or {"light", "control"} & self.road.keys()
        return bool(named) or any(action.verb.value == "turn" for action in self.parse.actions)

    def next_link(self, action: Action) -> str | None:
        return next((item.link for item in self.parse.actions[self.parse.actions.index(action) + 1 :]), None)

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
                if before and before[-1].tag == "speed" and words[index - 1] is before[-1]:
                    continue  # the same speed in another unit
                found.append((round(word.value, 2), "to" if before and before[-1].text.endswith("to") else None))
        return found

    def locate(self, sketch: Sketch, phrase: Phrase) -> None:
        """Take what is left in a phrase as where an agent starts, and how fast."""
        sketch.compass = sketch.compass or phrase.take("compass")
        for speed, _ in self.speeds(phrase)[:1]:
            sketch.fields.setdefault("speed", speed)
        unused = phrase.unused()
        if not sketch.steps and (state := unused.take("state", "parked", "standing")):
            sketch.parked, sketch.fields["speed"] = state == "parked", 0
        sketch.side = sketch.side or unused.side("on", "from")
        if isinstance(phrase, Party):
            sketch.pace = sketch.pace or unused.take("pace")
        if isinstance(phrase, Party) and sketch.starts_at_rest and (seconds := unused.take("seconds")):
            sketch.steps.insert(0, {"call": "wait", "seconds": seconds})
        lanes = {"fast_lane": other_side(self.keep), "slow_lane": self.keep}
        sketch.side = sketch.side or next((side for name, side in lanes.items() if unused.has(name)), None)
        if sketch.id == EGO:
            unused.has(*["kerb"] * sketch.parked)
        else:
            self._place_other(sketch, unused)

    def _place_other(self, sketch: Sketch, unused: Phrase) -> None:
        if unused.has("oncoming") or unused.has("opposite_lane"):
            sketch.fields.setdefault("place", "oncoming")
        if unused.has("across", "side_road") and sketch.kind != "pedestrian":
            sketch.fields.setdefault("place", f"cross_{sketch.side or other_side(self.keep)}")
        if unused.has("kerb", "pavement") and sketch.kind != "pedestrian":
            sketch.parked = sketch.parked or not sketch.steps or sketch.is_standing or sketch.kind == "bicycle"
        if unused.has("our_lane", "in_road", "home") and not sketch.has("cut_in", "change_lane"):
            sketch.fields.setdefault("place", "same")
            if sketch.parked:
                sketch.parked, sketch.fields["speed"] = False, 0
        lane = unused.find("particle", "lane")
        if unused.has("beside") or (lane and lane.text not in ("lane", "lanes") and unused.has("lane")):
            sketch.side = sketch.side or (
                sketch.party.side("on") or (None if sketch.has("cut_in", "change_lane") else other_side(self.keep))
            )
        relation = "behind" if unused.has("behind", "from_behind") else "ahead" if unused.has("ahead") else None
        distance = unused.take("distance")
        if relation or distance:
            sketch.relation = sketch.relation or relation or "ahead"
        if distance and not sketch.has("follow"):
            sketch.fields["ahead"] = round(-distance if relation == "behind" else distance, 1)

    def by_compass(self, sketch: Sketch) -> str | None:
        """Where it comes from, if both its direction of travel and the ego's are given."""
        ours = self.ego.compass
        if not ours or not sketch.compass:
            return None
        quarter_turns = (_COMPASS.index(sketch.compass) - _COMPASS.index(ours)) % 4
        return (None, "cross_right", "oncoming", "cross_left")[quarter_turns]


def _is_afoot(action: Action) -> bool:
    verb = action.verb
    runs_out = verb.value == "rush" and action.find("particle", "across", "out", "in_road")
    walks = verb.value in ("cross", "walk") or verb.text.startswith("jog")
    return bool(walks or runs_out or action.find("particle", "pavement"))
