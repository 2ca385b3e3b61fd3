"""The plots of random sentences: who acts, and who answers."""

from roadcast.scene.tracks import EGO
from roadcast.traffic.script import ON_FOOT, Kind
from roadcast.training.language import actions as do
from roadcast.training.language import phrases
from roadcast.training.language.phrases import Position
from roadcast.training.language.teller import Teller
from roadcast.training.language.templates import inflect


class Story(Teller):
    def ego_alone(self) -> str:
        if self.chance(0.12):
            return self.at_the_lights()
        opening = self.rng.choice((*do.OPENINGS, do.RUN_RED, do.DRIVE, do.TURN))
        verbs = self.verb(EGO, opening) + self.further(EGO, (0, 0, 1, 1, 1, 2, 3))
        if self.chance(0.1):
            return self.cue(EGO, inflect(verbs, "base"))
        words = self.cue(EGO, self.clause(self.we, verbs))
        if opening is not do.CRUISE and opening in do.ON_THE_MOVE and self.chance(0.15):
            return self.say("{driving|travelling|starting} at <speed>, ", self.agents[EGO]) + " " + words
        return words

    def at_the_lights(self) -> str:
        words = self.verb(EGO, do.STOP_AT_RED)
        self.road["light"] = "red"
        if self.chance(0.6):
            self.road["light"] = "turns_green"
            onward = self.verb(EGO, self.rng.choice((do.START, do.TURN, do.TURN, do.STRAIGHT)))
            words += f" {self.say(phrases.THEN)} {onward} "
            words += self.say("[when it turns green|on green|once the light changes]")
        elif self.chance(0.4):
            self.road["light"] = "turns_red"
            change = self.say("the {light|signal} {turns|goes|changes to} red {and|, so}")
            return f"{change} {self.clause(self.we, self.say('stop~ [at the line]'))}"
        return self.clause(self.we, words)

    def other_acts(self) -> tuple[str, str]:
        """Someone new does something."""
        draw, target = self.rng.random(), None
        if draw < 0.24:
            action = self.rng.choice(do.WALKING)
            crossing = action in (do.CROSS, do.DART_OUT)
            kind: Kind = self.rng.choice(("pedestrian",) * 5 + ("bicycle", "obstacle")) if crossing else "pedestrian"
            place: Position = ({}, "", "{||||||<ahead> ahead}")
            name, subject = self.introduce(kind, place, phrases.ANIMALS if kind == "obstacle" else None)
            if action is do.DART_FROM_BEHIND:
                target = self.introduce(self.rng.choice(phrases.FOUR_WHEELED), ({}, "parked|parked|", ""))
            return name, self.cue(name, self.clause(subject, self.verb(name, action, target)))
        if draw < 0.62:
            action = self.rng.choice(do.TOWARDS_EGO)
            position: Position = ({}, "", "{||||||{doing|at|going} <speed>}")
            if action in (do.OVERTAKE, do.FOLLOW, do.TAILGATE, do.COLLIDE) and self.chance(0.3):
                position = ({}, "", "behind us|from behind|behind")
            elif action in (do.CUT_OUT, do.PULL_OUT):
                position = ({}, "[parked]" * (action is do.PULL_OUT), "[ahead|in front of us]")
        elif draw < 0.7:
            action, position = self.rng.choice((do.TURN, do.TURN, do.SWERVE, do.U_TURN, do.CRUISE)), phrases.ONCOMING
        else:
            action = self.rng.choice((*do.OPENINGS, do.BRAKE, do.SLAM, do.STOP, do.CHANGE_LANE))
            usual = phrases.POSITIONS if action in do.ON_THE_MOVE else phrases.IN_FRONT
            position = self.rng.choice((*usual, phrases.AHEAD, phrases.AHEAD, *[phrases.ANYWHERE] * 3))
        name, subject = self.introduce(self.rng.choice(phrases.VEHICLES), position)
        verbs = self.verb(name, action)
        if position is phrases.ONCOMING and action in (do.TURN, do.SWERVE) and self.chance(0.5):
            self.agents[name]["do"].clear()
            verbs = self.verb(name, do.TURN_ACROSS if action is do.TURN else do.DRIFT_ACROSS)
        return name, self.cue(name, self.clause(subject, verbs + self.further(name)))

    def encounter(self) -> str:
        """Another agent acts, and the ego may answer."""
        lead = ""
        if self.chance(0.2):
            lead = self.clause(self.we, self.verb(EGO, self.rng.choice((*[do.CRUISE] * 5, do.TURN, do.STRAIGHT))))
            lead = self.say("{while|as} <it>,|<it> {when|and|while|.}", it=lead)
        name, words = self.other_acts()
        words, draw = f"{lead} {words}", self.rng.random()
        plain = not lead and "when" not in self.agents[name]["do"][0]
        if draw < 0.42:
            return words
        if draw < 0.47:
            negation = self.say("do not|don't" if self.we in ("we", "I") else "does not|doesn't")
            denied = inflect(self.say(self.rng.choice(do.REACTIONS).words, {}), "base")
            return f"{words} {self.say('{but|and|, yet}')} {self.we} {negation} {denied}"
        if draw < 0.57:
            walking = self.agents[name]["do"][0]["call"] in ON_FOOT
            aimed = (do.STOP_FOR, do.BRAKE_FOR, do.YIELD) + (() if walking else (do.OVERTAKE, do.OVERTAKE, do.FOLLOW))
            action = self.rng.choice(aimed)
            when = self.after(name, True) if action in (do.OVERTAKE, do.FOLLOW) else None
            verbs = self.verb(
                EGO, action, (name, self.rng.choice(["them" if walking else "it", self.names[name]])), when
            )
            return f"{words} {self.say('and|, so|, and|.')} {self.clause(self.we, verbs)}"
        if draw < 0.67:
            verbs = self.verb(EGO, self.rng.choice(do.CHANGES), when=self.after(name, True))
            return self.say(
                "<a> {, then|and then|. Then|. After that,} <b>" + "|{after|once} <a>, <b>" * plain,
                a=words,
                b=self.clause(self.we, verbs),
            )
        verbs = self.verb(EGO, self.rng.choice(do.REACTIONS), when=self.after(name, False))
        if self.chance(0.25):
            forced = "{, forcing us to|, making us|, so we have to|and we must|, causing us to|and forces us to}"
            return f"{words} {self.say(forced)} {inflect(verbs + self.further(EGO), 'base')}"
        reaction = self.clause(self.we, verbs + self.further(EGO, (0, 0, 0, 0, 0, 1)))
        if plain and self.chance(0.25):
            self.agents = {EGO: self.agents[EGO]} | self.agents
            return f"{reaction} {self.say('because|as|when')} {words}"
        return self.say("<a> {and|and|and|, and|, so|so|.|;} <b>" + "|when <a>, <b>" * plain, a=words, b=reaction)

    def pursuit(self) -> str:
        """A step aimed at another agent, which may then act itself."""
        name, subject = (EGO, self.we) if self.chance(0.8) else self.introduce(self.rng.choice(phrases.MOTORISED))
        self.agents.setdefault(name, {"id": name, "do": []})
        lead = (
            f"{self.verb(name, self.rng.choice((do.CRUISE, do.ACCELERATE)))} {self.say(phrases.THEN)} "
            if self.chance(0.1)
            else ""
        )
        if name == EGO and self.chance(0.3):
            thing = self.chance(0.5)
            target = self.introduce(
                self.rng.choice(phrases.OBSTACLES if thing else phrases.FOUR_WHEELED),
                phrases.LYING if thing else self.rng.choice(phrases.STANDING),
            )
            verbs = self.verb(name, self.rng.choice(do.AT_AN_OBSTACLE), target)
            return self.clause(subject, lead + verbs + self.further(name))
        action = self.rng.choice(do.AT_A_VEHICLE)
        positions = [phrases.ANYWHERE] * 4 + [phrases.AHEAD, phrases.LEADING, phrases.AT_SPEED, phrases.SLOW]
        position = self.rng.choice([phrases.ANYWHERE, phrases.ONCOMING] if action is do.YIELD else positions)
        target = self.introduce(self.rng.choice((*phrases.VEHICLES, "bicycle", "construction_vehicle")), position)
        verbs = lead + self.verb(name, action, target)
        if action is do.YIELD and self.chance(0.6):
            verbs += f" {self.say(phrases.THEN)} {self.verb(name, do.TURN)}"
        elif action.call == "follow" and self.chance(0.5):
            acts = self.verb(target[0], self.rng.choice(do.CHANGES))
            again = self.say(f", which|that|and it|until it|when it|, then it|. {self.names[target[0]]}")
            return f"{self.clause(subject, verbs)} {self.clause(again, acts)}"
        elif action.call == "follow" and self.chance(0.4):
            verbs += f" {self.say(phrases.THEN)} {self.verb(name, do.OVERTAKE, (target[0], 'it'))}"
        return self.clause(subject, verbs + self.further(name))

    def presence(self) -> str:
        """Someone is simply there."""
        draw = self.rng.random()
        if draw < 0.15:
            _, words = self.introduce(
                "pedestrian", ({}, "", "{standing|waiting} on the <pavement> {pavement|sidewalk}")
            )
        elif draw < 0.3:
            _, words = self.introduce(self.rng.choice(phrases.OBSTACLES), phrases.LYING)
        else:
            places = (*phrases.POSITIONS, *phrases.STANDING, phrases.PARKED, phrases.PARKED, phrases.ONCOMING)
            _, words = self.introduce(self.rng.choice(phrases.VEHICLES), self.rng.choice(places))
        return self.say("there is|there is|we see||") + " " + words

    def group(self) -> str:
        """Several of a kind do the same."""
        walking, count = self.chance(0.55), self.rng.choice((2, 2, 3))
        kind: Kind = "pedestrian" if walking else self.rng.choice(("car", "car", "truck", "motorcycle", "bicycle"))
        plural = {"pedestrian": "pedestrians|people|children|kids", "bicycle": "cyclists|bikes"}.get(kind, f"{kind}s")
        action = self.rng.choice(
            (do.CROSS, do.CROSS, do.WALK_ALONG) if walking else (do.ONCOMING, do.OVERTAKE, do.FOLLOW, do.CROSS_TRAFFIC)
        )
        first, *others = (self.introduce(kind)[0] for _ in range(count))
        verbs = self.verb(first, action)
        for name in (first, *others):
            self.agents[name] = {"id": name, "kind": kind, "do": self.agents[first]["do"]}
        self.unused.clear()
        number = self.say("two|2|a couple of" if count == 2 else "three|3|several|a group of")
        return f"{number} {self.say(plural)} {inflect(verbs, 'base')}"

    def crowd(self) -> str:
        """Two things happen."""
        first = self.rng.choice((self.presence, self.pursuit, self.ego_alone, None, None, None))
        if first:
            return f"{first()} {self.say('while|and|.|;|as')} {self.other_acts()[1]}"
        earlier, words = self.other_acts()
        later, more = self.other_acts()
        step = self.agents[later]["do"][0]
        if "when" in step or self.chance(0.6):
            return f"{words} {self.say('while|and|, and|.|. Meanwhile,|as')} {more}"
        step["when"] = self.after(earlier, True)
        return f"{words} {self.say(', then|and then|. Then|. After that,')} {more}"
