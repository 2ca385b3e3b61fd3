"""The parts of a random sentence. Each sets its fields as it is drawn, so sentence and script always agree."""

import re
from collections.abc import Sequence
from random import Random
from typing import get_args

from roadcast.language.answers import Json
from roadcast.scene.tracks import EGO
from roadcast.traffic.script import Colour, Kind
from roadcast.training.language import actions as do
from roadcast.training.language import phrases
from roadcast.training.language.actions import Action
from roadcast.training.language.phrases import Position
from roadcast.training.language.templates import Form, draw_slot, expand, inflect

_RESTING = ("stop", "wait", "stop_at_line", "reverse")


class Teller:
    """Its methods return words, and add what they mean to the script."""

    def __init__(self, rng: Random) -> None:
        self.rng = rng
        self.agents: dict[str, Json] = {}
        self.road: Json = {}
        self.names: dict[str, str] = {}
        """How to refer to each agent again."""
        self.unused: list[str] = []
        self.tense: Form = rng.choices(("present", "past", "ing"), (16, 2, 2))[0]
        self.we = rng.choice(["we"] * 6 + ["I"] + [expand(phrases.EGO_NAMES, rng)] * 3)

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def say(self, template: str, fields: Json | None = None, **given: str) -> str:
        """Slots that are not `given` are drawn, and set `fields`."""

        def fill(match: re.Match[str]) -> str:
            if match[1] in given:
                return given[match[1]]
            words, drawn = draw_slot(match[1], self.rng)
            assert fields is not None
            fields.update(drawn)
            return words

        return re.sub(r"<(\w+)>", fill, expand(template, self.rng))

    def introduce(self, kind: Kind, position: Position = phrases.ANYWHERE, nouns: str | None = None) -> tuple[str, str]:
        """A new agent's id, and the words that first name it."""
        stem = kind.rpartition("_")[2] if kind != "pedestrian" else "person"
        twins = sum(name.startswith(stem) for name in self.agents)
        name = stem + (str(twins + 1) if twins else "")
        agent = self.agents[name] = {"id": name, "kind": kind, **position[0], "do": []}
        noun = self.say(nouns or phrases.NOUNS[kind])
        if kind in phrases.MOTORISED and noun not in ("driver", "biker", "motorcyclist") and self.chance(0.18):
            agent["colour"] = self.rng.choice(get_args(Colour))
            noun = f"{agent['colour']} {noun}"
        self.names[name] = f"the {'second ' * bool(twins)}{noun}"
        if self.chance(0.03):
            self.unused.append(self.say(phrases.ADJECTIVES))
            noun = f"{self.unused[-1]} {noun}"
        article = self.say("another|a second" if twins else "a|the" if any(position[1:]) else "a|a|a|a|a|the")
        return name, f"{article} {self.say(position[1], agent)} {noun} {self.say(position[2], agent)}"

    def verb(self, name: str, action: Action, target: tuple[str, str] | None = None, when: Json | None = None) -> str:
        """Add a step. Its verbs are left to be inflected."""
        step = {"call": action.call, **action.arguments}
        while "<target>" not in (template := expand(action.words, self.rng)) and target:
            pass  # some wordings leave the target out, which then is the ego
        words = self.say(template, step, target=target[1] if target else "us")
        if target and action in (do.STOP_FOR, do.BRAKE_FOR, do.SWERVE_ROUND):
            when = {"agent": target[0]}
        elif target:
            step["behind" if action.call == "dart_out" else "target"] = target[0]
        if when is not None:
            step["when"] = when
        self.agents.setdefault(name, {"id": name, "do": []})["do"].append(step)
        return words

    def clause(self, subject: str, verbs: str) -> str:
        plural = subject in ("we", "I")
        if self.tense == "ing":
            helper = {"we": "are", "I": "am"}.get(subject) or self.say("is|is|is|")
            return f"{subject} {helper} {inflect(verbs, 'ing')}"
        return f"{subject} {inflect(verbs, 'base' if plural and self.tense == 'present' else self.tense)}"

    def further(self, name: str, counts: Sequence[int] = (0, 0, 0, 1)) -> str:
        """What it goes on to do."""
        words, agent = "", self.agents[name]
        for _ in range(self.rng.choice(counts)):
            last = agent["do"][-1]["call"]
            if last in ("park", "collide", "wrong_way"):
                break
            options: Sequence[Action] = (*do.FROM_REST, do.TURN) if last in _RESTING else do.CHANGES
            if last in ("oncoming", "cross_traffic", "run_red_light"):
                options = (do.TURN, do.TURN, do.STOP)
            action = self.rng.choice(
                [option for option in options if option.call != last or last == "change_lane"] or options
            )
            if self.chance(0.1):
                return f"{words} before {inflect(self.verb(name, action), 'ing')}"
            words += f" {self.say(phrases.THEN)} {self.verb(name, action)}"
        if self.chance(0.07):
            absent = [action for action in do.CHANGES if all(step["call"] != action.call for step in agent["do"])]
            denied = self.say(self.rng.choice(absent).words, {})
            words += self.rng.choice(
                [f" without {inflect(denied, 'ing')}", f" but never {denied}", f" instead of {inflect(denied, 'ing')}"]
            )
        return words

    def cue(self, name: str, words: str) -> str:
        """Sometimes time the agent's only step."""
        steps = self.agents[name]["do"]
        if len(steps) > 1 or "when" in steps[0] or not self.chance(0.12):
            return words
        near = "|when {we are|it is|we get|we come} {within <within>|<within> away}" * (2 if name != EGO else 0)
        timing = self.say("after <time>|<time> in" + near, steps[0].setdefault("when", {}))
        first = len(self.agents) == 1 and " it " not in timing and self.chance(0.3)
        return f"{timing}, {words}" if first else f"{words} {timing}"

    def after(self, name: str, ended: bool) -> Json:
        """A step's "when": the end of that agent's last step, or a reaction to its start."""
        last = {"agent": name, "step": len(self.agents[name]["do"]) - 1}
        return last | ({"moment": "end"} if ended else {"delay": 0.6})
