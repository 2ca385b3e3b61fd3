"""One nuScenes scene as a `Scene`. Whatever a partial download lacks is left out and logged."""

import logging
import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import shapely
from typing_extensions import TypedDict

from roadcast.errors import InputError
from roadcast.formats.files import PathLike, read_json, require_folder, validating
from roadcast.formats.nuscenes.index import Row, Tables, open_tables
from roadcast.formats.nuscenes.maps import read_map
from roadcast.formats.nuscenes.origin import Origin, read_origin
from roadcast.formats.nuscenes.schema import CATEGORIES
from roadcast.geometry import pose, rig
from roadcast.geometry.camera import Camera
from roadcast.scene.classes import Category
from roadcast.scene.items import Items
from roadcast.scene.roadmap import RoadMap
from roadcast.scene.scene import Occupancy, Photo, Scene
from roadcast.scene.tracks import Track, ego_track

MAP_RADIUS = 200.0
_log = logging.getLogger(__name__)


class _Listed(TypedDict):
    token: str
    log_token: str
    name: str
    description: str


def find_root(root: PathLike) -> Path:
    """The folder that holds the `v1.0-*` folders, given it or one of them."""
    root = Path(root).absolute()
    return root.parent if (root / "sample_data.json").exists() else root


def list_scenes(root: Path) -> dict[str, tuple[Path, Row]]:
    """Each scene's folder of tables and its row, by its name."""
    versions = sorted(file.parent for file in root.glob("v1.0*/scene.json"))
    if not versions:
        raise InputError(f"{root}: not a nuScenes root; it has no v1.0-* folder of tables")
    return {
        row["name"]: (version, row)
        for version in versions
        for row in read_json(version / "scene.json", Items[_Listed], 64)
    }


def read_nuscenes(root: PathLike, name: str, occ3d: PathLike | None = None, photos: bool = True) -> Scene:
    """`root` holds the `v1.0-*` folders, and Occ3D's `gts` unless that is `occ3d`. `photos` takes the images too."""
    root = find_root(root)
    scenes = list_scenes(root)
    if occ3d:
        require_folder(Path(occ3d))
    if name not in scenes:
        known = ", ".join(list(scenes)[:10]) + ", ..." * (len(scenes) > 10)
        raise InputError(f"{root}: has no scene {name!r}; it has {known}")
    version, scene = scenes[name]
    with open_tables(version) as tables, validating(version):
        return _scene(tables, scene, root, Path(occ3d or root / "gts").absolute(), photos)


def _pose(row: Row, origin: Origin) -> pose.Pose:
    return pose.from_quaternion(row["rotation"], np.subtract(row["translation"], origin.shift))


