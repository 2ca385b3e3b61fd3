"""nuScenes' fixed names, and the pieces that its rows share."""

import hashlib
from typing import Any

import numpy as np

from roadcast.formats.nuscenes.index import Row
from roadcast.geometry import pose
from roadcast.scene.classes import CLASSES

VERSION = "v1.0-trainval"
LOCATIONS = {"right": "boston-seaport", "left": "singapore-onenorth"}
"""By the side that traffic keeps to. The devkit opens maps under no names but nuScenes' own."""
CATEGORIES: dict[str, Any] = {
    "noise": None,
    "animal": None,
    "human.pedestrian.adult": "pedestrian",
    "human.pedestrian.child": "pedestrian",
    "human.pedestrian.construction_worker": "pedestrian",
    "human.pedestrian.personal_mobility": None,
    "human.pedestrian.police_officer": "pedestrian",
    "human.pedestrian.stroller": None,
    "human.pedestrian.wheelchair": None,
    "movable_object.barrier": "barrier",
    "movable_object.debris": "others",
    "movable_object.pushable_pullable": None,
    "movable_object.trafficcone": "traffic_cone",
    "static_object.bicycle_rack": None,
    "vehicle.bicycle": "bicycle",
    "vehicle.bus.bendy": "bus",
    "vehicle.bus.rigid": "bus",
    "vehicle.car": "car",
    "vehicle.construction": "construction_vehicle",
    "vehicle.emergency.ambulance": None,
    "vehicle.emergency.police": None,
    "vehicle.motorcycle": "motorcycle",
    "vehicle.trailer": "trailer",
    "vehicle.truck": "truck",
    "flat.driveable_surface": "driveable_surface",
    "flat.other": "other_flat",
    "flat.sidewalk": "sidewalk",
    "flat.terrain": "terrain",
    "static.manmade": "manmade",
    "static.other": None,
    "static.vegetation": "vegetation",
    "vehicle.ego": None,
}
"""Each one's Occ3D class, in the order of nuScenes-lidarseg's indices."""
CATEGORY_OF = {ours: theirs for theirs, ours in CATEGORIES.items() if ours} | {"pedestrian": "human.pedestrian.adult"}
LIDARSEG_INDICES = np.array([list(CATEGORIES).index(CATEGORY_OF.get(name, "noise")) for name in CLASSES], np.uint8)
_ATTRIBUTES = {
    "vehicle": ("moving", "stopped", "parked"),
    "cycle": ("with_rider", "without_rider"),
    "pedestrian": ("sitting_lying_down", "standing", "moving"),
}
_VISIBILITIES = ((0, 40), (40, 60), (60, 80), (80, 100))


def token(*key: object) -> str:
    """The same key always gives the same token."""
    return hashlib.blake2b("/".join(map(str, key)).encode(), digest_size=16).hexdigest()


def linked(rows: list[Row]) -> list[Row]:
    """The rows with their `prev` and `next`."""
    tokens = ["", *(row["token"] for row in rows), ""]
    return [row | {"prev": tokens[at], "next": tokens[at + 2]} for at, row in enumerate(rows)]


def placements(poses: pose.Pose) -> list[Row]:
    pairs = zip(poses[:, :3, 3].round(6).tolist(), pose.to_quaternion(poses).round(10).tolist(), strict=True)
    return [{"translation": translation, "rotation": rotation} for translation, rotation in pairs]


def visibility_token(share: float) -> str:
    return str(sum(100 * share >= low for low, _ in _VISIBILITIES))


def fixed_tables() -> dict[str, list[Row]]:
    attributes = [f"{kind}.{state}" for kind, states in _ATTRIBUTES.items() for state in states]
    return {
        "category": [
            {"token": token(name), "name": name, "description": "", "index": index}
            for index, name in enumerate(CATEGORIES)
        ],
        "attribute": [{"token": token(name), "name": name, "description": ""} for name in attributes],
        "visibility": [
            {"token": str(number), "level": f"v{low}-{high}", "description": f"{low} to {high}% of it shows"}
            for number, (low, high) in enumerate(_VISIBILITIES, 1)
        ],
    }
