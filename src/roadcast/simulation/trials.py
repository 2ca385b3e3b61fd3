"""A policy's trials over a suite: every episode's scores, their summary, and a video of each failure."""

import importlib
import inspect
import itertools
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from roadcast.errors import InputError
from roadcast.formats.files import require_file
from roadcast.formats.video import video_writer
from roadcast.progress import track
from roadcast.simulation.environment import DriveEnv
from roadcast.simulation.rules import rules
from roadcast.traffic.vehicles import STEP

FORMAT, REPORT, FAILURES = 1, "report.json", "failures"
RULES = "rules"
Policy = Callable[..., Any]
"""A function from an observation to an action, or a class whose instances are such functions."""
Json = dict[str, Any]
# nuPlan's bounds on acceleration, jerk, sideways acceleration and yaw rate.
_LEAST, _MOST = (-4.05, -4.13, -4.89, -0.95), (2.40, 4.13, 4.89, 0.95)
_SMOOTHING = 5  # steps
_LAST_LOOK = 15  # frames for which a video holds its end


def load_policy(name: str) -> Policy:
    """Import `module:function` as from the current folder, or `file.py:function`."""
    if name == RULES:
        return rules
    source, _, attribute = name.rpartition(":")
    if not source or not attribute.isidentifier():
        raise InputError(f"give the policy as module:function or file.py:function, or as {RULES}; not {name!r}")
    folder, module = Path.cwd(), source
    if source.endswith(".py"):
        require_file(Path(source))
        folder, module = Path(source).absolute().parent, Path(source).stem
    sys.path.insert(0, str(folder))
    try:
        imported = importlib.import_module(module)
    except (ModuleNotFoundError, TypeError) as error:
        if not module.startswith(getattr(error, "name", None) or "."):
            raise  # from the policy's own code
        raise InputError(f"found no module {module!r} in the current folder or among those installed") from error
    if source.endswith(".py") and not Path(source).samefile(imported.__file__ or folder):
        raise InputError(f"{source}: another module is called {module} too; rename the file")
    if not callable(policy := getattr(imported, attribute, None)):
        raise InputError(f"{source} has no function or class called {attribute}")
    return policy


def run_trials(env: DriveEnv, policy: Policy, names: Sequence[str], seeds: range, folder: Path) -> Json:
    episodes = []
    for seed, name in track(itertools.product(seeds, names), "Driving", len(seeds) * len(names)):
        scores, actions = _run(env, policy, name, seed)
        if not scores["passed"]:
            scores["video"] = f"{FAILURES}/{name}-{seed}.mp4"
            _film(env, name, seed, actions, folder / scores["video"])
        episodes.append(scores)
    return {
        "summary": _summarise(episodes),
        "scenarios": {name: _summarise([one for one in episodes if one["scenario"] == name]) for name in names},
        "episodes": episodes,
    }


def _run(env: DriveEnv, policy: Policy, name: str, seed: int) -> tuple[Json, list[np.ndarray]]:
    act: Any = policy() if inspect.isclass(policy) else policy
    observation, info = env.reset(seed=seed, options={"scenario": name})
    actions, motion, closest = [], [], info["time_to_collision"]
    while info["outcome"] == "driving":
        action = act(observation)
        observation, _, _, _, info = env.step(action)
        actions.append(np.array(action, dtype=float))
        motion.append(observation["ego"][:3].tolist())
        closest = min(closest, info["time_to_collision"])
    scores = {key: info[key] for key in ("scenario", "seed", "outcome", "hit", "at_fault", "violations", "time")}
    return scores | {
        "passed": info["outcome"] == "arrived" and not info["violations"],
        "progress": round(info["progress"], 4),
        "comfort": round(comfort(np.array(motion)), 4),
        "time_to_collision": closest,
    }, actions


def comfort(motion: Float[np.ndarray, "steps 3"]) -> float:
    """The share of steps within all the bounds, from rows of speed, acceleration and yaw rate, smoothed."""
    padded = np.pad(motion, ((_SMOOTHING, 0), (0, 0)), mode="edge")
    speed, acceleration, yaw_rate = np.lib.stride_tricks.sliding_window_view(padded, _SMOOTHING, axis=0).mean(axis=2).T
    felt = np.column_stack([acceleration[1:], np.diff(acceleration) / STEP, (speed * yaw_rate)[1:], yaw_rate[1:]])
    return float(((felt >= _LEAST) & (felt <= _MOST)).all(axis=1).mean())


def _film(env: DriveEnv, name: str, seed: int, actions: list[np.ndarray], path: Path) -> None:
    """The seed and the actions give the episode again, so no frames are kept while the policy drives."""
    env.reset(seed=seed, options={"scenario": name})
    picture = env.render()
    with video_writer(path, picture.shape[1::-1], 1 / STEP) as append:
        for action in actions:
            append(picture)
            env.step(action)
            picture = env.render()
        for _ in range(_LAST_LOOK):
            append(picture)


def _summarise(episodes: list[Json]) -> Json:
    def column(key: str) -> list:
        return [episode[key] for episode in episodes]

    return {
        "episodes": len(episodes),
        "passed": sum(column("passed")),
        "outcomes": dict(Counter(column("outcome"))),
        "collisions": column("outcome").count("collision"),
        "at_fault": sum(column("at_fault")),
        "violations": sum(column("violations")),
        **{key: round(float(np.mean(column(key))), 4) for key in ("progress", "comfort", "time_to_collision")},
    }
