"""One run as one nuScenes scene. Its pictures and boxes are the run's; lidar and grids are cast from its scene."""

import datetime
import itertools
import json
import threading
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import shapely
from jaxtyping import Float

from roadcast.exporting.annotations import Annotator
from roadcast.exporting.atlas import MARGIN, Slot
from roadcast.exporting.pictures import straighten, write_frames
from roadcast.exporting.sources import Selection
from roadcast.formats.nuscenes import schema, sensors
from roadcast.formats.nuscenes.expansion import Expansion
from roadcast.formats.nuscenes.index import Row
from roadcast.formats.nuscenes.origin import Origin, origin_file
from roadcast.formats.nuscenes.root_writer import SceneRows, grid_name
from roadcast.formats.nuscenes.sensors import LIDAR, LIDAR_RATE, RADARS, Sensor
from roadcast.formats.occ3d import write_occupancy
from roadcast.formats.run import Run
from roadcast.geometry import pose
from roadcast.geometry.camera import Camera, fit
from roadcast.pipeline.recordings import grids_of
from roadcast.pipeline.request import ViewSize
from roadcast.render import lidar
from roadcast.render.bodies import make_bodies
from roadcast.render.moment import Moment
from roadcast.render.observed import observed
from roadcast.render.voxelise import voxelise
from roadcast.render.world import World
from roadcast.scene.roadmap import RoadMap, areas_of

KEY_RATE = 2
_GATHERED = np.array([0, -4, -2, 2, 4])  # seconds from a grid to the places whose view its lidar mask joins


class Options(Selection):
    size: ViewSize | None
    key_frames_only: bool


def write_scene(root: Path, options: Options, slot: Slot, threads: int) -> SceneRows:
    """Writes the scene's own files, and returns its part of the shared ones."""
    return _Scene(root, options, slot).write(threads)