def _scene(tables: Tables, scene: Row, root: Path, occ3d: Path, with_photos: bool) -> Scene:
    samples = sorted(tables.rows("sample", scene["token"]), key=lambda sample: sample["timestamp"])
    if not samples:
        raise InputError(f"{tables.folder}: {scene['name']} has no samples")
    start, origin = samples[0]["timestamp"], read_origin(root, scene["name"])
    times = {sample["token"]: (sample["timestamp"] - start) / 1e6 for sample in samples}
    ego: dict[float, pose.Pose] = {}
    cameras: dict[str, Camera] = {}
    photos, absent = [], 0
    for token, time in times.items():
        for record in tables.rows("sample_data", token):
            mount = tables.row("calibrated_sensor", record["calibrated_sensor_token"])
            sensor = tables.row("sensor", mount["sensor_token"])
            moment = (record["timestamp"] - start) / 1e6
            if sensor["modality"] == "lidar":  # its key frames are the samples' times, and its sweeps lie between
                ego[moment] = _pose(tables.row("ego_pose", record["ego_pose_token"]), origin)
            if sensor["modality"] != "camera" or not record["is_key_frame"]:
                continue
            if len(mount["camera_intrinsic"]) < 3:
                raise InputError(f"{tables.folder / 'calibrated_sensor.json'}: {sensor['channel']} has no intrinsics")
            cameras.setdefault(sensor["channel"], _camera(sensor["channel"], record, mount))
            if not (with_photos and (root / record["filename"]).is_file()):
                absent += with_photos
                continue
            state = tuple(pose.to_state(_pose(tables.row("ego_pose", record["ego_pose_token"]), origin)))
            file = root / record["filename"]
            photos.append(Photo(camera=sensor["channel"], time=time, file=file, delay=moment - time, ego_state=state))
    if not ego:
        raise InputError(f"{tables.folder}: {scene['name']} has no lidar records, which carry the ego's poses")
    if absent:
        _log.warning("%d of %d key-frame images are not downloaded and were left out.", absent, absent + len(photos))
    poses = np.array([ego[time] for time in sorted(ego)])
    grids = {time: occ3d / scene["name"] / token / "labels.npz" for token, time in times.items()}
    words = re.findall(r"(?:after )?\w+", scene["description"].lower())
    return Scene(
        name=scene["name"],
        weather=origin.weather or ("rain" if "rain" in words else "clear"),
        time_of_day=origin.time_of_day or ("night" if "night" in words else "day"),
        seed=origin.seed,
        rear_axle_offset=origin.rear_axle_offset,
        map=_map(root, tables.row("log", scene["log_token"])["location"], poses, origin),
        tracks=[
            ego_track(sorted(ego), poses, origin.ego_size, origin.rear_axle_offset),
            *_tracks(tables, times, origin),
        ],
        rig=rig.clockwise(list(cameras.values())) or None,
        photos=photos,
        occupancy=[Occupancy(time=time, file=file) for time, file in grids.items() if file.is_file()],
    )


def _camera(name: str, record: Row, mount: Row) -> Camera:
    (fx, _, cx), (_, fy, cy), _ = mount["camera_intrinsic"]
    return Camera(
        name=name,
        width=record["width"],
        height=record["height"],
        intrinsics=(fx, fy, cx, cy),
        translation=mount["translation"],
        rotation=mount["rotation"],
    )


def _tracks(tables: Tables, times: dict[str, float], origin: Origin) -> list[Track]:
    sightings: dict[str, dict[float, Row]] = defaultdict(dict)
    for token, time in times.items():
        for box in tables.rows("sample_annotation", token):
            sightings[box["instance_token"]][time] = box
    tracks = []
    for token, boxes in sightings.items():
        category = tables.row("category", tables.row("instance", token)["category_token"])["name"]
        width, length, height = np.median([box["size"] for box in boxes.values()], axis=0)
        states = np.column_stack([list(boxes), pose.to_state(np.array([_pose(box, origin) for box in boxes.values()]))])
        if len(states) == 1:  # a single state would make it stand there throughout
            states = states + np.outer([-0.25, 0.25], np.eye(7)[0])
        name = origin.tracks.get(token, token)
        kind: Category = CATEGORIES.get(category) or "others"
        tracks.append(Track(id=name, category=kind, size=(length, width, height), states=states.round(6).tolist()))
    return tracks


def _map(root: Path, location: str, world_from_ego: pose.Pose, origin: Origin) -> RoadMap:
    file = root / "maps" / "expansion" / f"{location}.json"
    if not file.is_file():
        _log.warning("The map expansion %s is not downloaded; the road will be drawn under the tracks.", file)
        return RoadMap()
    region = shapely.MultiPoint(world_from_ego[:, :2, 3]).convex_hull.buffer(MAP_RADIUS)
    if origin.region:  # other exported scenes lie beside it
        region = shapely.box(*origin.region).buffer(1)
    road = read_map(file, region, origin.shift[:2], yellow_centre_lines=location.startswith("boston"))
    keep = "left" if location.startswith("singapore") else "right"
    return road.model_copy(update={"keep": keep, "setting": origin.setting})
