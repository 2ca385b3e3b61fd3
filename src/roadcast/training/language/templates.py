"""The notation of the phrase tables: `{this|that}`, `[optional]`, `<slot>`, and `verb~` for a verb to inflect."""

import re
from random import Random
from typing import Any, Literal

Form = Literal["base", "present", "past", "ing"]
_PAST = {
    "apply": "applied", "blow": "blew", "carry": "carried", "come": "came", "cut": "cut", "do": "did", "drive": "drove",
    "fly": "flew", "get": "got", "give": "gave", "go": "went", "hang": "hung", "hit": "hit", "hold": "held",
    "keep": "kept", "leap": "leapt", "leave": "left", "let": "let", "make": "made", "overtake": "overtook",
    "run": "ran", "set": "set", "shoot": "shot", "sit": "sat", "speed": "sped", "stand": "stood", "strike": "struck",
    "take": "took",
}  # fmt: skip
_INNERMOST = re.compile(r"\{([^{}\[\]]*)\}|\[([^{}\[\]]*)\]")
_METRES_PER_SECOND = (
    ("{km/h|km/h|km/h|kph|kmh|kilometres per hour|kilometers an hour}", 1 / 3.6,
     (20, 30, 30, 40, 50, 50, 60, 70, 80, 90, 100, 110, 120)),
    ("{mph|mph|miles per hour|miles an hour}", 0.44704, (10, 15, 20, 25, 30, 35, 40, 45, 50, 55, 60, 65, 70)),
    ("{m/s|m/s|metres per second|meters a second}", 1, range(3, 31)),
)  # fmt: skip
_NUMBERS = dict(enumerate(("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"), 1))
_NUMBERS |= {15: "fifteen", 20: "twenty", 30: "thirty", 40: "forty", 50: "fifty", 60: "sixty", 80: "eighty"}


def expand(template: str, rng: Random) -> str:
    """Make every choice. Slots and verbs stay marked."""

    def choose(match: re.Match[str]) -> str:
        if match[1] is not None:
            return rng.choice(match[1].split("|"))
        return rng.choice(match[2].split("|")) if rng.random() < 0.4 else ""

    text, changes = f"{{{template}}}", 1
    while changes:
        text, changes = _INNERMOST.subn(choose, text)
    return " ".join(text.split())


def inflect(text: str, form: Form) -> str:
    def verb(match: re.Match[str]) -> str:
        word = match[1]
        if form == "base":
            return word
        if form == "present":
            word = re.sub("(?<=[lr])y$", "ie", word)
            return word + ("es" if re.search("(s|sh|ch|o)$", word) else "s")
        if form == "past" and word in _PAST:
            return _PAST[word]
        doubled = word + word[-1] if re.fullmatch("[^aeiou]*[aeiou][bgmnpt]", word) else word
        stem = doubled.removesuffix("e")
        return stem + ("ed" if form == "past" else "ing")

    return re.sub(r"(\w+)~", verb, text)


def tidy(text: str) -> str:
    text = re.sub(r" ([,.;:])", r"\1", " ".join(text.split()))
    return re.sub(r"\b([Aa]) (?=[aeio](?!ne-)|SUV|HGV|8)", r"\1n ", re.sub(r",+([,.;])", r"\1", text)).strip(", ")


def draw_slot(slot: str, rng: Random) -> tuple[str, dict[str, Any]]:
    """Words for a slot, and the fields of the script that they set."""

    def number(value: int) -> str:
        return _NUMBERS[value] if value in _NUMBERS and rng.random() < 0.25 else str(value)

    if slot in ("side", "direction", "curve", "away"):
        side, other = rng.sample(["left", "right"], 2)
        return (other, {"side": side}) if slot == "away" else (side, {slot: side})
    if slot == "across":
        side, other = rng.sample(["left", "right"], 2)
        return f"{side} to {other}", {"side": side}
    if slot in ("place", "kerb", "pavement"):
        side = rng.choice(["left", "right"])
        return side, {"place": side if slot == "place" else f"{slot}_{side}"}
    if slot == "speed":
        unit, factor, values = rng.choice(_METRES_PER_SECOND)
        value = rng.choice(values)
        return f"{number(value)} {expand(unit, rng)}", {"speed": round(value * factor, 1)}
    if slot in ("seconds", "time", "duration"):
        value = rng.randint(8, 20) if slot == "duration" else rng.randint(2, 8)
        return f"{number(value)} {expand('seconds|seconds|seconds|s', rng)}", {slot: value}
    if slot == "lanes":
        value = rng.randint(2, 4)
        return rng.choice([_NUMBERS[value], _NUMBERS[value], str(value)]), {"lanes": value}
    if slot == "force":
        force = rng.choice(["gentle", "hard", "hard"])
        words = "gently|gradually|smoothly|softly|lightly|slowly"
        return expand(words if force == "gentle" else "hard|hard|sharply|abruptly|heavily|violently", rng), {
            slot: force
        }
    value = rng.choice((3, 4, 5, 6, 8, 10, 12) if slot == "distance" else (8, 10, 12, 15, 20, 25, 30, 35, 40, 50, 60))
    words = f"{number(value)} {expand('m|m|metres|metres|meters', rng)}"
    if rng.random() < 0.12:
        feet = rng.choice((10, 20, 30) if slot == "distance" else (30, 50, 100, 150))
        words, value = f"{feet} {expand('feet|ft', rng)}", round(feet * 0.3048)
    return words, {"ahead": -value} if slot == "behind" else {slot: value}
