"""Pairs of a sentence and its script: read from JSON Lines, or made up."""

import re
import string
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from random import Random
from typing import Self

from pydantic import model_validator

from roadcast.errors import InputError
from roadcast.formats.files import read_text, staged_file, validating
from roadcast.language.answers import MAX_AGENTS, MAX_STEPS, Answer, Json
from roadcast.language.reading import check_length
from roadcast.traffic.director import direct
from roadcast.traffic.script import Script
from roadcast.training.language import phrases
from roadcast.training.language.stories import Story
from roadcast.training.language.templates import tidy

MAX_MEGABYTES = 512
_AT_JUNCTION = {"turn", "stop_at_line", "cross_traffic", "run_red_light", "yield"}


class Pair(Answer):
    text: str

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_length(self.text)
        if absent := [part for part in self.unused if part.lower() not in self.text.lower()]:
            raise ValueError(f"the unused part {absent[0]!r} is not in the text")
        agents = self.script.agents if self.script else []
        if len(agents) > MAX_AGENTS or any(len(agent.do) > MAX_STEPS for agent in agents):
            raise ValueError(f"a model's script has at most {MAX_AGENTS} agents of {MAX_STEPS} steps each")
        return self


def read_pairs(file: Path) -> list[Pair]:
    pairs = []
    for number, line in enumerate(read_text(file, MAX_MEGABYTES).split("\n"), 1):
        if line.strip():
            with validating(f"{file}, line {number}"):
                pairs.append(Pair.model_validate_json(line))
    if not pairs:
        raise InputError(f"{file}: holds no pairs")
    return pairs


def write_pairs(pairs: Sequence[Pair], file: Path) -> None:
    with staged_file(file) as staging, staging.open("w", encoding="utf-8") as lines:
        for pair in pairs:
            lines.write(pair.model_dump_json(exclude_unset=True) + "\n")


def made_up_pairs(seed: int) -> Iterator[Pair]:
    """Without end, and no sentence twice. Every script has been played through and has passed the checks."""
    seen = set()
    for index in count():
        if (pair := draw_pair(Random(f"{seed} {index}"))).text.lower() in seen:
            continue
        try:
            if pair.script:
                direct(pair.script)
        except InputError:
            continue
        seen.add(pair.text.lower())
        yield pair


def draw_pair(rng: Random) -> Pair:
    """Its script is valid, but may be impossible to carry out."""
    story = Story(rng)
    if story.chance(0.07):
        text = _gibberish(rng) if story.chance(0.2) else story.say(phrases.NONSENSE)
        return Pair(text=_written(text, story), script=None)
    plots = (story.encounter, story.ego_alone, story.pursuit, story.crowd, story.presence, story.group, str)
    plot = rng.choices(plots, (42, 19, 17, 12, 4, 3, 3))[0]()
    script: Json = {"agents": list(story.agents.values()), "road": story.road}
    settings = _settings(story, script, 1 if plot else 2)
    if story.chance(0.08):
        story.unused.append(story.say(phrases.ASIDES))
        settings.append(story.unused[-1])
    rng.shuffle(settings)
    split = rng.choice((0, 0, rng.randint(0, len(settings))))
    opening, closing = " ".join(settings[:split]), " ".join(settings[split:])
    if closing and (joint := re.search(r" (?=(and|, so|\.) (we|I) )", plot)) and story.chance(0.5):
        plot, closing = f"{plot[: joint.start()]} {closing} {plot[joint.end() :]}", ""
    request = "{show|generate|create|make|simulate} a {scene|scenario|video} {where|in which}"
    lead = story.say(request) if plot and story.chance(0.04) else ""
    opening += story.say(",|,|") if opening else ""
    text = f"{lead} {opening} {plot or story.say('a drive|a scene|driving')} {closing}"
    if not plot:
        script["agents"] = [{"id": "ego", "do": [{"call": "cruise"}]}]
    return Pair(text=_written(text, story), script=Script.model_validate(script), unused=story.unused)


def _settings(story: Story, script: Json, wealth: int) -> list[str]:
    """Phrases for the weather, the time, the road and the traffic. `wealth` multiplies their chances."""
    rng, words = story.rng, []
    calls = {step["call"] for agent in script["agents"] for step in agent["do"]}
    weather = rng.choice(phrases.WEATHERS) if story.chance(0.3 * wealth) else None
    time = rng.choice(phrases.TIMES) if story.chance(0.24 * wealth) else None
    for drawn in filter(None, (weather, time)):
        script.update(drawn[0])
    if "cross" in calls and story.chance(0.3):
        story.road["crossing"] = True
        words.append(story.say(phrases.CROSSING))
    elif not story.road and not calls & {"merge", "exit"} and story.chance(0.34 * wealth):
        junction = calls & _AT_JUNCTION or (not calls and story.chance(0.2))
        fields, template = rng.choice(phrases.JUNCTIONS if junction else phrases.ROADS)
        story.road.update(fields)
        words.append(story.say(template, story.road, weather="<weather>" if weather else ""))
        if weather and "<weather>" in words[-1]:
            words[-1], weather = words[-1].replace("<weather>", story.say(weather[1])), None
    if weather and time and story.chance(0.6):
        words.append(f"on a {story.say(weather[1])} {story.say(time[1])}")
    else:
        words += [story.say(drawn[2]) for drawn in (weather, time) if drawn]
    if story.chance(0.11 * wealth**2):
        script["traffic"], template = rng.choice(phrases.TRAFFIC[:4] * 2 + phrases.TRAFFIC)
        words.append(story.say(template))
    if story.chance(0.015):
        words.append(story.say("in a {clip|scene|video} {of|lasting} <duration>", script))
    return words


def _gibberish(rng: Random) -> str:
    letters = rng.choice([string.ascii_lowercase, "asdfghjkl", "qwertyuiop", "aeioublmrzgk", string.digits + "?!#%"])
    return " ".join("".join(rng.choices(letters, k=rng.randint(2, 8))) for _ in range(rng.randint(1, 5)))


def _written(text: str, story: Story) -> str:
    """As people type: with capitals and a full stop, or without."""
    text = re.sub(r"(?<=\. )[a-z]", lambda match: match[0].upper(), tidy(text))
    return text[0].upper() + text[1:] + "." * (text[-1] != "?") if story.chance(0.5) else text
