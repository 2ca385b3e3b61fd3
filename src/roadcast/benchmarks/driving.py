"""How fast the closed loop runs, with one 224x128 camera, on each scenario of the built-in suite."""

import statistics
import time
from typing import Any

import gymnasium

from roadcast.benchmarks.timing import Timing
from roadcast.simulation.environment import DriveEnv
from roadcast.simulation.rules import rules

_SENSES = ("cameras", "objects", "signal")
_STEPS = 6  # of each episode, for each round
_LONG, _STRETCH = 600, 100  # steps of the long episode, and of its start and end


def _drive(env: gymnasium.Env, seed: int, steps: int) -> tuple[float, list[float]]:
    """Milliseconds for the reset and for each step. The driver's own time is left out."""
    start = time.perf_counter()
    observation, info = env.reset(seed=seed)
    reset, times = 1000 * (time.perf_counter() - start), list[float]()
    while len(times) < steps and info["outcome"] == "driving":
        action, start = rules(observation), time.perf_counter()
        observation, *_, info = env.step(action)
        times.append(1000 * (time.perf_counter() - start))
    return reset, times


def play(steps: int, **options: Any) -> None:
    """As a user would, from making the environment on."""
    if len(_drive(gymnasium.make("roadcast:Drive-v0", observe=_SENSES, **options), 0, steps)[1]) < steps:
        raise ValueError(f"the episode ended before step {steps}")


def measure(model: str | None, rounds: int) -> list[Timing]:
    """With no model, there is no camera."""
    env = DriveEnv(observe=_SENSES, model=model) if model else DriveEnv(observe=_SENSES[1:])
    what = f"the {model} model" if model else "no camera"
    for seed in range(len(env.scenarios)):  # compiles what each kind of weather needs
        _drive(env, seed, 1)
    resets, steps = zip(*(_drive(env, seed, _STEPS * rounds) for seed in range(len(env.scenarios))), strict=True)
    means = [statistics.mean(times) for times in steps]
    timings = [Timing(f"A closed-loop step with {what}", statistics.mean(means))]
    if model:
        timings.append(Timing("  in the slowest scenario", max(means)))
    return [*timings, Timing("  a reset", statistics.mean(resets))]


def measure_growth() -> list[Timing]:
    env = DriveEnv("we drive on a country road", duration=_LONG / 10 + 5, observe=_SENSES, model="draft")
    _drive(env, 0, 1)
    times = _drive(env, 0, _LONG)[1]
    return [
        Timing(f"A draft step among the {which} {_STRETCH} of {len(times)}", statistics.mean(part))
        for which, part in (("first", times[:_STRETCH]), ("last", times[-_STRETCH:]))
    ]
