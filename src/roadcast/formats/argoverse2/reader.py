"""One Argoverse 2 sensor log or forecasting scenario as a `Scene`, in the city's frame."""

import logging
from collections.abc import Callable
from pathlib import Path

import numpy as np

from roadcast.errors import InputError
from roadcast.formats.argoverse2.maps import read_argoverse2_map
from roadcast.formats.argoverse2.tables import POSE, Table, histories, poses, read_table, stack
from roadcast.formats.files import PathLike, require_folder, validating
from roadcast.geometry import pose, rig
from roadcast.geometry.camera import Camera
from roadcast.scene.classes import Category
from roadcast.scene.roadmap import RoadMap
from roadcast.scene.scene import Photo, Scene
from roadcast.scene.tracks import EGO, Track, ego_track

EGO_SIZE = (4.877, 2.0, 1.473)
REAR_AXLE_OFFSET = 1.4
AXLE_HEIGHT = 0.32
"""Argoverse's ego frame lies in the rear axle, and ours on the ground below it."""
_PERIOD = 0.1
_POSES = "city_SE3_egovehicle.feather"
_SIZE = ("length_m", "width_m", "height_m")
_LENS = ("fx_px", "fy_px", "cx_px", "cy_px")
_GROUPS: dict[Category, str] = {
    "barrier": "CONSTRUCTION_BARREL",
    "bicycle": "BICYCLE BICYCLIST",
    "bus": "ARTICULATED_BUS BUS SCHOOL_BUS RAILED_VEHICLE",
    "car": "REGULAR_VEHICLE",
    "motorcycle": "MOTORCYCLE MOTORCYCLIST",
    "pedestrian": "PEDESTRIAN OFFICIAL_SIGNALER WHEELED_RIDER",
    "traffic_cone": "CONSTRUCTION_CONE",
    "trailer": "MESSAGE_BOARD_TRAILER TRAFFIC_LIGHT_TRAILER VEHICULAR_TRAILER",
    "truck": "BOX_TRUCK LARGE_VEHICLE TRUCK TRUCK_CAB",
}
_CATEGORIES = {name: category for category, names in _GROUPS.items() for name in names.split()}
_MOUNTS = {"BICYCLIST": "BICYCLE", "MOTORCYCLIST": "MOTORCYCLE"}
# Scenarios store no sizes, so these are typical ones. Their other types say nothing of what a thing is.
_TYPICAL: dict[str, tuple[Category, tuple[float, float, float]]] = {
    "vehicle": ("car", (4.4, 1.85, 1.6)),
    "bus": ("bus", (11.5, 2.6, 3.2)),
    "pedestrian": ("pedestrian", (0.6, 0.65, 1.75)),
    "cyclist": ("bicycle", (1.8, 0.65, 1.75)),
    "riderless_bicycle": ("bicycle", (1.7, 0.55, 1.1)),
    "motorcyclist": ("motorcycle", (2.1, 0.8, 1.6)),
    "construction": ("traffic_cone", (0.4, 0.4, 0.8)),
}
_log = logging.getLogger(__name__)


def read_argoverse2(folder: PathLike) -> Scene:
    """`folder` is one log or one scenario. Whatever a partial download lacks is left out and logged."""
    require_folder(folder := Path(folder).absolute())
    scenario = min(folder.glob("scenario_*.parquet"), default=None)
    if not scenario and not (folder / _POSES).is_file():
        raise InputError(f"{folder}: not one Argoverse 2 log or scenario; it has no {_POSES} or scenario_*.parquet")
    with validating(folder):
        scene = _scenario(scenario) if scenario else _sensor_log(folder)
        return scene.replace(name=folder.name, rear_axle_offset=REAR_AXLE_OFFSET, map=_map(folder))


def _map(folder: Path) -> RoadMap:
    if files := sorted([*folder.glob("log_map_archive_*.json"), *folder.glob("map/log_map_archive_*.json")]):
        return read_argoverse2_map(files[0])
    _log.warning("%s has no log_map_archive_*.json; the road will be drawn under the tracks.", folder)
    return RoadMap()


def _track(name: str, category: Category, size: tuple[float, float, float], states: np.ndarray) -> Track:
    if len(states) == 1:  # a single state would make it stand there throughout
        states = states + np.outer([-_PERIOD / 2, _PERIOD / 2], np.eye(states.shape[1])[0])
    return Track(id=name, category=category, size=size, states=states.round(6).tolist())


def _scenario(file: Path) -> Scene:
    columns = ("timestep", "position_x", "position_y", "heading")
    table = read_table(file, columns, ("track_id", "object_type"))
    states = stack(table, columns) * [_PERIOD, 1, 1, 1]
    rows = histories(table["track_id"], table["timestep"])
    if "AV" not in rows:
        raise InputError(f"{file}: has no track 'AV', which is the ego")
    ego = states[rows.pop("AV")]  # of its rear axle, unlike the others: in turns, this point does not swing sideways
    ego[:, 1:3] += REAR_AXLE_OFFSET * np.column_stack([np.cos(ego[:, 3]), np.sin(ego[:, 3])])
    tracks = [_track(EGO, "car", EGO_SIZE, ego)]
    for name, own in rows.items():
        if typical := _TYPICAL.get(table["object_type"][own[0]]):
            tracks.append(_track(name, *typical, states[own]))
    if left_out := len(rows) + 1 - len(tracks):
        _log.info("%d static, background or unknown objects have no class or size and were left out.", left_out)
    return Scene(tracks=tracks)


