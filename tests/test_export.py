"""Roots are read here with json and scipy alone, and by nuscenes-devkit if ROADCAST_DEVKIT names its Python."""

import json
import os
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from pycocotools import mask as rle
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from scipy.spatial.transform import Rotation

import roadcast
from roadcast import export_coco, export_nuscenes
from roadcast.api.exporting import describe_export
from roadcast.cli import main
from roadcast.exporting import atlas, workers
from roadcast.exporting.sources import Selection, gather
from roadcast.formats.coco import describe_mask
from roadcast.formats.nuscenes import expansion, maps, mask
from roadcast.geometry import grid, rig
from roadcast.render.observed import observed
from roadcast.render.voxelise import voxelise
from roadcast.scene.classes import FREE, MANMADE, ROAD
from roadcast.scene.roadmap import RoadMap, union

TABLES = "attribute calibrated_sensor category ego_pose instance log map sample sample_annotation sample_data scene"
SMALL = {"model": "draft", "cameras": ["CAM_FRONT"], "size": (224, 128)}
LIDARSEG_CAR, LIDARSEG_ROAD = 17, 24


class Root:
    def __init__(self, folder):
        self.folder, self.rows = folder, {}
        for name in [*TABLES.split(), "sensor", "visibility"]:
            setattr(self, name, json.loads((folder / "v1.0-trainval" / f"{name}.json").read_text()))
            self.rows[name] = {row["token"]: row for row in getattr(self, name)}

    def origin(self, scene):
        return json.loads((self.folder / "origins" / f"{scene['name']}.json").read_text())

    def samples(self, scene):
        return [row for row in self.sample if row["scene_token"] == scene["token"]]

    def record(self, sample, channel):
        mine = (row for row in self.sample_data if row["sample_token"] == sample["token"] and row["is_key_frame"])
        return next(row for row in mine if f"/{channel}/" in row["filename"])

    def boxes(self, sample):
        tracks = self.origin(self.rows["scene"][sample["scene_token"]])["tracks"]
        mine = (row for row in self.sample_annotation if row["sample_token"] == sample["token"])
        return {tracks[row["instance_token"]]: row for row in mine}

    def chain(self, record):
        return [self.rows[name][record[f"{name}_token"]] for name in ("calibrated_sensor", "ego_pose")]

    def points(self, record):
        """In the global frame."""
        mount, ego = self.chain(record)
        return outward(ego, outward(mount, np.fromfile(self.folder / record["filename"], "<f4").reshape(-1, 5)[:, :3]))

    def project(self, record, points):
        mount, ego = self.chain(record)
        u, v, depth = (inward(mount, inward(ego, points)) @ np.transpose(mount["camera_intrinsic"])).T
        return np.array([u / depth, v / depth, depth])

    def picture(self, record):
        with Image.open(self.folder / record["filename"]) as image:
            return np.array(image).astype(int)

    def grid(self, scene, sample):
        with np.load(self.folder / "gts" / scene["name"] / sample["token"] / "labels.npz") as file:
            return dict(file)


def outward(row, points):
    return Rotation.from_quat(row["rotation"], scalar_first=True).apply(points) + row["translation"]


def inward(row, points):
    return Rotation.from_quat(row["rotation"], scalar_first=True).inv().apply(np.subtract(points, row["translation"]))


def half_size(box):
    return np.array(box["size"])[[1, 0, 2]] / 2


def corners(box):
    return outward(box, (np.argwhere(np.ones((2, 2, 2))) * 2 - 1) * half_size(box))


def under(picture, u, v, depth):
    """The pixels under those points that fall in the picture, and which do."""
    shown = (depth > 1) & (u > 0) & (u < picture.shape[1] - 1) & (v > 0) & (v < picture.shape[0] - 1)
    return picture[v[shown].round().astype(int), u[shown].round().astype(int)], shown


def assert_lidar_fits(run, camera, frame, projected):
    """The lidar stands above the camera, and sees a little that is hidden from it."""
    drawn, shown = under(run.depth(camera, frame), *projected)
    assert shown.sum() > 1000
    assert np.isclose(drawn, projected[2][shown], rtol=0.08).mean() > 0.9


