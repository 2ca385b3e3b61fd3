"""A run's boxes as nuScenes' instances and annotations."""

from collections import defaultdict

import numpy as np
from jaxtyping import Float

from roadcast.formats.nuscenes import schema
from roadcast.formats.nuscenes.index import Row
from roadcast.formats.nuscenes.sensors import rates
from roadcast.formats.run import Run
from roadcast.geometry import boxes, pose
from roadcast.render.agents import Agents
from roadcast.render.catalogue import SHAPES
from roadcast.render.moment import Moment

_MOVING = 0.3  # m/s
_RIDERLESS = (SHAPES["parked_bicycle"], SHAPES["parked_motorcycle"])


class Annotator:
    """`key` is the scene's token, and `shift` takes its coordinates to the tables'."""

    def __init__(self, run: Run, agents: Agents, key: str, shift: Float[np.ndarray, "3"]) -> None:
        self._agents, self._key, self._shift = agents, key, shift
        self._boxes, self._sightings = defaultdict(list), defaultdict(list)
        for box in run.labels("boxes3d"):
            self._boxes[box["frame"]].append(box)
        for box in run.labels("boxes2d"):
            self._sightings[box["frame"], box["track"]].append(box)

    def annotate(self, frame: int, moment: Moment, sample: str, points: Float[np.ndarray, "n 3"]) -> dict[str, Row]:
        """Each track's box in one sample, whose lidar `points` are in the scene's coordinates."""
        points = points[np.argsort(points[:, 0])]
        rows = {}
        for box in self._boxes.get(frame, ()):
            track, (length, width, height), centre = box["track"], box["size"], box["centre"]
            first, last = np.searchsorted(points[:, 0], centre[0] + np.linalg.norm(box["size"]) * np.array([-0.5, 0.5]))
            inside = boxes.contains(
                pose.from_quaternion(box["rotation"], centre), np.array(box["size"]), points[first:last]
            )
            rows[track] = {
                "token": schema.token(sample, "annotation", track),
                "sample_token": sample,
                "instance_token": self.instance(track),
                "visibility_token": schema.visibility_token(self._visible(frame, track)),
                "attribute_tokens": [schema.token(name) for name in self._attributes(track, moment.time)],
                "translation": (centre + self._shift).round(6).tolist(),
                "size": [width, length, height],
                "rotation": box["rotation"],
                "num_lidar_pts": int(inside.sum()),
                "num_radar_pts": 0,
            }
        return rows

    def instance(self, track: str) -> str:
        return schema.token(self._key, "instance", track)

    def _visible(self, frame: int, track: str) -> float:
        """Over the cameras that show it, each by the area of its box."""
        sightings = self._sightings.get((frame, track), ())
        areas = [(right - left) * (bottom - top) for left, top, right, bottom in (box["box"] for box in sightings)]
        return sum(area * box["visible"] for area, box in zip(areas, sightings, strict=True)) / max(1, sum(areas))

    def _attributes(self, track: str, time: float) -> list[str]:
        """As it is drawn: a parked vehicle has its lights off, and a low two-wheeler has no rider."""
        index = self._agents.ids[track]
        category, body = self._agents.tracks[index].category, self._agents.bodies[index]
        if category in ("others", "barrier", "traffic_cone"):
            return []
        if category in ("bicycle", "motorcycle"):
            return ["cycle.without_rider" if tuple(body["parts"]) in _RIDERLESS else "cycle.with_rider"]
        moving = np.hypot(*rates(self._agents.paths[index], np.array([time]))[0, :2]) > _MOVING
        if category == "pedestrian":
            return ["pedestrian.moving" if moving else "pedestrian.standing"]
        return ["vehicle.moving" if moving else "vehicle.stopped" if body["running"] else "vehicle.parked"]

    def tables(self, samples: list[dict[str, Row]]) -> dict[str, list[Row]]:
        """Links each track's annotations, given those of every sample in order."""
        instances, annotations = [], []
        for track in self._agents.tracks:
            if found := [sample[track.id] for sample in samples if track.id in sample]:
                rows = schema.linked(found)
                annotations += rows
                instances.append(
                    {
                        "token": self.instance(track.id),
                        "category_token": schema.token(schema.CATEGORY_OF[track.category]),
                        "nbr_annotations": len(rows),
                        "first_annotation_token": rows[0]["token"],
                        "last_annotation_token": rows[-1]["token"],
                    }
                )
        return {"instance": instances, "sample_annotation": annotations}