class _Scene:
    def __init__(self, root: Path, options: Options, slot: Slot) -> None:
        self.root, self.options, self.slot, self.run = root, options, slot, Run(slot.source.folder)
        self.scene, self.poses, self.shift = self.run.scene, self.run.labels("poses"), np.array(slot.shift)
        self.world, self.staging = World(self.scene, grids_of(self.scene)), threading.Lock()
        self.token, self.logfile = schema.token(slot.source.digest, slot.name), f"roadcast-{slot.name}"
        self.annotator = Annotator(self.run, self.world.agents, self.token, self.shift)
        self.keys = slot.source.frames_at(KEY_RATE).tolist()
        self.times = [self.poses[frame]["time"] for frame in self.keys]
        self.samples = {self.stamp(time): schema.token(self.token, "sample", time) for time in self.times}
        self.tables: dict[str, list[Row]] = defaultdict(list)
        self.cameras: list[Camera] = []

    def stamp(self, time: float) -> int:
        return self.slot.start + round(time * 1e6)

    def write(self, threads: int) -> SceneRows:
        pool = ThreadPoolExecutor(threads)
        try:
            films = [self._film(camera) for camera in self.run.rig]
            scans = self._add_sensor(LIDAR, self._lidar_times())
            jobs = [pool.submit(film) for film in films]
            jobs += [pool.submit(self._sweep, time, row) for time, row in scans if not row["is_key_frame"]]
            keys = [(time, row) for time, row in scans if row["is_key_frame"]]
            samples = list(pool.map(self._label, self.keys, *zip(*keys, strict=True)))
            for job in jobs:
                job.result()
        finally:
            pool.shutdown(cancel_futures=True)
        self.tables |= self.annotator.tables(samples)
        self.tables["lidarseg"] = [
            {"token": row["token"], "sample_data_token": row["token"], "filename": _lidarseg_name(row)}
            for _, row in keys
        ]
        silence = sensors.empty_radar_cloud()
        for _, row in itertools.chain(*(self._add_sensor(radar, self.times) for radar in RADARS)):
            self._save(row["filename"], silence)
        messages = sensors.can_poses(self.world.ego, self.times[-1], self.slot.start, self.shift)
        self._save(f"can_bus/{self.slot.name}_pose.json", json.dumps(messages).encode())
        self._describe()
        if not self.slot.draws_map:
            return SceneRows(self.tables, {}, [])
        expansion = Expansion(self._road(), self.slot.region, self.shift[:2], self.token)
        return SceneRows(self.tables, expansion.layers, expansion.drivable)

    def _save(self, name: str | Path, content: bytes) -> None:
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_bytes(content)

    def _add_sensor(
        self, sensor: Sensor, times: list[float], world_from_ego: pose.Pose | None = None
    ) -> list[tuple[float, Row]]:
        """Its rows in every table. Returns each time with its sample_data; a sweep belongs to the next sample."""
        channel, camera = sensor.channel, sensor.camera
        mount, stamps, records = schema.token(self.token, "mount", channel), list(self.samples), []
        (place,) = schema.placements(sensor.ego_from_sensor[None])
        self.tables["sensor"].append({"token": schema.token(channel), "channel": channel, "modality": sensor.modality})
        self.tables["calibrated_sensor"].append(
            {"token": mount, "sensor_token": schema.token(channel), **place}
            | {"camera_intrinsic": camera.matrix.tolist() if camera else []}
        )
        global_from_ego = pose.shift(*self.shift) @ (
            self.world.ego.pose(times) if world_from_ego is None else world_from_ego
        )
        for stamp, ego in zip(map(self.stamp, times), schema.placements(global_from_ego), strict=True):
            name, is_key = schema.token(self.token, channel, stamp - self.slot.start), stamp in self.samples
            self.tables["ego_pose"].append({"token": name, "timestamp": stamp, **ego})
            file = f"{channel}/{self.logfile}__{channel}__{stamp}.{sensor.suffix}"
            records.append(
                {
                    "token": name,
                    "sample_token": self.samples[stamps[np.searchsorted(stamps, stamp)]],
                    "ego_pose_token": name,
                    "calibrated_sensor_token": mount,
                    "timestamp": stamp,
                    "fileformat": sensor.suffix[:3],
                    "is_key_frame": is_key,
                    "height": camera.height if camera else 0,
                    "width": camera.width if camera else 0,
                    "filename": f"samples/{file}" if is_key else f"sweeps/{file}",
                }
            )
        self.tables["sample_data"] += schema.linked(records)
        return list(zip(times, records, strict=True))

    def _film(self, lens: Camera) -> Callable[[], None]:
        """Adds a camera's rows, and returns the call that writes its pictures."""
        pinhole, unbend = straighten(lens)
        camera = pinhole.resized(self.options.size or lens.size)
        self.cameras.append(camera)
        frames = self.keys if self.options.key_frames_only else list(range(self.keys[-1] + 1))
        world_from_camera = np.array([self.poses[frame]["world_from_camera"][camera.name] for frame in frames])
        records = self._add_sensor(
            Sensor(camera.name, "camera", camera.ego_from_camera, camera),
            [self.poses[frame]["time"] for frame in frames],
            world_from_camera @ pose.invert(camera.ego_from_camera),  # a real photo has a pose of its own
        )
        files = {frame: self.root / row["filename"] for frame, (_, row) in zip(frames, records, strict=True)}
        return lambda: write_frames(self.run, camera.name, files, lambda picture: fit(unbend(picture), camera.size))

    def _lidar_times(self) -> list[float]:
        times = self.times[:1]
        for before, after in itertools.pairwise(self.times):
            steps = 1 if self.options.key_frames_only else round((after - before) * LIDAR_RATE)
            times += np.linspace(before, after, steps + 1)[1:].tolist()
        return times

    def _scan(self, time: float, record: Row) -> tuple[Moment, Float[np.ndarray, "n 5"], np.ndarray]:
        roadside = make_bodies([], (), ()) if self.scene.photos else None  # none is made up for a real place
        with self.staging:
            near = self.world.agents.present(time, self.world.ego.state(time)[:2], MARGIN)
            moment = self.world.at(time, roadside, near)
        cloud, classes = sensors.lidar_cloud(lidar.fire(moment))
        self._save(record["filename"], cloud.tobytes())
        return moment, cloud, classes

    def _sweep(self, time: float, record: Row) -> None:
        """Returns nothing, so that finished jobs hold no points."""
        self._scan(time, record)

    def _label(self, frame: int, time: float, record: Row) -> dict[str, Row]:
        """Writes a key frame's sweep, its points' classes and its grid, and returns its boxes."""
        moment, cloud, classes = self._scan(time, record)
        self._save(_lidarseg_name(record), classes.tobytes())
        visits = pose.invert(moment.world_from_ego) @ self.world.ego.pose(time + _GATHERED) @ LIDAR.ego_from_sensor
        labels = voxelise(moment)
        masks = observed(labels, np.unique(visits[:, :3, 3].round(2), axis=0), self.cameras)
        write_occupancy(self.root / grid_name(self.slot.name, record["sample_token"]), labels, *masks)
        points = pose.apply(moment.world_from_ego @ LIDAR.ego_from_sensor, cloud[:, :3])
        return self.annotator.annotate(frame, moment, record["sample_token"], points)

    def _road(self) -> RoadMap:
        """The map, with the road and pavements that are drawn where it has none."""
        world, road = self.world, self.scene.map
        drivable, walkways = (
            areas_of(shapely.transform(shape, lambda points: points + world.origin))
            for shape in (world.road, world.walkway - world.road)
        )
        return road.model_copy(update={"drivable": drivable, "walkways": road.walkways or walkways})

    def _describe(self) -> None:
        scene, slot, log, tokens = self.scene, self.slot, schema.token(self.token, "log"), list(self.samples.values())
        words = [scene.time_of_day.title(), scene.weather, scene.story.sentence if scene.story else None]
        date = datetime.datetime.fromtimestamp(slot.start / 1e6, datetime.UTC).date().isoformat()
        self.tables["log"] = [
            {"token": log, "logfile": self.logfile, "vehicle": "roadcast", "date_captured": date}
            | {"location": schema.LOCATIONS[scene.map.keep]}
        ]
        self.tables["scene"] = [
            {"token": self.token, "log_token": log, "name": slot.name, "description": ", ".join(filter(None, words))}
            | {"nbr_samples": len(tokens), "first_sample_token": tokens[0], "last_sample_token": tokens[-1]}
        ]
        self.tables["sample"] = schema.linked(
            [{"token": name, "timestamp": stamp, "scene_token": self.token} for stamp, name in self.samples.items()]
        )
        origin = Origin(
            shift=slot.shift,
            region=slot.region,
            setting=scene.map.setting,
            ego_size=scene.ego.size,
            tracks={self.annotator.instance(track.id): track.id for track in scene.agents},
            **{field: getattr(scene, field) for field in ("weather", "time_of_day", "seed", "rear_axle_offset")},
        )
        self._save(origin_file(Path(), slot.name), origin.model_dump_json().encode())


def _lidarseg_name(record: Row) -> str:
    return f"lidarseg/{schema.VERSION}/{record['token']}_lidarseg.bin"