def assert_box_fits(run, camera, frame, track, pixels):
    """Every pixel of the track lies within its box's outline."""
    number = next(int(number) for number, name in run.labels("instances").items() if name == track)
    rows, columns = np.nonzero(run.instances(camera, frame) == number)
    assert shapely.contains_xy(shapely.MultiPoint(np.transpose(pixels)).convex_hull.buffer(0.1), columns, rows).all()
    return len(rows)


def edit_report(folder, **fields):
    file = folder / "report.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | fields))


def files_of(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """A folder as a batch leaves it: a turn at a junction, and a highway that lies beside it on the map."""
    folder = tmp_path_factory.mktemp("runs")
    (folder / ".unfinished" / "cameras").mkdir(parents=True)
    for stray in ("index.json", ".unfinished/report.json"):
        (folder / stray).write_text("{}")
    scene = roadcast.make_scene("we turn left at a crossroads with traffic lights, in heavy traffic", seed=1)
    turning = next(row[0] for row in scene.ego.states if abs(row[3] - scene.ego.states[0][3]) > 0.3)
    options = SMALL | {"cameras": ["CAM_FRONT", "CAM_BACK_LEFT"], "start": turning}
    return [
        roadcast.generate(scene=scene, out=folder / "a", frames=12, **options),
        roadcast.generate("a truck cuts in on a foggy highway at dusk", out=folder / "b", frames=6, **SMALL),
    ]


@pytest.fixture(scope="module")
def root(runs, tmp_path_factory):
    return Root(export_nuscenes(runs[0].folder.parent, tmp_path_factory.mktemp("export") / "root").folder)


@pytest.fixture(scope="module")
def coco(runs, tmp_path_factory):
    return export_coco(runs, tmp_path_factory.mktemp("export") / "coco", validation=0).folder


@pytest.fixture(scope="module")
def tiny(tmp_path_factory, scene_of):
    return roadcast.generate(scene=scene_of((12, 0)), out=tmp_path_factory.mktemp("tiny") / "run", frames=1, **SMALL)


@pytest.fixture
def copies(tiny, tmp_path):
    return lambda count: [shutil.copytree(tiny.folder, tmp_path / "runs" / str(number)) for number in range(count)]


def key_frames(root, runs):
    for scene, run in zip(root.scene, runs, strict=True):
        for number, sample in enumerate(root.samples(scene)):
            yield scene, run, 5 * number, sample


def test_every_token_leads_somewhere_and_chains_run_in_time(root):
    for name, rows in root.rows.items():
        assert len(rows) == len(getattr(root, name)) > 0
        for row in rows.values():
            for field in (field for field in row if field.endswith(("_token", "_tokens"))):
                table = field.rpartition("_")[0].removeprefix("first_").removeprefix("last_")
                targets = root.rows["sample_annotation" if table == "annotation" else table]
                assert set(np.atleast_1d(row[field])) <= targets.keys()
            if row.get("next"):
                assert rows[row["next"]]["prev"] == row["token"]
                assert rows[row["next"]].get("timestamp", 1) > row.get("timestamp", 0)
    assert all((root.folder / row["filename"]).is_file() for row in root.sample_data + root.map)
    stamps = [row["timestamp"] for row in root.sample]
    assert np.diff(stamps[:3]).tolist() == [500_000] * 2
    assert stamps == sorted(stamps)
    for row in root.sample_data:
        assert 0 <= root.rows["sample"][row["sample_token"]]["timestamp"] - row["timestamp"] < 500_000
    channels = [row["filename"].split("/")[1] for row in root.sample_data if root.scene[0]["name"] in row["filename"]]
    assert [channels.count(name) for name in ("LIDAR_TOP", "CAM_FRONT", "RADAR_BACK_LEFT")] == [21, 11, 3]
    assert sorted(scene["name"] for scene in root.scene) == ["scene-0001", "scene-0003"]  # of train, and of val


def test_boxes_and_lidar_fall_on_the_right_pixels(root, runs):
    boxed = 0
    for _, run, frame, sample in key_frames(root, runs):
        points, boxes = root.points(root.record(sample, "LIDAR_TOP")), root.boxes(sample)
        for camera in run.cameras:
            record = root.record(sample, camera)
            assert np.abs(root.picture(record) - list(run.frames(camera))[frame]).mean() < 1.5
            assert_lidar_fits(run, camera, frame, root.project(record, points))
            for box in run.labels("boxes2d"):
                if (box["camera"], box["frame"]) == (camera, frame):
                    *pixels, depths = root.project(record, corners(boxes[box["track"]]))
                    boxed += assert_box_fits(run, camera, frame, box["track"], pixels) if depths.min() > 0 else 0
    assert boxed > 500


def test_sweeps_have_nuscenes_axes_and_their_points_are_counted_and_labelled(root):
    sample = root.sample[0]
    record = root.record(sample, "LIDAR_TOP")
    cloud, points = np.fromfile(root.folder / record["filename"], "<f4").reshape(-1, 5), root.points(record)
    assert np.allclose(outward(root.chain(record)[0], [[1, 0, 0], [0, 1, 0]]), [[0.94, -1, 1.84], [1.94, 0, 1.84]])
    elevations = np.degrees(np.arcsin(cloud[:, 2] / np.linalg.norm(cloud[:, :3], axis=1)))
    assert np.allclose(elevations, -30.67 + cloud[:, 4] * 4 / 3, atol=0.02)
    classes = np.fromfile(root.folder / f"lidarseg/v1.0-trainval/{record['token']}_lidarseg.bin", np.uint8)
    on_road = cloud[classes == LIDARSEG_ROAD, 3]
    assert on_road.max() > 3 * np.median(on_road) > 0  # paint
    boxed = np.zeros(len(points), bool)
    for box in root.boxes(sample).values():
        inside = (np.abs(inward(box, points)) <= half_size(box)).all(axis=1)
        assert inside.sum() == box["num_lidar_pts"]
        boxed |= inside
    assert boxed[classes == LIDARSEG_CAR].mean() > 0.99
    assert not boxed[classes == LIDARSEG_ROAD].any()


def test_grids_agree_with_the_lidar_and_the_boxes(root, runs):
    scene, _, _, sample = next(key_frames(root, runs))
    record, labels = root.record(sample, "LIDAR_TOP"), root.grid(scene, sample)
    ego = root.chain(record)[1]
    cells = np.floor((inward(ego, root.points(record)) - grid.MINIMUM) / grid.VOXEL).astype(int)
    cells = tuple(cells[((cells >= 0) & (cells < grid.SHAPE)).all(axis=1)].T)
    assert (labels["semantics"][cells] != FREE).mean() > 0.9
    assert labels["mask_lidar"][cells].mean() > 0.9
    assert 0 < labels["mask_camera"].sum() < labels["mask_lidar"].sum() / 2
    things = outward(ego, grid.centres(np.argwhere(labels["semantics"] < ROAD)))
    outside = [(np.abs(inward(box, things)) - half_size(box)).max(axis=1) for box in root.boxes(sample).values()]
    assert np.min(outside, axis=0).max() < 0.35
    frame = json.loads((root.folder / "annotations.json").read_text())["scene_infos"][scene["name"]][sample["token"]]
    assert frame["ego_pose"]["translation"] == ego["translation"]
    assert (root.folder / frame["gt_path"]).is_file()
    assert len(frame["camera_sensor"]) == 2
    view = frame["camera_sensor"]["CAM_FRONT"]
    assert root.folder / "samples" / view["img_path"] == root.folder / root.record(sample, "CAM_FRONT")["filename"]
    assert np.shape(view["intrinsics"]) == (3, 3)


def test_masks_follow_the_rays(front):
    labels = np.full(grid.SHAPE, FREE, np.uint8)
    labels[..., 2], labels[150, 90:110, 3:] = ROAD, MANMADE  # a wall 20 m ahead
    lidar, camera = observed(labels, np.array([[0.94, 0, 1.84]]), [front])
    assert camera[125:150, 92:108, 2].all()
    assert camera[150, 90:110, 3:12].all()
    assert camera[130, 100, 4]
    assert not lidar[151:, 92:108].any()
    assert not lidar[..., :2].any()
    assert lidar[:85, :, 2].all()
    assert not camera[:100].any()
    assert observed(labels, np.array([[0.94, 0, 1.84], [50, 0, 1.84]]), [])[0][151:, 92:108, 2].all()


def test_the_can_bus_follows_the_poses(root):
    scene = root.scene[0]
    messages = json.loads((root.folder / "can_bus" / f"{scene['name']}_pose.json").read_text())
    assert list(messages[0]) == ["accel", "orientation", "pos", "rotation_rate", "utime", "vel"]
    before, now, after = (root.chain(root.record(sample, "LIDAR_TOP"))[1] for sample in root.samples(scene))
    message = next(row for row in messages if row["utime"] == now["timestamp"])
    assert np.allclose([*message["pos"], *message["orientation"]], now["translation"] + now["rotation"], atol=1e-5)
    start, end = inward(now, [before["translation"], after["translation"]])
    assert np.allclose(message["vel"], end - start, atol=0.3)
    sideways = message["vel"][0] * message["rotation_rate"][2]
    assert sideways > 0.5
    assert np.allclose(message["accel"][1:], [sideways, 9.81], atol=0.5)


def test_each_drive_lies_on_its_own_part_of_the_map(root, runs):
    (row,) = root.map
    with Image.open(root.folder / row["filename"]) as image:
        white = np.array(image) == 255
    for scene, run in zip(root.scene, runs, strict=True):
        origin = root.origin(scene)
        spots = np.random.default_rng(0).uniform(origin["region"][:2], origin["region"][2:], (5000, 2))
        columns, rows = np.round((spots + origin["shift"][:2]) * 10).astype(int).T
        road = shapely.contains_xy(union(run.scene.map.drivable), *spots.T)
        assert (white[-rows, columns] != road).sum() < 0.04 * road.sum()
    layers = json.loads((root.folder / "maps/expansion/boston-seaport.json").read_text())
    assert layers["canvas_edge"] == [side / 10 for side in white.shape[::-1]]
    assert [row["stop_line_type"] for row in layers["stop_line"]] == ["TRAFFIC_LIGHT"] * 4
    assert sum(row["is_intersection"] for row in layers["road_segment"]) == 1
    assert all(layers[name] for name in ("lane", "lane_connector", "road_divider", "lane_divider", "ped_crossing"))


def test_the_importer_reads_back_the_same_scene(root, runs):
    for row, run in zip(root.scene, runs, strict=True):
        scene, back, region = run.scene, roadcast.read_nuscenes(root.folder, row["name"]), root.origin(row)["region"]
        assert (back.weather, back.time_of_day, back.seed) == (scene.weather, scene.time_of_day, scene.seed)
        assert len(back.photos) == len(run.cameras) * len(back.occupancy) == len(run.cameras) * row["nbr_samples"]
        for old, new in zip(rig.clockwise(run.rig), back.rig, strict=True):
            assert (old.name, old.size, old.intrinsics) == (new.name, new.size, new.intrinsics)
            assert np.allclose(old.ego_from_camera, new.ego_from_camera)
        tracks = {track.id: track for track in scene.tracks}
        assert {box["track"] for box in run.labels("boxes3d") if box["frame"] == 0} < {new.id for new in back.tracks}
        for new in back.tracks:
            old, times = tracks[new.id], [time for time in (0, 0.5, 1) if new.exists_at(time)]
            assert new.category == old.category
            assert np.allclose(new.size, old.size, atol=1e-3)
            assert np.allclose(new.trajectory().pose(times), old.trajectory().pose(times), atol=1e-3)
        kept = shapely.box(*region)
        for layer in ("drivable", "walkways", "crossings"):
            old, new = (union(getattr(one.map, layer)) for one in (scene, back))
            assert ((old & kept) ^ new).area <= 1e-3 * new.area
        for paths in (
            lambda road: [lane.centre for lane in road.lanes],
            lambda road: [line.points for line in road.lines if line.kind == "divider"],
        ):
            old, new = (shapely.MultiLineString(paths(one.map)).segmentize(1) for one in (scene, back))
            assert (old & kept).hausdorff_distance(new) < 0.1
        lanes = {lane.id: lane for lane in back.map.lanes}
        joints = [(lane.centre[-1], lanes[name].centre[0]) for lane in lanes.values() for name in lane.successors]
        ends = [lane for lane in scene.map.lanes if kept.contains(shapely.Point(lane.centre[-1]))]
        assert len(joints) == sum(len(lane.successors) for lane in ends)
        assert all(np.allclose(*joint, atol=0.02) for joint in joints)


def test_attributes_visibility_and_velocities(scene_of, tmp_path):
    scene = scene_of((14, 0, 4), (30, 0), (12, -8), (-150, 0), (9, 4), (9, -4), (20, 6))
    kinds = {"a4": ("pedestrian", (0.6, 0.6, 1.7)), "a5": ("bicycle", (1.7, 0.6, 1)), "a6": ("barrier", (1, 2, 1))}
    tracks = [
        track.model_copy(update=dict(zip(("category", "size"), kinds.get(track.id, ()), strict=False)))
        for track in scene.tracks
    ]
    road = RoadMap(lanes=[{"id": "lane", "centre": [(0, 0), (99, 0)]}])
    run = roadcast.generate(scene=scene.replace(tracks=tracks, map=road), out=tmp_path / "run", frames=6, **SMALL)
    root = Root(export_nuscenes(run, tmp_path / "root", key_frames_only=True).folder)
    first, second = map(root.boxes, root.sample)
    names = {
        track: [root.rows["attribute"][name]["name"] for name in box["attribute_tokens"]]
        for track, box in first.items()
    }
    assert names == {
        "a0": ["vehicle.moving"],
        "a1": ["vehicle.stopped"],
        "a2": ["vehicle.parked"],
        "a3": ["vehicle.parked"],
        "a4": ["pedestrian.standing"],
        "a5": ["cycle.without_rider"],
        "a6": [],
    }
    assert first["a3"]["num_lidar_pts"] == 0  # too far away, so the evaluation ignores it
    assert (first["a0"]["visibility_token"], first["a1"]["visibility_token"]) == ("4", "1")
    assert first["a0"]["next"] == second["a0"]["token"]
    assert np.allclose(np.subtract(second["a0"]["translation"], first["a0"]["translation"]) / 0.5, [4, 0, 0])
    assert not (root.folder / "sweeps").exists()


def test_a_bent_lens_far_from_the_origin_at_an_odd_rate(scene_of, front, tmp_path):
    """A small red bus, which fills its box's corners, near the picture's edge, where the lens moves it most."""
    far = [
        track.model_copy(update={"states": [[t, x + 12e3, y - 4e6, 0] for t, x, y, _ in track.states]})
        for track in scene_of((17, 7), speed=1, category="bus").tracks
    ]
    far[1] = far[1].model_copy(update={"colour": (255, 0, 0)})
    lens = front.model_copy(update={"distortion": (-0.25, 0.05, 0.01, 0, 0)})
    scene = roadcast.Scene(tracks=far, rig=[lens], map=RoadMap(keep="left", setting="country"))
    run = roadcast.generate(scene=scene, out=tmp_path / "run", frames=9, fps=7, **SMALL)
    root = Root(export_nuscenes(run, tmp_path / "root", size="800x450", key_frames_only=True).folder)
    assert np.diff([sample["timestamp"] for sample in root.sample]).tolist() == [571_429, 428_571]
    record = root.record(root.sample[-1], "CAM_FRONT")
    picture = root.picture(record)
    assert picture.shape == (record["height"], record["width"], 3) == (450, 800, 3)
    columns = np.flatnonzero((picture[:, :400, 0] > 1.5 * picture[:, :400, 1:].max(axis=2) + 10).any(axis=0))
    across = root.project(record, corners(root.boxes(root.sample[-1])["a0"]))[0]
    assert np.allclose(columns[[0, -1]], [across.min(), across.max()], atol=8)
    assert np.allclose(root.chain(record)[1]["translation"], [101, 100, 0], atol=1)
    back = roadcast.read_nuscenes(root.folder, "scene-0001")
    assert (root.log[0]["location"], back.map.keep) == ("singapore-onenorth", "left")
    assert union(back.map.drivable).contains(shapely.Point(12e3, -4e6))


def test_a_scenes_own_voxels_are_scanned_and_kept(scene_of, tmp_path):
    scene = scene_of((12, 3), speed=4)
    labels = voxelise(roadcast.Renderer(scene_of(), []).world.at(0))
    labels[150, 90:110, 3:10] = MANMADE  # a wall across the road, 20 m ahead
    roadcast.write_occupancy(tmp_path / "grid.npz", labels)
    scene = scene.replace(occupancy=[{"time": 0, "file": tmp_path / "grid.npz"}])
    run = roadcast.generate(scene=scene, out=tmp_path / "run", frames=2, fps=2, **SMALL)
    root = Root(export_nuscenes(run, tmp_path / "root", key_frames_only=True).folder)
    sample = root.sample[1]
    points = root.points(root.record(sample, "LIDAR_TOP"))
    assert_lidar_fits(run, "CAM_FRONT", 1, root.project(root.record(sample, "CAM_FRONT"), points))
    semantics = root.grid(root.scene[0], sample)["semantics"]
    assert (semantics[145, 90:110, 3:10] == MANMADE).all()
    assert (semantics == 4).sum() > 50


@pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")
def test_pycocotools_reads_the_runs_masks_and_boxes(coco, runs):
    dataset = COCO(coco / "annotations/instances_train.json")
    assert len(dataset.imgs) == len(list((coco / "train").iterdir())) == 3 * 2 + 2
    assert list(dataset.anns) == list(range(1, len(dataset.dataset["annotations"]) + 1))
    for image in dataset.imgs.values():
        number, _, rest = Path(image["file_name"]).stem.partition("_")
        run, camera, frame = runs[int(number) - 1], rest[:-7], int(rest[-6:])
        painted, kinds = np.zeros((image["height"], image["width"])), {t.id: t.category for t in run.scene.tracks}
        for row in dataset.imgToAnns[image["id"]]:
            painted += dataset.annToMask(row).astype(int) * row["instance_id"]
            assert dataset.cats[row["category_id"]]["name"] == kinds[row["track"]]
        assert (painted == run.instances(camera, frame)).all()
    labels = list(dataset.anns.values())
    assert len(labels) > 20
    masks = [dataset.annToRLE(row) for row in labels]
    assert rle.toBbox(masks).tolist() == [row["bbox"] for row in labels]
    assert [rle.area(one) for one in masks] == [row["area"] for row in labels]
    for kind in ("bbox", "segm"):
        answers = [row | {"segmentation": one, "score": 1} for row, one in zip(labels, masks, strict=True)]
        evaluation = COCOeval(dataset, dataset.loadRes(answers), kind)
        evaluation.evaluate(), evaluation.accumulate(), evaluation.summarize()
        assert evaluation.stats[0] == pytest.approx(1)
    assert not COCO(coco / "annotations/instances_val.json").imgs


@pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")
@given(arrays(bool, st.tuples(st.integers(1, 6), st.integers(1, 6))).filter(np.any))
def test_any_mask_survives_its_encoding(pixels):
    described = json.loads(json.dumps(describe_mask(pixels)))
    encoded = rle.frPyObjects(described["segmentation"], *pixels.shape)
    assert (rle.decode(encoded) == pixels).all()
    assert (rle.toBbox(encoded).tolist(), rle.area(encoded)) == (described["bbox"], described["area"])


@given(st.lists(st.tuples(st.floats(0.01, 40), st.floats(-3, 3)), min_size=1, max_size=12))
def test_arcs_follow_any_path(steps):
    lengths, turns = np.transpose(steps)
    bends = np.r_[0, np.cumsum(lengths * np.exp(1j * np.cumsum(turns)))]
    path = shapely.LineString(np.c_[bends.real, bends.imag]).segmentize(2)
    arcs = expansion._arcs(shapely.get_coordinates(path) @ [1, 1j])
    for arc in arcs:
        assert np.allclose(maps._arc_points(arc)[-1], arc["end_pose"][:2], atol=0.01)
    rebuilt = shapely.LineString(np.vstack([maps._arc_points(arc) for arc in arcs]))
    assert rebuilt.hausdorff_distance(path) < 0.15


def test_the_mask_has_no_seams_between_its_bands(tmp_path, monkeypatch):
    monkeypatch.setattr(mask, "_BAND", 1400)
    ring = shapely.Point(8, 15).buffer(6) - shapely.Point(8, 15).buffer(3)
    mask.write_mask(tmp_path / "mask.png", (20, 30), [ring])
    with Image.open(tmp_path / "mask.png") as image:
        white = np.array(image) == 255
    rows, columns = np.indices(white.shape)
    distances = np.abs(np.hypot(columns - 80, 300 - rows - 150) - 45)
    assert white[distances < 14].all()
    assert not white[distances > 16].any()


def test_many_scenes_get_distinct_names_and_places(tiny, caplog):
    (source,) = gather(tiny, Selection(validation=0, labels="exact"))
    spans = np.random.default_rng(0).uniform(0, 400, (900, 2)).tolist()
    sources = [
        replace(source, ground=str(n), bounds=(0, 0, *span), split="val" if n < 100 else "train")
        for n, span in enumerate(spans)
    ]
    slots, canvases = atlas.arrange(sources)
    assert len({slot.name for slot in slots}) == 900
    assert "Only 685 of the 800" in caplog.text
    tiles = shapely.box(*np.transpose([np.add(slot.region, slot.shift[:2] * 2) for slot in slots]))
    assert shapely.STRtree(tiles).query(tiles, "dwithin", 5).shape[1] == 900
    canvas = shapely.box(0, 0, *canvases["boston-seaport"])
    assert shapely.covers(canvas, tiles).all()
    assert shapely.area(tiles).sum() > 0.8 * canvas.area
    first, second = atlas.arrange([source, source])[0]
    assert (first.shift, first.draws_map, second.draws_map) == (second.shift, True, False)
    with pytest.raises(roadcast.InputError, match="over the limit of 5000"):
        atlas.arrange([replace(source, bounds=(0, 0, 0, 6000))])


def test_variations_of_a_scene_share_a_split(copies):
    folders = copies(8)
    for number, folder in enumerate(folders):
        scene = roadcast.load_scene(folder).replace(seed=number // 2, weather=("clear", "snow")[number % 2])
        roadcast.save_scene(scene, folder / "scene.json", overwrite=True)
    splits = [source.split for source in gather(folders * 2, Selection(validation=0.25, labels="exact"))]
    assert splits[::2] == splits[1::2]
    assert sorted(splits) == ["train"] * 6 + ["val"] * 2


def test_any_number_of_cores_writes_the_same_bytes(copies, tmp_path, monkeypatch):
    folders, written = copies(4), []
    monkeypatch.setattr(workers, "_WORTH_PROCESSES", 0)
    for cores in (1, 4):  # the second makes two runs with four threads, and two in processes of two threads
        monkeypatch.setattr(workers, "cores", lambda cores=cores: cores)
        written.append(files_of(export_nuscenes(folders, tmp_path / "root", overwrite=True).folder))
    assert written[0] == written[1]
    assert len(Root(tmp_path / "root").rows["sample_annotation"]) == 4


@pytest.mark.parametrize("export", [export_nuscenes, export_coco])
def test_only_exact_labels_are_taken_unasked_and_licences_are_repeated(export, copies, tmp_path, caplog):
    good, partial = copies(2)
    edit_report(good, model={"name": "small", "licence": "CC-BY-NC-SA-4.0"})
    edit_report(partial, labels="partial", story={"licence": "ODbL-1.0"})
    with pytest.raises(roadcast.InputError, match="pass --labels partial"):
        export([good, partial], tmp_path / "out")
    result = export(good.parent, tmp_path / "out")
    assert [run["run"] for run in result.report["runs"]] == ["0"]
    assert "It is left out" in caplog.text
    assert "CC-BY-NC-SA-4.0" in describe_export(result)
    export(good.parent, tmp_path / "out", labels="partial", overwrite=True)
    assert json.loads((tmp_path / "out/roadcast.json").read_text())["licences"] == ["CC-BY-NC-SA-4.0", "ODbL-1.0"]


@pytest.mark.parametrize("export", [export_nuscenes, export_coco])
def test_mistakes_name_their_cause_and_change_nothing(export, copies, tmp_path):
    def refusal(runs, out=tmp_path / "out", **options):
        with pytest.raises(roadcast.InputError) as error:
            export(runs, out, **options)
        return str(error.value)

    good, broken = copies(2)
    before = files_of(export(good, tmp_path / "out").folder)
    assert "--overwrite" in refusal(good)
    assert "at least one run" in refusal([], overwrite=True)
    assert "no such folder" in refusal(tmp_path / "absent", overwrite=True)
    assert "is not a run" in refusal(good / "labels", overwrite=True)
    assert "validation: " in refusal(good, validation=15)
    (broken / "cameras/CAM_FRONT.mp4").write_bytes(b"no video" * 99)
    assert "CAM_FRONT.mp4" in refusal([good, broken], overwrite=True)
    (broken / "labels/boxes2d.json").write_text("[{")
    assert "boxes2d.json: Invalid JSON" in refusal([good, broken], overwrite=True)
    edit_report(broken, settings={"cameras": ["CAM_FRONT"]})
    assert "report.json: settings.size" in refusal([good, broken], overwrite=True)
    assert files_of(tmp_path / "out") == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "runs"]
    (tmp_path / "out/roadcast.json").unlink()  # now it looks like the real dataset
    assert "not ours to replace" in refusal(good, overwrite=True)


def test_the_commands(tiny, tmp_path, capsys, refused):
    main(["export", "nuscenes", str(tiny.folder), "--out", str(tmp_path / "root"), "--size", "64x36"])
    main(["export", "coco", str(tiny.folder.parent), "--out", str(tmp_path / "coco")])
    assert capsys.readouterr().out.count("Runs: 1 in train, 0 in val.") == 2
    assert "is not WIDTHxHEIGHT" in refused("export", "nuscenes", tiny.folder, "--out", tmp_path / "x", "--size", "big")


@pytest.mark.skipif(not os.environ.get("ROADCAST_DEVKIT"), reason="ROADCAST_DEVKIT names a Python with nuscenes-devkit")
def test_the_devkit_agrees(root, runs, tmp_path):
    command = [os.environ["ROADCAST_DEVKIT"], Path(__file__).with_name("devkit_findings.py"), root.folder]
    subprocess.run([*command, tmp_path], check=True, env=os.environ | {"MPLBACKEND": "agg"})
    findings, boxed = json.loads((tmp_path / "findings.json").read_text()), 0
    splits = json.loads((root.folder / "v1.0-trainval/splits.json").read_text())
    for found, (scene, run, frame, _) in zip(findings["samples"], key_frames(root, runs), strict=True):
        (split,) = found["split"]
        assert scene["name"] in splits[f"roadcast_{split}"]
        assert all(counted == stated for counted, stated in found["points"])
        assert_lidar_fits(run, "CAM_FRONT", frame, np.array(found["lidar"]))
        for instance, pixels in found["corners"].items():
            boxed += assert_box_fits(run, "CAM_FRONT", frame, root.origin(scene)["tracks"][instance], pixels)
        assert (found["on_mask"], found["on_road"], found["radar"]) == (True, [True, True], 0)
        assert found["off_lane"] < 1
        assert found["off_can"] < 1e-4
    assert boxed > 100
    train, val = findings["precision"].values()
    assert {"car", "truck", "pedestrian"} <= {*train, *val}
    assert np.allclose([*train.values(), *val.values()], 1)
    assert all(findings["layers"][name] > 0 for name in ("lane", "ped_crossing", "walkway", "stop_line"))
