"""Ready-made scenes: the built-in street, and random scripts across the whole library."""

import contextlib
from typing import Any

import numpy as np

from roadcast.errors import InputError
from roadcast.scene.scene import Scene
from roadcast.traffic.director import direct
from roadcast.traffic.script import Script

Json = dict[str, Any]
_FAR = 100_001


def _situations(rng: np.random.Generator, keep: str) -> dict[str, tuple[list[str], list[Json], list[Json]]]:
    """For each: the kinds of road that suit it, the ego's steps, and the other agents."""

    def pick(*options: Any) -> Any:
        return options[rng.integers(len(options))]

    def step(call: str, **arguments: Any) -> Json:
        return {"call": call, **arguments}

    def other(*steps: Json, **fields: Any) -> list[Json]:
        return [
            {
                "id": "other",
                "kind": pick("car", "car", "van", "truck", "bus", "motorcycle"),
                "do": list(steps),
                **fields,
            }
        ]

    side, way, force = pick("left", "right"), pick("left", "right", "straight"), pick("gentle", "normal", "hard")
    across = "left" if keep == "right" else "right"
    react = [step(pick("brake", "stop"), when={"agent": "other", "step": 0, "delay": 0.6})]
    roads, streets, crossroads = ["street", "country", "highway"], ["street", "country"], ["crossroads"]
    junctions, walker = ["crossroads", "t_junction", "roundabout"], pick("pedestrian", "pedestrian", "bicycle")
    return {
        "cruise": (roads + junctions, [step("cruise")], []),
        "drive": (roads, [step("drive")], []),
        "accelerate": (roads, [step("accelerate", force=force)], []),
        "brake": (roads, react, other(step("brake", force=force))),
        "stop": (roads, [step("stop", force=force), step("wait"), step("start")], []),
        "stop_at_line": (junctions[:2], [step("stop_at_line"), step("turn", direction=side)], []),
        "start": (streets, [step("start")], other(step("start"))),
        "reverse": (streets, *pick(([step("reverse")], []), ([], other(step("reverse"))))),
        "park": (roads, *pick(([step("park")], []), ([], other(step("park"))))),
        "pull_out": (["street"], *pick(([step("pull_out")], []), (react, other(step("pull_out"))))),
        "turn": (junctions, [step("turn", direction=way)], pick([], other(step("turn", direction=side), kind="car"))),
        "u_turn": (["street"], *pick(([step("u_turn")], []), ([], other(step("u_turn"), kind="car")))),
        "change_lane": (
            roads,
            *pick(([step("change_lane", side=side)], []), ([], other(step("change_lane", side=side)))),
        ),
        "cut_in": (roads, pick([], react), other(step("cut_in", side=side))),
        "cut_out": (roads, [], other(step("cut_out", side=side))),
        "overtake": (roads, *pick(([step("overtake", target="other")], other()), ([], other(step("overtake"))))),
        "pass_obstacle": (
            streets,
            [step("overtake", target="other")],
            other(kind=pick("barrier", "traffic_cone", "van"), speed=0),
        ),
        "follow": (roads, *pick(([step("follow", target="other")], other()), ([], other(step("follow"))))),
        "yield": (junctions, [step("yield", target="other"), step("turn", direction=across)], other(kind="car")),
        "swerve": (roads, [step("swerve", side=side)], []),
        "drift": (streets, [], other(step("swerve"), place="oncoming")),
        "merge": (["on_ramp"], *pick(([step("merge")], []), ([], other(step("merge"))))),
        "exit": (["off_ramp"], [step("exit")], []),
        "oncoming": (streets, [], other(step("oncoming"))),
        "turn_across": (
            crossroads,
            [],
            other(step("oncoming"), step("turn", direction=across), kind=pick("car", "van", "truck")),
        ),
        "wrong_way": (streets, pick([], react), other(step("wrong_way"))),
        "cross_traffic": (junctions, [], other(step("cross_traffic", side=side), kind=pick("car", "van", "bicycle"))),
        "run_red_light": (
            crossroads,
            *pick(([step("run_red_light")], []), (react, other(step("run_red_light", side=side)))),
        ),
        "collide": (streets, *pick(([step("collide", target="other")], other()), ([], other(step("collide"))))),
        "walk_along": (
            ["street"],
            [],
            other(step("walk_along", side=side, towards_ego=pick(True, False)), kind="pedestrian"),
        ),
        "cross": (["street", "crossroads"], [], other(step("cross", side=side), kind=walker)),
        "dart_out": (
            ["street"],
            pick([], react),
            [*other(step("dart_out", side=side, behind="van"), kind="pedestrian"), {"id": "van", "kind": "van"}],
        ),
    }


def sample_script(seed: int) -> Script:
    rng = np.random.default_rng([seed, 0])
    keep = str(rng.choice(["right", "left"], p=[0.7, 0.3]))
    situations = list(_situations(rng, keep).values())
    kinds, steps, others = situations[seed % len(situations)]
    road: Json = {"kind": str(rng.choice(kinds)), "keep": keep}
    if road["kind"] in ("street", "country", "highway") and rng.random() < 0.4:
        road["curve"] = str(rng.choice(["left", "right", "winding"]))
    road["crossing"] = road["kind"] == "street" and "curve" not in road and rng.random() < 0.2
    return Script.model_validate(
        {
            "weather": rng.choice(["clear", "rain", "fog", "snow"], p=[0.65, 0.2, 0.08, 0.07]),
            "time_of_day": rng.choice(["day", "dusk", "night"], p=[0.75, 0.1, 0.15]),
            "road": road,
            "traffic": {"density": rng.choice(["none", "light", "normal", "heavy"], p=[0.05, 0.2, 0.55, 0.2])},
            "agents": [{"id": "ego", "do": steps}, *others],
        }
    )


def sample_scene(seed: int) -> Scene:
    return direct(sample_script(seed), seed)


def lasting_scene(seed: int, duration: float) -> Scene:
    """A sample of that duration. A script that cannot be staged so gives way to another, far along the seeds."""
    while True:
        with contextlib.suppress(InputError):
            return direct(sample_script(seed).model_copy(update={"duration": duration}), seed)
        seed += _FAR


def street_scene(seed: int = 0, duration: float = 10.0) -> Scene:
    """A drive through a town's crossroads, past parked cars and people. It differs with the seed."""
    road = {"kind": "crossroads", "lanes": 2 - (seed % 3 == 2), "parking": True}
    script = {"road": road, "agents": [{"id": "ego", "do": [{"call": "cruise"}]}], "duration": duration}
    return direct(Script.model_validate(script), seed).model_copy(update={"name": "street", "story": None})