def _sensor_log(folder: Path) -> Scene:
    drive = read_table(folder / _POSES, ("timestamp_ns", *POSE))
    stamps, first = np.unique(drive["timestamp_ns"].astype(np.int64), return_index=True)
    if not len(stamps):
        raise InputError(f"{folder / _POSES}: has no poses")
    recorded = poses(drive)[first]

    def city_from_axle(moments: np.ndarray) -> pose.Pose:
        """Every sweep and picture has a pose of its own."""
        return recorded[np.interp(moments - stamps[0], stamps - stamps[0], np.arange(len(stamps))).round().astype(int)]

    file = min(folder.glob("annotations*.feather"), default=None)
    boxes = read_table(file, ("timestamp_ns", *_SIZE, *POSE), ("track_uuid", "category")) if file else {}
    if len(sweeps := np.unique(boxes.get("timestamp_ns", [])).astype(np.int64)):
        if sweeps[0] < stamps[0] - 1e9 or sweeps[-1] > stamps[-1] + 1e9:
            raise InputError(f"{file}: has boxes at times for which {_POSES} has no pose")
        agents = _agents(boxes, city_from_axle(boxes["timestamp_ns"]), int(sweeps[0]))
    else:
        _log.warning("%s has no annotations, so the ego drives alone.", folder)
        sweeps, agents = stamps[np.unique((stamps - stamps[0]) // (_PERIOD * 1e9), return_index=True)[1]], []

    def city_from_ego(moments: np.ndarray) -> pose.Pose:
        return city_from_axle(moments) @ pose.shift(0, 0, -AXLE_HEIGHT)

    cameras = _ring(folder / "calibration")
    return Scene(
        tracks=[ego_track((sweeps - sweeps[0]) / 1e9, city_from_ego(sweeps), EGO_SIZE, REAR_AXLE_OFFSET), *agents],
        rig=rig.clockwise(cameras) or None,
        photos=[photo for camera in cameras for photo in _first_photo(folder, camera, int(sweeps[0]), city_from_ego)],
    )


def _agents(boxes: Table, city_from_axle: pose.Pose, start: int) -> list[Track]:
    times = (boxes["timestamp_ns"] - start) / 1e9
    states = np.column_stack([times, pose.to_state(city_from_axle @ poses(boxes))])
    sizes = stack(boxes, _SIZE).astype(float)
    rows = histories(boxes["track_uuid"], times)
    kinds = {name: str(boxes["category"][own[0]]) for name, own in rows.items()}
    absorbed = {name for name, kind in kinds.items() if kind == "EGO_VEHICLE"}
    for rider in (name for name, kind in kinds.items() if kind in _MOUNTS):  # Occ3D has one box for both
        for mount in (name for name, kind in kinds.items() if kind == _MOUNTS[kinds[rider]]):
            _, i, j = np.intersect1d(times[rows[rider]], times[rows[mount]], return_indices=True)
            apart = states[rows[rider][i]] - states[rows[mount][j]]
            if len(apart) and np.median(np.hypot(apart[:, 1], apart[:, 2])) < 0.7:
                taller = max(np.median(apart[:, 4] + (sizes[rows[rider][i], 2] - sizes[rows[mount][j], 2]) / 2), 0)
                sizes[rows[mount], 2] += taller
                states[rows[mount], 4] += taller / 2
                absorbed.add(rider)
                break
    return [
        _track(name, _CATEGORIES.get(kinds[name], "others"), tuple(np.median(sizes[own], axis=0).round(3)), states[own])
        for name, own in rows.items()
        if name not in absorbed
    ]


def _ring(calibration: Path) -> list[Camera]:
    """As in Argoverse's own tools, the cameras are pinholes: the stored distortion is not applied."""
    files = calibration / "intrinsics.feather", calibration / "egovehicle_SE3_sensor.feather"
    if not all(file.is_file() for file in files):
        _log.warning("%s is not downloaded, so the scene has no cameras of its own.", calibration)
        return []
    lenses = read_table(files[0], (*_LENS, "width_px", "height_px"), ("sensor_name",))
    mounts = read_table(files[1], POSE, ("sensor_name",))
    places = dict(zip(mounts["sensor_name"], stack(mounts, POSE), strict=True))
    return [
        Camera(
            name=str(name),
            width=lenses["width_px"][row].item(),
            height=lenses["height_px"][row].item(),
            intrinsics=tuple(stack(lenses, _LENS)[row].tolist()),
            translation=tuple((places[name][4:] + np.array([0, 0, AXLE_HEIGHT])).tolist()),
            rotation=tuple(places[name][:4].tolist()),
        )
        for row, name in enumerate(lenses["sensor_name"])
        if name.startswith("ring_") and name in places
    ]


def _first_photo(
    folder: Path, camera: Camera, start: int, city_from_ego: Callable[[np.ndarray], pose.Pose]
) -> list[Photo]:
    """The picture that belongs to the first sweep, if there is one."""
    files = (folder / "sensors" / "cameras" / camera.name).glob("*.jpg")
    delays = {(int(file.stem) - start) / 1e9: file for file in files if file.stem.isdecimal()}
    delay = min(delays, key=abs, default=np.inf)
    if abs(delay) > _PERIOD:
        return []
    state = pose.to_state(city_from_ego(np.array([int(delays[delay].stem)]))[0])
    return [Photo(camera=camera.name, time=0, file=delays[delay], delay=delay, ego_state=tuple(state))]
