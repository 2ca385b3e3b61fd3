"""The car's sensors other than cameras, and the files that they leave."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, UInt8

from roadcast.formats.nuscenes.index import Row
from roadcast.formats.nuscenes.schema import LIDARSEG_INDICES
from roadcast.geometry import pose
from roadcast.geometry.camera import Camera
from roadcast.geometry.trajectory import Trajectory
from roadcast.render import lidar
from roadcast.scene.classes import FREE


class Sensor(NamedTuple):
    channel: str
    modality: str
    ego_from_sensor: pose.Pose
    camera: Camera | None = None

    @property
    def suffix(self) -> str:
        return {"camera": "jpg", "lidar": "pcd.bin", "radar": "pcd"}[self.modality]


def _mounted(channel: str, x: float, y: float, z: float, degrees: float) -> Sensor:
    return Sensor(channel, channel.split("_")[0].lower(), pose.from_state([x, y, np.radians(degrees), z, 0, 0]))


LIDAR = _mounted("LIDAR_TOP", *lidar.MOUNT, -90)
"""Its x points right and its y forward."""
LIDAR_RATE = 20
RADARS = (
    _mounted("RADAR_FRONT", 3.41, 0, 0.5, 0),
    _mounted("RADAR_FRONT_LEFT", 2.42, 0.8, 0.78, 90),
    _mounted("RADAR_FRONT_RIGHT", 2.42, -0.8, 0.78, -90),
    _mounted("RADAR_BACK_LEFT", -0.56, 0.62, 0.53, 175),
    _mounted("RADAR_BACK_RIGHT", -0.56, -0.62, 0.53, -175),
)
_RADAR_FIELDS = np.dtype(
    [(name, "<f4") for name in "xyz"]
    + [("dyn_prop", "i1"), ("id", "<i2")]
    + [(name, "<f4") for name in ("rcs", "vx", "vy", "vx_comp", "vy_comp")]
    + [(name, "i1") for name in ("is_quality_valid", "ambig_state", "x_rms", "y_rms", "invalid_state", "pdh0")]
    + [("vx_rms", "i1"), ("vy_rms", "i1")]
)
_RINGS = len(lidar.ELEVATIONS)
_FIRING_ORDER = np.arange(len(lidar.BEAMS)).reshape(_RINGS, -1)[:, ::-1].T.ravel()  # clockwise, all rings at each step
_DIRECTIONS = lidar.BEAMS[_FIRING_ORDER] @ LIDAR.ego_from_sensor[:3, :3]
_INSET = 0.01  # a point exactly on a box's face would fall in or out of it by rounding
_WHITE = 100  # the intensity of a white, matt surface
_CAN_RATE, _GLANCE, _GRAVITY = 50, 0.05, 9.81


def lidar_cloud(returns: lidar.Returns) -> tuple[Float[np.ndarray, "n 5"], UInt8[np.ndarray, "n"]]:
    """The rows x, y, z, intensity and ring of a .pcd.bin, and their lidarseg labels."""
    hit = returns.labels[_FIRING_ORDER] != FREE
    beams = _FIRING_ORDER[hit]
    cloud = np.empty((len(beams), 5), "<f4")
    cloud[:, :3] = _DIRECTIONS[hit] * (returns.distances[beams, None] + _INSET)
    cloud[:, 3], cloud[:, 4] = np.round(_WHITE * returns.strengths[beams]), np.flatnonzero(hit) % _RINGS
    return cloud, LIDARSEG_INDICES[returns.labels[beams]]


def empty_radar_cloud() -> bytes:
    """A .pcd with one point that is not a number, which is how nuScenes stores a scan with no returns."""
    point = np.zeros(1, _RADAR_FIELDS)
    point["x"] = point["y"] = point["z"] = np.nan
    names, kinds = zip(*((name, _RADAR_FIELDS[name]) for name in _RADAR_FIELDS.names or ()), strict=True)
    header = {
        "#": [".PCD"],
        "VERSION": [0.7],
        "FIELDS": names,
        "SIZE": [kind.itemsize for kind in kinds],
        "TYPE": [kind.kind.upper() for kind in kinds],
        "COUNT": [1] * len(names),
        "WIDTH": [1],
        "HEIGHT": [1],
        "VIEWPOINT": [0, 0, 0, 1, 0, 0, 0],
        "POINTS": [1],
        "DATA": ["binary"],
    }
    text = "".join(" ".join(map(str, [key, *values])) + "\n" for key, values in header.items())
    return text.encode() + point.tobytes() + b"\n"


def rates(path: Trajectory, times: Float[np.ndarray, "n"]) -> Float[np.ndarray, "n 6"]:
    """How fast x, y, heading, z, pitch and roll change."""
    before, after = (np.clip(times + step, path.times[0], path.end) for step in (-_GLANCE, _GLANCE))
    return (path.state(after) - path.state(before)) / np.maximum(after - before, 1e-6)[:, None]


def can_poses(ego: Trajectory, end: float, start_stamp: int, shift: Float[np.ndarray, "3"]) -> list[Row]:
    """The CAN bus's pose messages. Their vectors are in the ego frame, and acceleration includes gravity."""
    times = np.arange(round(end * _CAN_RATE) + 1) / _CAN_RATE
    world_from_ego, change = ego.pose(times), rates(ego, times)
    inner = np.clip(times, ego.times[0] + 2 * _GLANCE, ego.end - 2 * _GLANCE)
    speeding = (rates(ego, inner + _GLANCE) - rates(ego, inner - _GLANCE))[:, [0, 1, 3]] / (2 * _GLANCE)
    speeding[:, 2] += _GRAVITY
    acceleration, velocity = np.einsum("kni,nij->knj", [speeding, change[:, [0, 1, 3]]], world_from_ego[:, :3, :3])
    columns = {  # BEVFormer reads them by their order
        "accel": acceleration,
        "orientation": pose.to_quaternion(world_from_ego),
        "pos": world_from_ego[:, :3, 3] + shift,
        "rotation_rate": change[:, [5, 4, 2]],
        "utime": start_stamp + np.round(times * 1e6).astype(np.int64),
        "vel": velocity,
    }
    rows = zip(*(values.round(6).tolist() for values in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]
