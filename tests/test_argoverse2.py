import json

import numpy as np
import pytest
import shapely
from PIL import Image

import roadcast
from roadcast.formats.argoverse2 import read_argoverse2, read_argoverse2_map
from roadcast.geometry import rig
from roadcast.scene import classes
from roadcast.scene.roadmap import union

pyarrow = pytest.importorskip("pyarrow")
feather = pytest.importorskip("pyarrow.feather")
START = 315_966_253_660_357_000
LEVEL = {"qw": 1.0, "qx": 0.0, "qy": 0.0, "qz": 0.0}
NORTH = LEVEL | {"qw": 0.5**0.5, "qz": 0.5**0.5}


def write(path, rows):
    path.parent.mkdir(exist_ok=True)
    feather.write_feather(pyarrow.Table.from_pylist(rows), path)


def at(x, y, z):
    return {"tx_m": x, "ty_m": y, "tz_m": z}


@pytest.fixture
def log(tmp_path):
    """The ego drives north at 10 m/s behind a cyclist, and has one camera."""
    folder = tmp_path / "log"
    poses = [{"timestamp_ns": START + n * 10**7, **NORTH, **at(500.0, 200 + n / 10, 30.32)} for n in range(-5, 40)]
    write(folder / "city_SE3_egovehicle.feather", poses)
    boxes = [
        {"timestamp_ns": START + n * 10**8, "track_uuid": kind, "category": kind, **LEVEL, **at(12.0, 1.0, z)}
        | {"length_m": 1.7, "width_m": 0.6, "height_m": height}
        for n in range(3)
        for kind, z, height in (("BICYCLE", 0.18, 1.0), ("BICYCLIST", 0.78, 1.4), ("EGO_VEHICLE", 0.0, 1.5))
    ]
    write(folder / "annotations.feather", boxes)
    name = {"sensor_name": "ring_front_center"}
    lens = {"fx_px": 60.0, "fy_px": 60.0, "cx_px": 31.5, "cy_px": 23.5, "width_px": 64, "height_px": 48}
    write(folder / "calibration/intrinsics.feather", [name | lens])
    forwards = {"qw": 0.5, "qx": -0.5, "qy": 0.5, "qz": -0.5}
    write(folder / "calibration/egovehicle_SE3_sensor.feather", [name | forwards | at(1.6, 0.0, 1.4)])
    (pictures := folder / "sensors/cameras/ring_front_center").mkdir(parents=True)
    for delay in (-3, 2, 7):
        Image.new("RGB", (64, 48), (90, 120, 150)).save(pictures / f"{START + delay * 10**7}.jpg")
    return folder


def test_a_log_is_imported_with_its_riders_cameras_and_photos(log, tmp_path):
    scene = roadcast.load_scene(roadcast.import_argoverse2(log, tmp_path / "scene"))
    assert scene.ego_trajectory().state(0.2)[:4] == pytest.approx([500, 202, np.pi / 2, 30])
    (cyclist,) = scene.agents
    assert (cyclist.category, cyclist.size) == ("bicycle", (1.7, 0.6, 1.8))
    assert cyclist.states[1][:5] == pytest.approx([0.1, 499, 213, np.pi / 2, 30.9])
    assert scene.rig[0].translation == pytest.approx((1.6, 0, 1.72))
    (photo,) = scene.photos
    assert (photo.delay, photo.ego_state[1]) == pytest.approx((0.02, 200.2))
    assert photo.file.is_relative_to(tmp_path / "scene")


