"""The files that all the scenes of a nuScenes root share, gathered one scene at a time."""

from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import shapely

from roadcast.formats.files import write_json
from roadcast.formats.nuscenes import origin, schema
from roadcast.formats.nuscenes.expansion import LAYERS
from roadcast.formats.nuscenes.index import Row
from roadcast.formats.nuscenes.mask import write_mask
from roadcast.formats.spool import Spool, write_spooled

CONTENTS = (
    schema.VERSION,
    "samples",
    "sweeps",
    "maps",
    "can_bus",
    "lidarseg",
    "gts",
    "annotations.json",
    origin.FOLDER,
)
_GROWING = (
    "log", "scene", "sample", "sample_data", "ego_pose", "calibrated_sensor", "instance", "sample_annotation",
    "lidarseg",
)  # fmt: skip


class SceneRows(NamedTuple):
    tables: dict[str, list[Row]]
    layers: dict[str, Any]
    """Of the map expansion."""
    drivable: list[shapely.Geometry]


def grid_name(scene: str, sample: str) -> str:
    return f"gts/{scene}/{sample}/labels.npz"


class RootWriter:
    """`canvases` gives each location's width and height in metres."""

    def __init__(self, root: Path, canvases: dict[str, tuple[int, int]]) -> None:
        self._root, self._canvases = root, canvases
        self.tables = {name: Spool(root) for name in _GROWING}
        self._layers = {place: {name: Spool(root, kind) for name, kind in LAYERS.items()} for place in canvases}
        self._occ3d = Spool(root, dict)
        self._sensors: dict[str, Row] = {}
        self._logs: dict[str, list[str]] = defaultdict(list)
        self._drivable: dict[str, list[shapely.Geometry]] = defaultdict(list)

    def add(self, rows: SceneRows) -> None:
        for name, spool in self.tables.items():
            spool.extend(rows.tables[name])
        (log,) = rows.tables["log"]
        for name, layer in rows.layers.items():
            self._layers[log["location"]][name].extend(layer)
        self._occ3d.extend(_occ3d_frames(rows.tables))
        self._sensors |= {row["token"]: row for row in rows.tables["sensor"]}
        self._logs[log["location"]].append(log["token"])
        self._drivable[log["location"]] += rows.drivable

    def finish(self, train: list[str], val: list[str]) -> None:
        """Takes the names of each split's scenes."""
        maps = []
        for location, size in self._canvases.items():
            expansion = {"version": "1.3", "canvas_edge": size, **self._layers[location]}
            write_spooled(self._root / "maps" / "expansion" / f"{location}.json", expansion)
            name = schema.token(*self._logs[location])
            write_mask(self._root / "maps" / f"{name}.png", size, self._drivable[location])
            links = {"filename": f"maps/{name}.png", "log_tokens": self._logs[location]}
            maps.append({"token": name, "category": "semantic_prior", **links})
        folder = self._root / schema.VERSION
        for name, spool in self.tables.items():
            write_spooled(folder / f"{name}.json", spool)
        for name, rows in (schema.fixed_tables() | {"sensor": list(self._sensors.values()), "map": maps}).items():
            write_json(folder / f"{name}.json", rows)
        write_json(folder / "splits.json", {"roadcast_train": train, "roadcast_val": val})
        occ3d = {"train_split": train, "val_split": val, "scene_infos": self._occ3d}
        write_spooled(self._root / "annotations.json", occ3d)


def _occ3d_frames(tables: dict[str, list[Row]]) -> Row:
    """One scene's entry in annotations.json, as Occ3D's tools read it. Its README names other keys."""
    name = tables["scene"][0]["name"]
    rows = {row["token"]: row for table in ("ego_pose", "calibrated_sensor", "sensor") for row in tables[table]}
    frames: dict[str, Row] = {
        sample["token"]: {
            "timestamp": str(sample["timestamp"]),
            "camera_sensor": {},
            "gt_path": grid_name(name, sample["token"]),
            **{way: sample[way] or "EOF" for way in ("prev", "next")},
        }
        for sample in tables["sample"]
    }
    for record in (record for record in tables["sample_data"] if record["is_key_frame"]):
        frame, mount = frames[record["sample_token"]], rows[record["calibrated_sensor_token"]]
        ego = rows[record["ego_pose_token"]]
        if mount["camera_intrinsic"]:
            frame["camera_sensor"][rows[mount["sensor_token"]]["channel"]] = {
                "img_path": record["filename"].removeprefix("samples/"),
                "intrinsics": mount["camera_intrinsic"],
                "extrinsic": {part: mount[part] for part in ("translation", "rotation")},
                "ego_pose": ego,
            }
        else:
            frame["ego_pose"] = ego
    return {name: frames}
