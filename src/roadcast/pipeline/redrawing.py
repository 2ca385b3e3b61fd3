"""DriveDreamer-2's order of work: first the tracks, then a road drawn around them, again until it passes the checks."""

import numpy as np
import shapely

from roadcast.errors import InputError
from roadcast.formats.files import PathLike
from roadcast.pipeline.roads import load_painter
from roadcast.scene.roadmap import RoadMap, Signal, union
from roadcast.scene.scene import Scene
from roadcast.traffic.bev.sketch import Sketch
from roadcast.traffic.checks import faults_of
from roadcast.traffic.director import direct, is_background
from roadcast.traffic.script import Script

MAX_DRAWS = 8


def on_drawn_road(script: Script, seed: int, model: PathLike, device: str) -> Scene:
    """Background vehicles that the drawn road does not suit are left out; the script's agents must all fit."""
    scene = direct(script, seed)
    paint, licence = load_painter(model, device)
    assert scene.story
    for draw in range(1, MAX_DRAWS + 1):
        sketch = Sketch(scene.tracks, scene.map.keep, int(np.random.default_rng([seed, draw]).integers(2**62)))
        drawn = scene.model_copy(update={"map": _with_signals(sketch.vectorise(paint(sketch)), scene.map)})
        faults = faults_of(drawn)
        misfits = {name for fault in faults for name in fault.tracks}
        if drawn.map.drivable and all(map(is_background, misfits)):
            story = scene.story.model_copy(update={"road": "diffusion", "draws": draw, "licence": licence})
            return drawn.replace(tracks=[track for track in scene.tracks if track.id not in misfits], story=story)
    cause = next((fault for fault in faults if not all(map(is_background, fault.tracks))), "there was no road")
    raise InputError(f"none of {MAX_DRAWS} drawn roads passed; in the last, {cause}. Try another seed, or --road built")


def _with_signals(drawn: RoadMap, built: RoadMap) -> RoadMap:
    """The lights and signs that the tracks obey, moved to the new kerb."""
    kerb = union(drawn.drivable).buffer(0.7)

    def moved(signal: Signal) -> Signal:
        post = shapely.Point(signal.position)
        place = shapely.shortest_line(post, kerb.boundary).coords[1] if kerb.contains(post) else signal.position
        return signal.model_copy(update={"position": place, "lanes": []})

    return drawn.model_copy(update={"signals": [moved(signal) for signal in built.signals], "setting": built.setting})
