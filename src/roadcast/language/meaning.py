"""Which of the library's calls an action stands for, from its verb, its particles and who does it."""

from typing import Any

from roadcast.language.grammar import Action, Party
from roadcast.language.outline import Outline, Sketch
from roadcast.traffic.network import other_side
from roadcast.traffic.script import THINGS

Step = dict[str, Any]
_MOTION = ("go", "rush", "come", "walk", "pull", "cut", "merge", "switch", "veer", "continue", "cruise")
_JUNCTIONS = [("kind", kind) for kind in ("crossroads", "t_junction", "roundabout")]
_RED = (("light", "red"), ("light", "turns_red"), ("control", "stop"))
_SIGNALS = (*_RED, ("control", "lights"), ("light", "turns_green"))


def call(name: str, **arguments: Any) -> list[Step]:
    return [{"call": name, **{key: value for key, value in arguments.items() if value is not None}}]


class Meaning:
    """One action by one party. `steps` is None if the action has no effect."""

    def __init__(self, outline: Outline, action: Action, party: Party) -> None:
        self.outline, self.action, self.party = outline, action, party
        self.me, self.verb = outline.sketch(party), action.verb.value
        self.is_ego = party is outline.parse.ego
        located = ("ahead", "behind", "beside")  # "ahead of us" is only a target if there is no other
        objects = sorted(action.objects, key=lambda item: item[0] in located)
        self.others = [outline.sketch(other) for _, other in objects if other is not party]
        self.direct = [
            outline.sketch(other) for relation, other in objects if relation not in located and other is not party
        ]

    def steps(self) -> list[Step] | None:
        action, me = self.action, self.me
        self.force = action.take("force")
        if action.negated:
            return self._negated()
        walks = me.kind in ("pedestrian", *THINGS) or (me.kind == "bicycle" and self._rides_across())
        steps = self._on_foot() if walks else self._driving()
        if steps is not None:
            self._qualify(steps)
            if self.verb in ("brake", "slam", "stop") and (waited := action.object("for")) is not None:
                self._send_across(self.outline.sketch(waited), "cross")
        return steps

    def _send_across(self, other: Sketch, how: str) -> None:
        """A pedestrian whom one stops for or avoids is crossing, unless the sentence says what they do."""
        acts = any(other.party in action.subjects for action in self.outline.parse.actions)
        if other.kind == "pedestrian" and not other.steps and not acts and not other.party.find("particle", "in_road"):
            other.steps += call(how, side=other.side)

    def _qualify(self, steps: list[Step]) -> None:
        action, me = self.action, self.me
        speeds = self.outline.speeds(action)
        paced = next((step for step in steps if step["call"] in ("accelerate", "brake", "start", "cruise")), None)
        if (
            paced
            and speeds
            and (paced["call"] != "cruise" or me.steps)
            and not (paced["call"] == "brake" and speeds[-1][1] != "to")
        ):
            paced["speed"] = speeds.pop()[0]
        if speeds and not me.steps:
            me.fields.setdefault("speed", speeds[0][0])
        elif speeds:
            steps[:0] = call("cruise", speed=speeds[0][0], seconds=0.5)
        if self.verb not in ("brake", "accelerate", "stop", "reverse", "start", "park") and not me.steps:
            me.pace = (
                me.pace or action.take("pace") or ("fast" if self.verb == "rush" and me.kind == "pedestrian" else None)
            )
        if action.take("state", "resting"):
            me.fields["speed"] = 0
        for step in steps[-1:]:
            if step["call"] in ("cruise", "wait", "follow", "walk_along") and (seconds := action.take("seconds")):
                step["seconds"] = seconds
        if steps and steps[-1]["call"] in ("stop", "stop_at_line", "park") and (seconds := action.take("seconds")):
            steps += call("wait", seconds=seconds)
        self.outline.locate(me, action)

    def _negated(self) -> list[Step] | None:
        signal = self.action.take("setting", *_SIGNALS) or self.outline.mentions(*_RED)
        if (
            self.verb in ("stop", "brake", "yield", "wait")
            and signal
            and not any(step["call"] == "run_red_light" for step in self.me.steps)
        ):
            return self._run_light()
        if self.verb == "collide" and self.action.find("not").text in ("nearly", "almost"):  # type: ignore[union-attr]
            self.action.has("into")
            return call("brake", force="hard") if self.direct and not self.me.has("brake", "stop", "swerve") else []
        if self.verb == "yield" and not self.is_ego:
            return self._from_side() if not self.me.steps and "place" not in self.me.fields else []
        for word in self.action.words:
            word.used |= word.tag in ("side", "particle")
        if self.verb in ("go", "start") and not self.action.words[1:] and not self.me.steps:
            return call("wait")
        return (
            call("cruise")
            if self.verb in ("stop", "brake", "slam", "accelerate", "yield") and self.me.kind != "pedestrian"
            else []
        )

    def _target(self) -> str:
        """Whom the action is aimed at. The ego's unnamed target is the latest other party, or a new car."""
        if self.others:
            return self.others[0].id
        return self.outline.latest_other(self.party).id if self.is_ego else "ego"

    def _source(self) -> str | None:
        """The side that it comes from."""
        side = self.action.side("from") or self.party.side("from", "on") or self.action.side("on") or self.me.side
        going = None if side else self.action.side("to", "bare")
        return side or (going and other_side(going))

    def _comes_from_side(self) -> bool:
        return any(phrase.find("side", ("from", "left"), ("from", "right")) for phrase in (self.action, self.party))

    def _rides_across(self) -> bool:
        action = self.action
        across = (
            self.verb == "cross"
            or action.find("particle", "across", "in_road", "pavement")
            or action.find("relation", "from_behind")
        )
        sudden = self.verb == "rush" and action.find("particle", "out")
        return (
            bool(across or sudden)
            and not action.find("particle", "along")
            and not self.outline.mentions(*_JUNCTIONS, *_SIGNALS)
            and (self.verb in ("cross", "rush") or not action.find("particle", "in_road"))
        )

    def _on_foot(self) -> list[Step] | None:
        action, verb, me = self.action, self.verb, self.me
        if verb in ("wait", "block", "stop", "see"):
            if action.has("in_road", "our_lane") or verb == "block":
                me.fields["place"] = "same"
            action.has("kerb", "pavement")
            return call("stop") if verb == "stop" and me.steps else []
        if verb not in (*_MOTION, "cross", "start"):
            return None
        cover = action.object("from_behind")
        into = [action.has(*names) for names in (["across"], ["out", "off"], ["our_lane"], ["in_road", "into", "onto"])]
        ahead = action.find("relation", "ahead") and verb in ("rush", "cut", "come")
        along = action.has("along", "down", "up") or (action.has("pavement", "kerb") and not any(into[:3]))
        if (
            verb == "cross"
            or cover
            or ahead
            or any(into)
            or action.find("setting", ("crossing", True))
            or (verb == "come" and self.force)
        ) and not (along and verb != "cross" and not into[0]):
            if any(step["call"] in ("cross", "dart_out") for step in me.steps):
                return []
            if cover is None and not (
                (verb == "rush" and not action.find("setting", ("crossing", True))) or self.force == "hard"
            ):
                return call("cross", side=self._source())
            hidden = self.outline.as_cover(cover, self._source()) if cover else None
            return call("dart_out", side=self._source(), behind=hidden)
        if me.kind != "pedestrian":
            return []
        return call(
            "walk_along", side=action.side("on") or self.party.side("on"), towards_ego=action.has("oncoming") or None
        )

    def _driving(self) -> list[Step] | None:
        action, verb = self.action, self.verb
        if (
            not self.is_ego
            and (action.has("wrong_way") or self.party.has("wrong_way"))
            and not self.me.has("wrong_way")
        ):
            action.has("oncoming", "our_lane")
            return call("wrong_way") + (self._driving() or [] if verb not in _MOTION else [])
        if self.is_ego and action.has("wrong_way"):
            return call("wrong_way")
        if verb in ("rush", "ignore", "go", "cross") and action.find("setting", *_SIGNALS):
            runs = verb in ("rush", "ignore") or (action.find("particle", "through") and action.find("setting", *_RED))
            if runs and not action.find("setting", ("light", "turns_green")):
                return self._run_light()
        if (steps := self._sideways()) is not None:
            return steps
        return getattr(self, f"_{verb}", self._motion if verb in _MOTION else lambda: None)()

    def _run_light(self) -> list[Step]:
        if self.is_ego or self.me.fields.get("place") in ("same", "oncoming") or self.party.find("relation", "ahead"):
            self.outline.road.setdefault("light", "red") if self.outline.road.get("control") != "stop" else None
            self.me.fields.setdefault("place", "same") if not self.is_ego else None
            return call("run_red_light")
        if self.outline.road.get("light") == "red" and not self.outline.sketch(self.outline.parse.ego).has(
            "stop_at_line"
        ):
            del self.outline.road["light"]  # the red light is the other's
        self.me.steps[:] = [step for step in self.me.steps if step["call"] != "cross_traffic"]
        return call("run_red_light", side=self._source())

    def _from_side(self) -> list[Step]:
        return [] if self.me.has("cross_traffic", "run_red_light") else call("cross_traffic", side=self._source())

    def _sideways(self) -> list[Step] | None:
        """What the particles settle, whichever verb of motion they come with."""
        action, verb, me, outline = self.action, self.verb, self.me, self.outline
        if verb not in (*_MOTION, "overtake", "cross", "turn", "exit"):
            return None
        opposed = not self.is_ego and (
            me.fields.get("place") == "oncoming" or self.party.has("oncoming") or action.has("oncoming", "head_on")
        )
        if opposed:
            me.fields["place"] = "oncoming"
        if (
            not self.is_ego
            and (action.has("side_road") or self.party.has("side_road"))
            and not (verb == "turn" and action.find("particle", "into", "onto"))
        ):
            side, turn = self._source() or outline.keep, action.side("bare", "to")
            joins = verb in ("pull", "merge", "turn", "exit") or action.has("out", "our_lane")
            action.has("out", "our_lane", "ahead")
            return call("cross_traffic", side=side) + call("turn", direction=turn or side) * bool(turn or joins)
        if opposed and verb != "turn":
            if action.has("our_lane", "opposite_lane") or verb == "veer":
                return (
                    call("swerve", distance=2.2)
                    if verb in ("veer", "cross", "cut", "pull", "switch") or not action.find("particle", "oncoming")
                    else self._head_on()
                )
            if verb == "cut" or (action.has("across") and verb != "cross"):
                return call("turn", direction=other_side(outline.keep))
            for passed in self.direct if verb == "overtake" else ():
                passed.fields["place"] = "oncoming"
            if not action.find("side", ("bare", "left"), ("bare", "right")) and not (
                verb == "overtake" and self.direct
            ):
                action.has("past", "by", "straight")
                return [] if me.steps else call("oncoming")
        if (passed := action.object("past", "around")) or (
            action.find("relation", "past", "by") and verb in _MOTION and not self.others
        ):
            if not action.find("setting", *_JUNCTIONS, ("crossing", True)) or passed:
                action.has("past", "around", "by")
                return self._overtake()
        return None

    def _head_on(self) -> list[Step]:
        del self.me.fields["place"]
        return call("wrong_way")

    def _motion(self) -> list[Step] | None:
        action, verb, me, outline = self.action, self.verb, self.me, self.outline
        moved = verb not in ("cruise", "continue")
        if action.has("backwards") or (
            verb in ("go", "rush") and action.find("particle", "back") and action.find("distance")
        ):
            return self._reverse()
        if action.take("setting", ("kind", "off_ramp")) or (
            verb != "cut" and action.find("particle", "off") and action.find("setting", ("kind", "highway"))
        ):
            action.side("to", "on", "bare")
            return call("exit")
        if outline.road.get("kind") == "crossroads":
            pass
        elif (
            action.find("setting", ("kind", "on_ramp"))
            or self.party.find("setting", ("kind", "on_ramp"))
            or (
                action.find("setting", ("kind", "highway"))
                and (action.find("particle", "onto") or action.verb.text.startswith(("enter", "join")))
            )
        ):
            self._source()
            return [] if me.has("merge") else call("merge")
        if direction := self._turning():
            return self._turn(direction)
        if (steps := self._kerbside()) is not None:
            return steps
        if moved and (steps := self._changing()) is not None:
            return steps
        crossing = self._comes_from_side() or action.find("particle", "across") or self.party.find("particle", "across")
        if not self.is_ego and crossing:
            action.has("across", "our_lane", "straight")
            self.party.has("across")
            return self._from_side()
        if verb == "veer":
            return self._swerve()
        if verb == "cruise" and (action.object("behind") or (action.find("distance") and self.is_ego)):
            return self._follow()
        if action.has("opposite_lane"):
            return [] if me.has("overtake") else call("wrong_way") if self.is_ego else call("oncoming")
        through = (
            action.find("particle", "through", "across", "over")
            or action.verb.text.startswith(("enter", "negotiat", "navigat"))
            or action.find("relation", "around")
        )
        junction = action.find("setting", *_JUNCTIONS, *_SIGNALS, ("light", "green"))
        resumes = call("start") if me.is_standing and verb != "cruise" else []
        if (action.has("straight") and (junction or outline.has_junction)) or (through and junction):
            return resumes + call("turn", direction="straight")
        action.has("steady", "home", "our_lane", "along", "again")
        if me.is_standing and verb == "cruise":
            return call("wait")
        if verb in ("rush", "pull") and action.has("away", "off"):
            return resumes or call("accelerate", force="hard" if verb == "rush" else None)
        if verb == "continue" and me.has("brake") and not resumes:
            return call("accelerate")
        if (
            verb == "come"
            or action.find("relation", "beside")
            or (verb == "pull" and outline.next_verb(action, "overtake"))
        ):
            return []
        if verb in ("cut", "switch", "pull", "merge", "walk"):
            return resumes or None
        if action.verb.text.startswith(("creep", "crawl")):
            me.pace = me.pace or "slow"
        return resumes or call("cruise")

    def _turning(self) -> str | None:
        """The direction, if a verb of motion such as "take a left" means a turn at a junction."""
        action, keep = self.action, self.outline.keep
        if action.has("first_exit"):
            return keep
        if action.has("third_exit"):
            return other_side(keep)
        junction = action.find("setting", *_JUNCTIONS, *_SIGNALS) or action.find("particle", "side_road")
        named = action.verb.text.startswith(("tak", "took", "mak", "made", "hang", "do", "head", "go", "went", "bear"))
        if (
            action.find("particle", "lane")
            or self.verb not in ("go", "continue", "cut", "pull")
            or not (junction or named)
        ):
            return None
        return action.side("bare", *["to"] * bool(junction))

    def _kerbside(self) -> list[Step] | None:
        action, me = self.action, self.me
        kerb = action.find("particle", "kerb") or self.party.find("particle", "kerb")
        parked = (
            me.parked
            or (me.has("park") and me.is_standing)
            or (
                kerb
                and not me.steps
                and (action.find("particle", "out", "away") or self.party.find("particle", "kerb"))
            )
        )
        pulls = (
            self.verb == "pull"
            and action.find("particle", "out")
            and not me.steps
            and not action.find("particle", "lane")
        )
        if (parked and self.verb not in ("cruise", "come")) or (
            pulls and (not self.is_ego or not self.outline.next_verb(action, "overtake"))
        ):
            if not parked and not self.is_ego and self.outline.mentions(*_JUNCTIONS):
                side = self._source() or self.outline.keep
                return call("cross_traffic", side=side) + call("turn", direction=side)
            action.has("kerb"), action.has("out", "away"), action.has("our_lane", "into", "in_road")
            me.parked = False
            return (
                call("pull_out", side=action.side("from", "on") or self.party.side("on", "from") or me.side)
                if not me.steps
                else call("pull_out")
            )
        if self.verb in ("pull", "go") and not action.find("particle", "lane", "our_lane") and (
            (kerb and (self.verb == "pull" or action.find("particle", "onto", "over", "into")))
            or (self.verb == "pull" and action.find("particle", "over", "off", "in") and not action.find("relation", "ahead") and not me.has("overtake"))
        ):  # fmt: skip
            return self._park()
        return None

    def _changing(self) -> list[Step] | None:
        """A cut-in, a cut-out or a change of lane, if it is one."""
        action, verb, me, outline = self.action, self.verb, self.me, self.outline
        front, ours = action.find("relation", "ahead") or action.object("ahead"), action.find("particle", "our_lane")
        pushy = verb in ("cut", "merge", "switch", "veer", "pull") or action.verb.text.startswith(
            (
                "squeez",
                "forc",
                "barg",
                "push",
                "slip",
                "div",
                "dart",
                "tuck",
                "jump",
                "slid",
                "swing",
                "nos",
                "edg",
                "enter",
            )
        )
        inwards = ours is not None and (
            ours.text.startswith(("into", "to", "onto")) or (pushy and not ours.text.startswith("across"))
        )
        leaving = (ours and (action.find("particle", "out") or verb == "exit") and not inwards) or (
            verb == "cut" and action.find("particle", "out")
        )
        back = (
            action.find("particle", "back")
            or action.verb.text.startswith("return")
            or (
                action.find("particle", "home")
                and verb != "veer"
                and action.find("particle", "home").text.startswith(("into", "to"))
            )
        )  # type: ignore[union-attr]
        if me.has("overtake") and (
            back or inwards or (pushy and front) or (verb in ("cut", "pull") and action.find("particle", "in"))
        ):
            (
                action.has("back", "home", "our_lane", "in"),
                action.has("home", "our_lane", "ahead"),
                action.side("to", "bare"),
            )
            me.last("overtake").pop("move_back", None)
            return []
        if back and (earlier := me.last("change_lane", "cut_in", "swerve")):
            action.has("back"), action.has("home", "our_lane", "lane")
            side = action.side("to", "bare") or (
                earlier.get("side")
                and (earlier["side"] if earlier["call"] == "cut_in" else other_side(earlier["side"]))
            )
            return [] if earlier["call"] == "swerve" else call("change_lane", side=side)
        if leaving and not self.is_ego:
            action.has("our_lane"), action.has("out")
            return call("cut_out", side=action.side("to", "bare"))
        cuts = (
            verb == "cut"
            or (not self.is_ego and inwards)
            or (
                pushy
                and front
                and verb != "veer"
                and not action.find("particle", "lane")
                and not action.find("side", ("to", "left"), ("to", "right"), ("bare", "left"), ("bare", "right"))
            )
        )
        cuts = cuts or (
            not self.is_ego
            and pushy
            and front
            and not self.party.find("relation", "ahead")
            and not action.find("distance")
        )
        if cuts and not (action.find("particle", "across") and not action.find("particle", "lane")):
            action.has("our_lane"), action.has("in", "off", "into"), action.has("ahead"), action.has("lane")
            gap = action.take("distance") or (None if verb == "cut" or self.force else 7.0)
            return call("cut_in", side=self._source(), target=self._target(), gap=gap)
        side = action.side("to", "bare") or (
            outline.keep if action.has("slow_lane") else other_side(outline.keep) if action.has("fast_lane") else None
        )
        to_lane = action.find("particle", "lane") or any(
            word.tag == "lanes" or (word.tag == "side" and "lane" in word.text and word.value[0] != "on")
            for word in action.words
        )
        plain = verb in ("switch", "merge") or (
            verb in ("go", "pull")
            and (side or (action.find("particle", "over") and action.verb.text.startswith(("mov", "pull", "get"))))
        )
        if not (plain or (to_lane and (side or verb != "go" or action.find("particle", "into")))):
            return None
        if verb == "switch" and not (to_lane or side or "lane" in action.verb.text):
            return None
        source = action.side("from")
        if verb == "merge" and not (side or source or to_lane):
            return (
                call("merge")
                if self.is_ego or outline.mentions(("kind", "highway"), ("kind", "on_ramp"))
                else call("cut_in", side=me.side, gap=7.0)
            )
        if source and not self.is_ego:
            me.side = source
        action.has("lane"), action.has("over", "into")
        count = action.take("lanes") or (2 if action.has("twice") else 1)
        return (
            call("change_lane", side=side or (source and other_side(source))) * int(min(count, 3))
            if count < 2
            else [
                *(
                    step
                    for _ in range(int(min(count, 3)))
                    for step in call("change_lane", side=side or other_side(outline.keep))
                )
            ]
        )

    def _swerve(self) -> list[Step]:
        side = self.action.side("to", "bare") or (
            other_side(self.outline.keep) if self.action.has("opposite_lane") else None
        )
        return call("swerve", side=side)

    def _weave(self) -> list[Step]:
        self.action.side("bare"), self.action.has("lane", "in", "out", "through")
        return call("swerve", side="left", distance=1.2) + call("swerve", side="right", distance=1.2)

    def _turn(self, direction: str | None = None) -> list[Step] | None:
        action, me, keep = self.action, self.me, self.outline.keep
        across = not self.is_ego and (
            action.find("particle", "across")
            or (action.find("particle", "our_lane") and action.find("particle", "our_lane").text.startswith("across"))
        )  # type: ignore[union-attr]
        direction = direction or action.side("bare", "to") or self._turning()
        if action.take("setting", ("kind", "off_ramp")):
            return call("exit")
        if not self.is_ego and (source := action.side("from") or self.party.side("from")):
            me.fields["place"], direction = f"cross_{source}", direction or source
        elif across or (
            not self.is_ego and direction != keep and action.find("relation", "ahead") and action.object("ahead")
        ):
            action.has("across", "our_lane", "ahead")
            me.fields.setdefault("place", "oncoming")
        if direction is None:
            direction = other_side(keep) if me.fields.get("place") == "oncoming" else keep
        action.has("side_road"), action.has("into", "onto", "off")
        me.steps[:] = [
            step
            for step in me.steps
            if step != {"call": "turn", "direction": "straight"} and step["call"] != "oncoming"
        ]
        return call("turn", direction=direction)

    def _u_turn(self) -> list[Step]:
        self.action.side("bare", "to")
        return call("u_turn")

    def _exit(self) -> list[Step] | None:
        action, outline = self.action, self.outline
        if self.me.parked or action.find("particle", "kerb"):
            action.has("kerb")
            self.me.parked = False
            return call("pull_out", side=action.side("on", "from"))
        if action.find("particle", "our_lane", "home", "lane"):
            return self._changing() or call("change_lane", side=action.side("to", "bare"))
        if outline.mentions(("kind", "roundabout")):
            return self._turn(
                self._turning() or action.side("to", "bare", "on") or ("straight" if action.has("straight") else None)
            )
        action.side("to", "bare", "on")
        return (
            call("exit")
            if outline.mentions(("kind", "highway"), ("kind", "off_ramp")) or action.verb.text.startswith("exit")
            else None
        )

    def _accelerate(self) -> list[Step]:
        self.action.has("away", "again")
        force = (
            self.force
            or {"fast": "hard", "slow": "gentle"}.get(self.action.take("pace"))
            or ("hard" if "floor" in self.action.verb.text else None)
        )
        if self.action.object("past") is not None:
            return self._overtake()
        return call("accelerate", force=force)

    def _brake(self) -> list[Step]:
        if self.action.find("setting", *_RED):
            return self._stop()
        if self.action.take("pace", "slow") and not self.force:
            self.force = "gentle" if "ly" in self.action.find("pace").text else None  # type: ignore[union-attr]
        return call(
            "brake",
            force=self.force or ("gentle" if self.action.verb.text.startswith(("tap", "eas", "touch")) else None),
        )

    def _slam(self) -> list[Step]:
        return call("brake", force="hard")

    def _stop(self) -> list[Step]:
        action, me = self.action, self.me
        if (action.passive and action.verb.form == "ed") or (action.verb.form == "ed" and action.link == "nested"):
            return self._wait()
        if action.find("particle", "kerb") and not me.has("park"):
            return self._park()
        if me.steps and me.steps[-1]["call"] in ("park", "stop_at_line"):
            return []
        if action.take("setting", *_SIGNALS, ("line", True)) or (
            action.find("setting", *_JUNCTIONS, ("crossing", True)) and not self.force
        ):
            return call("stop_at_line")
        if me.steps and me.steps[-1]["call"] == "brake" and "speed" not in me.steps[-1] and action.link != "then":
            me.steps[-1]["call"] = "stop"
            return []
        return call("stop", force=self.force or ("gentle" if action.take("pace", "slow") else None))

    def _wait(self) -> list[Step]:
        action, me = self.action, self.me
        waited = action.object("for")
        at_signal = action.take("setting", *_SIGNALS, ("line", True))
        if action.has("kerb") and not me.steps:
            me.parked = True
            return []
        if waited is not None and not at_signal and not me.is_standing:
            return self._yield()
        held_up = action.link in ("and", "so", "then") and any(
            other.has("stop", "brake", "stop_at_line", "park", "reverse") for other in self.outline.sketches
        )
        if not me.is_standing and (held_up or any(step["call"] != "cruise" for step in me.steps)):
            return call("stop_at_line" if at_signal else "stop") + call("wait")
        me.steps[:] = me.steps if me.is_standing else []
        return call("wait")

    def _block(self) -> list[Step]:
        self.action.has("our_lane", "in_road", "lane", "home")
        self.me.parked = False
        return [] if self.me.is_standing else call("wait")

    def _start(self) -> list[Step] | None:
        if (steps := self._kerbside()) is not None:
            return steps
        self.action.has("again")
        return call("start") if self.me.is_standing or not self.me.steps else call("accelerate")

    def _reverse(self) -> list[Step]:
        self.action.has("out", "back", "oncoming")
        self.me.fields.pop("place", None) if self.me.fields.get("place") == "oncoming" else None
        return call(
            "reverse", distance=self.action.take("distance") if not self.action.find("relation", "ahead") else None
        )

    def _park(self) -> list[Step]:
        self.action.has("kerb"), self.action.has("over", "in", "off", "into", "onto")
        if self.action.passive:
            self.me.parked = True
            return []
        steps = call("park", side=self.action.side("on", "to", "bare"))
        if self.me.steps and self.me.steps[-1]["call"] == "park":
            self.me.steps[-1].update(steps.pop())
        return steps

    def _overtake(self) -> list[Step] | None:
        action, me, outline = self.action, self.me, self.outline
        if not self.others and (
            action.find("particle", "through", "over", "across")
            or action.find("setting", *_JUNCTIONS, ("crossing", True))
        ):
            self.verb = "go"
            return self._motion()
        if (
            not self.others
            and not self.is_ego
            and (
                (self._comes_from_side() and outline.has_junction)
                or me.has("cross_traffic")
                or self.party.find("particle", "across")
            )
        ):
            return self._from_side()
        side = action.side("on", "to", "from", "bare") or (
            outline.keep if action.verb.text.startswith("undert") else None
        )
        action.has("opposite_lane") and outline.road.setdefault("lanes", 1)
        if me.steps and me.steps[-1]["call"] == "change_lane":  # it is the start of this
            side = side or me.steps.pop().get("side") if not side else (me.steps.pop() and side)
        targets = [member for other in self.direct for member in outline.members(other)] or [
            outline.by_id(self._target())
        ]
        steps = []
        for target in targets:
            if (
                target.parked
                or target.kind == "pedestrian"
                or target.fields.get("place") == "oncoming"
                or target.party.find("particle", "oncoming")
            ):
                target.side = target.side or side
                steps += call("cruise")[: not steps]
            else:
                steps += call("overtake", target=target.id, side=side)
        return steps

    def _follow(self) -> list[Step]:
        action = self.action
        action.has("behind")
        stated = [distance for relation, _, distance in self.party.relations if relation == "behind" and distance]
        gap = (
            action.take("distance")
            or (stated[0] if stated else None)
            or (4.0 if self.verb == "tailgate" or action.take("close") else None)
        )
        return call("follow", target=self._target(), gap=gap)

    _tailgate = _follow

    def _yield(self) -> list[Step]:
        self.action.has("for")
        for other in self.others[:1]:
            other.side = other.side or self.action.side("from")
            self._send_across(other, "cross")
        return [] if self.me.has("yield") else call("yield", target=self._target())

    def _collide(self) -> list[Step] | None:
        action, text = self.action, self.action.verb.text
        if (
            not self.others
            and not self.outline.parse.parties[1:]
            and not (self.outline.parse.names_ego and text.startswith(("crash", "collid")))
        ):
            return None
        target = self.outline.by_id(self._target())
        other = target if self.is_ego else self.me
        action.has("into", "with"), action.has("from_behind", "behind")
        if action.has("head_on"):
            other.fields["place"] = "oncoming"
        elif text.startswith("side") or (
            action.find("side", ("on", "left"), ("on", "right")) and not other.steps and other.kind != "pedestrian"
        ):
            other.side = self._source() or other_side(self.outline.keep)
        elif text.startswith("t bon") or (action.find("side", ("from", "left"), ("from", "right")) and not other.steps):
            other.fields.setdefault("place", f"cross_{self._source() or 'left'}")
        self._send_across(target, "cross")
        return call("collide", target=target.id)

    def _cross(self) -> list[Step] | None:
        action = self.action
        if action.has("opposite_lane"):
            return call("swerve", side=other_side(self.outline.keep))
        if (
            action.find("particle", "lane")
            or action.find("lanes")
            or (action.find("particle", "our_lane") and action.find("particle", "our_lane").text.startswith("into"))
        ):  # type: ignore[union-attr]
            self.verb = "switch"
            return self._changing()
        action.has("our_lane", "ahead"), action.has("ahead", "straight")
        return call("turn", direction="straight") if self.is_ego else self._from_side()

    def _avoid(self) -> list[Step] | None:
        """As a purpose it only names the cause of the step before. Alone, it means to go round, or to brake."""
        if not self.others:
            return []
        other, earlier = self.others[0], self.me.steps[-1] if self.me.steps else None
        self._send_across(other, "dart_out")
        if earlier is not None and earlier["call"] != "cruise":
            return []
        return call("brake", force="hard") if other.kind == "pedestrian" else self._overtake()

    def _see(self) -> list[Step]:
        return []

    _be = _see
