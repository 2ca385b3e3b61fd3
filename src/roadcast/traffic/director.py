"""From a script to a checked scene: cast it, stage it on a road, perform it, and draw again if it fails."""

import functools
from collections import Counter

import numpy as np
from jaxtyping import Float

from roadcast.errors import InputError
from roadcast.scene.scene import Scene
from roadcast.scene.story import Story
from roadcast.scene.tracks import Track
from roadcast.traffic.background import bystanders, moving_traffic
from roadcast.traffic.casting import KINDS, Cast, road_kind
from roadcast.traffic.checks import check_scene
from roadcast.traffic.lights import Lights
from roadcast.traffic.network import Network
from roadcast.traffic.performance import Unfinished, perform
from roadcast.traffic.roads import Layout, build_road
from roadcast.traffic.script import Colour, Kind, Script
from roadcast.traffic.siting import expected_seconds, layout_for
from roadcast.traffic.staging import Misfit, stage
from roadcast.traffic.vehicles import STEP, new_agents

MAX_DRAWS = 40
_COLOURS: dict[Colour | None, tuple[int, int, int]] = {
    "white": (225, 225, 222), "black": (32, 32, 36), "grey": (110, 112, 116), "silver": (180, 183, 188),
    "red": (190, 30, 30), "orange": (230, 120, 25), "yellow": (235, 195, 35), "green": (40, 120, 65),
    "blue": (35, 75, 170), "purple": (105, 50, 140), "brown": (110, 75, 50),
}  # fmt: skip


class _Faulty(Exception):
    """A sample failed a check."""


@functools.lru_cache(maxsize=64)
def _built(layout: Layout) -> Network:
    return Network(build_road(layout))


def direct(script: Script, seed: int = 0, network: Network | None = None, source: str = "built") -> Scene:
    """A scene on a road built for the script, or on the map of `network`, which came from `source`."""
    failures: Counter[str] = Counter()
    awkward_turns = False
    for draw in range(1, MAX_DRAWS + 1):
        rng = np.random.default_rng([seed, draw])
        cast = Cast(script, road_kind(script), network.keep if network else script.road.keep, rng)
        road = network or _built(layout_for(cast, rng, awkward_turns))
        try:
            return _attempt(
                cast, road, network is None, Story(script=script.plain(), events=[], road=source, draws=draw), seed
            )
        except Misfit as error:
            if failures[f"found no {error}"] >= (1 if network else 3):
                raise InputError(f"the script does not fit the road ({source}): found no {error}") from error
            awkward_turns = True
            failures[f"found no {error}"] += 1
        except (Unfinished, _Faulty) as error:
            failures[str(error).rpartition(" at ")[0] or str(error)] += 1
    raise InputError(f"none of {MAX_DRAWS} draws of the script passed; most often, {failures.most_common(1)[0][0]}")


def _attempt(cast: Cast, network: Network, built: bool, story: Story, seed: int) -> Scene:
    script, rng = cast.script, cast.rng
    staged = stage(cast, network, built, rng)
    lights = Lights(cast, network, staged, 1.5 * expected_seconds(cast) + 15)
    rehearsal = perform(cast, network, staged, lights, new_agents(0), script.duration or 0)
    background, kinds, sizes = moving_traffic(cast, network, lights, rehearsal.states, rng)
    take = perform(cast, network, staged, lights, background, script.duration or 0) if kinds else rehearsal
    sizes = np.vstack([[role.size for role in cast.order], sizes])
    extras, extra_kinds, extra_sizes = bystanders(cast, network, take.states, sizes, rng)

    states = np.concatenate([take.states, extras], axis=1)
    times = (np.arange(len(states)) * STEP).round(1)
    rows = np.dstack(
        [np.broadcast_to(times[:, None], states.shape[:2]), states[..., :2].round(3), states[..., 2].round(4)]
    )
    tracks = [
        _track(role.agent.id, role.agent.kind, role.size, rows[:, number], role.agent.colour)
        for number, role in enumerate(cast.order)
    ]
    counts = states[..., 3].sum(axis=0).astype(int)
    for number, (kind, size) in enumerate(
        zip(kinds + extra_kinds, [*sizes[len(tracks) :], *extra_sizes], strict=True), len(tracks)
    ):
        if counts[number] > 2:
            tracks.append(_track(f"{kind}.{number}", kind, size, rows[: counts[number] : 2, number], None))
    scene = Scene(
        name=cast.kind,
        weather=script.weather,
        time_of_day=script.time_of_day,
        seed=seed,
        map=network.map.model_copy(update={"signals": lights.until(times[-1])}),
        tracks=tracks,
        story=story.model_copy(update={"events": take.events}),
    )
    if faults := [fault for found in check_scene(scene, network=network).values() for fault in found or ()]:
        raise _Faulty(faults[0])
    return scene


def _track(name: str, kind: Kind, size: object, rows: Float[np.ndarray, "steps 4"], colour: Colour | None) -> Track:
    standing = rows[0, 1] == rows[-1, 1] and rows[0, 2] == rows[-1, 2] == rows[len(rows) // 2, 2]
    states = (rows[[0, -1]] if standing else rows).tolist()
    return Track.model_construct(
        id=name,
        category=KINDS[kind][0],
        size=tuple(np.array(size).tolist()),
        states=states,
        colour=_COLOURS.get(colour),
    )
