"""From a script to a checked scene: cast it, stage it on a road, perform it, and draw again if it fails."""

import functools
from collections import Counter
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from roadcast.errors import InputError
from roadcast.scene.scene import Scene
from roadcast.scene.story import Story
from roadcast.scene.tracks import Track
from roadcast.traffic.background import moving_traffic
from roadcast.traffic.bystanders import bystanders
from roadcast.traffic.casting import Cast
from roadcast.traffic.checks import faults_of
from roadcast.traffic.extras import Sizes
from roadcast.traffic.lights import Lights, with_signals
from roadcast.traffic.network import Network
from roadcast.traffic.performance import Unfinished, perform
from roadcast.traffic.roads import Layout, build_road
from roadcast.traffic.roles import KINDS
from roadcast.traffic.script import Colour, Kind, Script
from roadcast.traffic.siting import control_of, expected_seconds, layout_for, road_kind
from roadcast.traffic.staging import Misfit, Stage, stage
from roadcast.traffic.vehicles import STEP, Agents, States, new_agents

MAX_DRAWS = 40
_RETAKES = 3  # of one draw, each without the background vehicles that were at fault
_COLOURS: dict[Colour | None, tuple[int, int, int]] = {
    "white": (225, 225, 222), "black": (32, 32, 36), "grey": (110, 112, 116), "silver": (180, 183, 188),
    "red": (190, 30, 30), "orange": (230, 120, 25), "yellow": (235, 195, 35), "green": (40, 120, 65),
    "blue": (35, 75, 170), "purple": (105, 50, 140), "brown": (110, 75, 50),
}  # fmt: skip


class _Faulty(Exception):
    """A sample failed a check."""


class Production(NamedTuple):
    """A checked scene, and all that is needed to perform it again."""

    scene: Scene
    cast: Cast
    network: Network
    stage: Stage
    background: Agents


@functools.lru_cache(maxsize=64)
def _built(layout: Layout) -> Network:
    return Network(build_road(layout))


def direct(script: Script, seed: int = 0, network: Network | None = None, source: str = "built") -> Scene:
    """A scene on a road built for the script, or on the map of `network`, which came from `source`."""
    return produce(script, seed, network, source).scene


def produce(script: Script, seed: int, network: Network | None, source: str) -> Production:
    kind, control = road_kind(script), control_of(script)
    if network and kind == "street" and not script.road.kind and network.is_highway:
        kind = "highway"
    if network and control in ("lights", "stop") and (signed := with_signals(network, control)) is not network:
        network, source = signed, f"{source}, with {'lights' if control == 'lights' else 'stop signs'} added"
    failures: Counter[str] = Counter()
    misfits = 0
    draws = MAX_DRAWS // 3 if script.traffic.density == "jam" else MAX_DRAWS  # a jam is slow to simulate
    for draw in range(1, draws + 1):
        rng = np.random.default_rng([seed, draw])
        cast = Cast(script, kind, network.keep if network else script.road.keep, rng)
        road = network or _built(layout_for(cast, rng, turns_from_any_lane=misfits > 0))
        try:
            story = Story(script=script.plain(), events=[], road=source, draws=draw)
            return _attempt(cast, road, stage(cast, road, network is None, rng), story, seed)
        except Misfit as error:
            if (misfits := misfits + 1) > (1 if network else 3) and not failures:
                raise InputError(f"the script does not fit the road ({source}): found no {error}") from error
        except (Unfinished, _Faulty) as error:
            failures[str(error).rpartition(" at ")[0] or str(error)] += 1
    raise InputError(f"none of {draws} draws of the script passed; most often, {failures.most_common(1)[0][0]}")


def is_background(track_id: str) -> bool:
    """A script's ids cannot hold a full stop."""
    return "." in track_id


def number_of(background_id: str) -> int:
    """Its place among the cast, the moving traffic and the bystanders, in that order."""
    return int(background_id.partition(".")[2])


def _attempt(cast: Cast, network: Network, staged: Stage, story: Story, seed: int) -> Production:
    script, named = cast.script, len(cast.order)
    lights = Lights(cast, network, staged, 1.5 * expected_seconds(cast) + 15)
    rehearsal = perform(cast, network, staged, lights, new_agents(0), script.duration or 0)
    background, kinds, sizes = moving_traffic(cast, network, lights, rehearsal.states, cast.rng)
    for _ in range(_RETAKES):
        take = perform(cast, network, staged, lights, background, script.duration or 0) if kinds else rehearsal
        scene = Scene(
            name=cast.kind,
            weather=script.weather,
            time_of_day=script.time_of_day,
            seed=seed,
            map=network.map.model_copy(update={"signals": lights.until(len(take.states) * STEP)}),
            tracks=_tracks(cast, network, take.states, kinds, sizes),
            story=story.model_copy(update={"events": take.events}),
        )
        if not (faults := faults_of(scene, network)):
            return Production(scene, cast, network, staged, background)
        culprits = [[number_of(name) for name in fault.tracks if is_background(name)] for fault in faults]
        if not all(culprits):
            break
        driven = named + len(background)
        if min(left_out := set(map(max, culprits))) >= driven:  # nobody reacts to bystanders
            kept = [
                track for track in scene.tracks if not is_background(track.id) or number_of(track.id) not in left_out
            ]
            return Production(scene.model_copy(update={"tracks": kept}), cast, network, staged, background)
        background["present"][[numbers[0] - named for numbers in culprits if numbers[0] < driven]] = False
    raise _Faulty(faults[0])


def _tracks(cast: Cast, network: Network, states: States, kinds: list[Kind], sizes: Sizes) -> list[Track]:
    """The cast at every step, then the background and the bystanders at every other."""
    sizes = np.vstack([[role.size for role in cast.order], sizes])
    extras, extra_kinds, extra_sizes = bystanders(cast, network, states, sizes, cast.rng)
    states, sizes = np.concatenate([states, extras], axis=1), np.vstack([sizes, extra_sizes])
    times = np.broadcast_to((np.arange(len(states)) * STEP).round(1)[:, None], states.shape[:2])
    rows = np.dstack([times, states[..., :2].round(3), states[..., 2].round(4)])
    tracks = [
        _track(role.agent.id, role.agent.kind, sizes[number], rows[:, number], role.agent.colour)
        for number, role in enumerate(cast.order)
    ]
    counts = states[..., 3].sum(axis=0).astype(int)
    return tracks + [
        _track(f"{kind}.{number}", kind, sizes[number], rows[: counts[number] : 2, number], None)
        for number, kind in enumerate(kinds + extra_kinds, len(tracks))
        if counts[number] > 2
    ]


def _track(
    name: str, kind: Kind, size: Float[np.ndarray, "3"], rows: Float[np.ndarray, "steps 4"], colour: Colour | None
) -> Track:
    standing = rows[0, 1] == rows[-1, 1] and rows[0, 2] == rows[-1, 2] == rows[len(rows) // 2, 2]
    states = (rows[[0, -1]] if standing else rows).tolist()
    return Track.model_construct(
        id=name,
        category=KINDS[kind].category,
        size=tuple(size.tolist()),
        states=states,
        colour=_COLOURS.get(colour),
    )