def test_a_log_without_annotations_is_the_ego_alone(log):
    (log / "annotations.feather").unlink()
    scene = read_argoverse2(log)
    assert not scene.agents
    assert np.diff(scene.ego_trajectory().times) == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tx_m": float("nan")}, "'tx_m' must hold finite numbers"),
        ({"qw": 0.0}, "not a unit quaternion"),
        ({"timestamp_ns": 5}, "has no pose"),
        ({"length_m": 1e6}, "less than or equal to 200"),
        (None, "not a whole Feather file"),
    ],
)
def test_damaged_tables_are_refused(log, tmp_path, refused, change, message):
    file = log / "annotations.feather"
    if change:
        write(file, [row | change for row in feather.read_table(file).to_pylist()])
    else:
        file.write_bytes(file.read_bytes()[:900])
    assert message in refused("import", "argoverse2", log, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_folder_of_logs_is_refused(log, tmp_path, refused):
    assert "not one Argoverse 2 log" in refused("import", "argoverse2", log.parent, "--out", tmp_path / "out")


def test_a_map_has_each_line_once_and_no_cycle_lanes(tmp_path):
    def path(*points):
        return [{"x": x, "y": y, "z": 9} for x, y in points]

    def segment(number, x, y, successors, marks, kind="VEHICLE"):
        row = {"id": number, "lane_type": kind, "successors": successors}
        for side, offset, mark in zip(("left", "right"), (3, 0), marks, strict=True):
            row |= {
                f"{side}_lane_boundary": path((x, y + offset), (x + 20, y + offset)),
                f"{side}_lane_mark_type": mark,
            }
        return row

    segments = [
        segment(1, 0, 0, [2, 4, 99], ("DASHED_WHITE", "NONE")),
        segment(2, 20, 0, [], ("DASHED_WHITE", "NONE")),
        segment(3, 0, 3, [], ("DOUBLE_SOLID_YELLOW", "DASHED_WHITE")),
        segment(4, 20, -3, [], ("NONE", "UNKNOWN"), "BIKE"),
    ]
    archive = {
        "drivable_areas": {"1": {"area_boundary": path((0, 0), (40, 0), (40, 6), (0, 6))}},
        "lane_segments": {row["id"]: row for row in segments},
        "pedestrian_crossings": {"1": {"edge1": path((5, 0), (5, 6)), "edge2": path((8, 0), (8, 6))}},
    }
    (file := tmp_path / "map.json").write_text(json.dumps(archive))
    found = read_argoverse2_map(file)
    assert [(lane.id, lane.width, lane.successors) for lane in found.lanes] == [
        ("1", 3, ["2"]),
        ("2", 3, []),
        ("3", 3, []),
    ]
    assert found.lanes[0].centre == [(0, 1.5), (20, 1.5)]
    lines = [(line.pattern, line.colour, shapely.LineString(line.points).length) for line in found.lines]
    assert lines == [("dashed", "white", 40), ("double", "yellow", 20)]
    assert union(found.crossings).area == 18
    file.write_text(json.dumps(archive | {"drivable_areas": {}}))
    with pytest.raises(roadcast.InputError, match="no drivable area"):
        read_argoverse2_map(file)


def test_every_real_recording_imports_and_renders(data, front):
    folders = sorted((data / "argoverse2").glob("*/*"))
    assert len(folders) >= 4
    for folder in folders:
        scene = read_argoverse2(folder)
        road, lanes = union(scene.map.drivable), {lane.id: lane for lane in scene.map.lanes}
        assert shapely.contains_xy(road, *np.array(scene.ego.states)[:, 1:3].T).all()
        assert all(lanes[after].centre[0] == lane.centre[-1] for lane in lanes.values() for after in lane.successors)
        camera = rig.most_forward(scene.rig or [front]).resized((112, 64))
        view = roadcast.Renderer(scene, [camera]).render(2).views[0]
        assert (view.semantics == classes.ROAD).mean() > 0.1
        assert view.boxes
        assert not scene.rig or (len(scene.rig) == 7 and rig.is_ring(scene.rig))


def test_real_boxes_stand_on_the_datasets_own_ground(data):
    for folder in sorted((data / "argoverse2/sensor").iterdir()):
        scene, heights = read_argoverse2(folder), np.load(next(folder.glob("map/*.npy")))
        grid = json.loads(next(folder.glob("map/*Sim2*.json")).read_text())
        for tracks in ([scene.ego], scene.agents):
            rows = np.vstack([np.array(track.states)[:, [1, 2, 4]] - [0, 0, track.size[2] / 2] for track in tracks])
            cells = ((rows[:, :2] @ np.reshape(grid["R"], (2, 2)).T + grid["t"]) * grid["s"]).astype(int)[:, ::-1]
            inside = ((cells >= 0) & (cells < heights.shape)).all(axis=1)
            assert abs(np.nanmedian(rows[inside, 2] - heights[tuple(cells[inside].T)])) < 0.05
