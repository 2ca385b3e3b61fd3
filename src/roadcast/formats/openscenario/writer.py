"""A scene's replay: everyone follows a timed polyline, comes and goes on time, and the lights change as they did."""

import datetime
import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from scenariogeneration import xosc

from roadcast.errors import InputError
from roadcast.formats.files import staged_folder
from roadcast.formats.opendrive.export.writer import opendrive_of, plain_name
from roadcast.formats.openscenario.entities import entity_of, path_of, position_of, usual_offset
from roadcast.formats.openscenario.environment import environment_of
from roadcast.scene.scene import Scene
from roadcast.scene.tracks import EGO, TOLERANCE, Track

SCENARIO, ROAD = "scenario.xosc", "road.xodr"
MAX_TRACK_HOURS = 24
_STILL = 10.0  # seconds that a scene lasts if no track says
_LAMPS = {"red": "on;off;off", "amber": "off;on;off", "green": "off;off;on"}
_log = logging.getLogger(__name__)


def write_openscenario(scene: Scene, out: Path, free_ego: bool, overwrite: bool) -> Path:
    with staged_folder(out, overwrite, (SCENARIO, ROAD)) as folder:
        scene = scene.starting_at(scene.checked_time(None))
        end = scene.ego.states[-1][0] or max(track.states[-1][0] for track in scene.tracks) or _STILL
        if end * len(scene.tracks) > MAX_TRACK_HOURS * 3600:
            raise InputError(f"the scene's length times its number of tracks is over {MAX_TRACK_HOURS} hours")
        road = opendrive_of(scene.map, plain_name(scene.name))
        if road is None:
            _log.warning("The scene has no lanes, so the scenario has no road.")
        for name, root in ((ROAD, road), (SCENARIO, _scenario(scene, end, road is not None, free_ego))):
            if root is not None:
                ElementTree.indent(root)
                ElementTree.ElementTree(root).write(folder / name, "utf-8", xml_declaration=True)
    return out / SCENARIO


def _scenario(scene: Scene, end: float, has_road: bool, free_ego: bool) -> ElementTree.Element:
    entities, init, act = xosc.Entities(), xosc.Init(), xosc.Act("replay", _from(0))
    init.add_global_action(xosc.EnvironmentAction(environment_of(scene)))
    for name, track in _named([scene.ego, *scene.agents]):
        first, last = (track.states[0][0], track.states[-1][0]) if len(track.states) > 1 else (0, end)
        if (first := max(first, 0)) >= (last := min(last, end)):
            continue
        offset = scene.rear_axle_offset if track.id == EGO else round(usual_offset(track), 3)
        entities.add_scenario_object(name, entity_of(track, offset))
        path, events = path_of(track, offset, first, last), []
        if first < TOLERANCE:
            init.add_init_action(name, xosc.TeleportAction(position_of(path[0])))
            init.add_init_action(name, _initial_speed(path))
        else:
            events.append(_event(f"{name} enters", first, xosc.AddEntityAction(name, position_of(path[0]))))
        if len(path) > 1 and not (free_ego and track.id == EGO):
            events.append(_event(f"{name} moves", first, _following(name, path)))
        if last < end - TOLERANCE:
            events.append(_event(f"{name} leaves", last, xosc.DeleteEntityAction(name)))
        _add_group(act, name, events, actor=name)
    changes = []
    for number, signal in enumerate(scene.map.signals if has_road else ()):
        if aspect := signal.aspect(0):
            init.add_global_action(xosc.TrafficSignalStateAction(str(number), _LAMPS[aspect]))
        changes += [
            _event(f"light {number} at {time:g}", time, xosc.TrafficSignalStateAction(str(number), _LAMPS[aspect]))
            for time, aspect in sorted(dict(signal.states).items())
            if 0 < time <= end
        ]
    _add_group(act, "traffic lights", changes, actor=None)
    board = xosc.StoryBoard(init, _from(end, "stop"))
    if act.maneuvergroup:
        board.add_story(xosc.Story("scene").add_act(act))
    sentence = scene.story.sentence if scene.story else None
    return xosc.Scenario(
        " ".join(map(plain_name, (sentence or scene.name).replace(",", "").split())),
        "roadcast",
        xosc.ParameterDeclarations(),
        entities,
        board,
        xosc.RoadNetwork(ROAD if has_road else None),
        xosc.Catalog(),
        osc_minor_version=2,
        license=xosc.License(plain_name(scene.story.licence)) if scene.story and scene.story.licence else None,
        creation_date=datetime.datetime(1970, 1, 1),  # so that the same scene gives the same file
    ).get_element()


def _named(tracks: Iterable[Track]) -> Iterator[tuple[str, Track]]:
    taken = set()
    for track in tracks:
        name = plain_name(track.id)
        while name in taken:
            name += "_"
        taken.add(name)
        yield name, track


def _from(time: float, point: str = "start") -> xosc.ValueTrigger:
    """A simulator's clock gathers rounding errors, which must not make a trigger miss its step."""
    condition = xosc.SimulationTimeCondition(max(round(time - TOLERANCE, 4), 0), xosc.Rule.greaterOrEqual)
    return xosc.ValueTrigger(f"at {time:g} s", 0, xosc.ConditionEdge.none, condition, point)


def _event(name: str, time: float, action: Any) -> xosc.Event:
    return xosc.Event(name, xosc.Priority.parallel).add_action(name, action).add_trigger(_from(time))


def _add_group(act: xosc.Act, name: str, events: list[xosc.Event], actor: str | None) -> None:
    if events:
        group, maneuver = xosc.ManeuverGroup(name), xosc.Maneuver(name)
        for event in events:
            maneuver.add_event(event)
        if actor:
            group.add_actor(actor)
        act.add_maneuver_group(group.add_maneuver(maneuver))


def _initial_speed(path: np.ndarray) -> xosc.AbsoluteSpeedAction:
    seconds, x, y, _ = path[1] - path[0] if len(path) > 1 else (1, 0, 0, 0)
    speed = round((x * np.cos(path[0, 3]) + y * np.sin(path[0, 3])) / seconds, 3)
    return xosc.AbsoluteSpeedAction(speed, xosc.TransitionDynamics("step", "time", 0))


def _following(name: str, path: np.ndarray) -> xosc.FollowTrajectoryAction:
    trajectory = xosc.Trajectory(name, False)
    trajectory.add_shape(xosc.Polyline(path[:, 0].tolist(), list(map(position_of, path))))
    return xosc.FollowTrajectoryAction(trajectory, "position", "absolute", 1, 0)
