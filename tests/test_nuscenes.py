import json
import shutil

import ijson
import numpy as np
import pytest
import shapely

import roadcast
from roadcast.geometry import pose
from roadcast.scene.roadmap import union


@pytest.fixture(scope="module")
def imported(data, tmp_path_factory):
    return roadcast.import_nuscenes(data / "nuscenes", "scene-0103", tmp_path_factory.mktemp("import") / "scene")


@pytest.fixture
def tables_only(data, tmp_path):
    shutil.copytree(data / "nuscenes/v1.0-mini", tmp_path / "root/v1.0-mini", copy_function=shutil.copyfile)
    (tmp_path / "root/v1.0-mini").chmod(0o755)
    return tmp_path / "root"


def test_the_scene_holds_the_tables(data, imported):
    scene = roadcast.load_scene(imported)
    assert (len(scene.rig), len(scene.photos), len(scene.ego.states)) == (6, 50, 40)
    tracks = {track.id: track for track in scene.agents}
    rows = [
        row
        for row in json.loads((data / "nuscenes/v1.0-mini/sample_annotation.json").read_text())
        if row["instance_token"] in tracks
    ]
    assert len(rows) > 1000
    for row in (row for row in rows if not row["prev"]):
        track = tracks[row["instance_token"]]
        assert np.allclose(np.array(track.size)[[1, 0, 2]], row["size"], atol=0.01)
        assert np.allclose(
            track.trajectory().pose(track.states[0][0]),
            pose.from_quaternion(row["rotation"], row["translation"]),
            atol=1e-4,
        )


def test_the_ego_drives_along_the_maps_lanes(imported):
    scene = roadcast.load_scene(imported)
    path = shapely.points([row[1:3] for row in scene.ego.states])
    assert shapely.contains(union(scene.map.drivable), path).all()
    assert shapely.distance(shapely.MultiLineString([lane.centre for lane in scene.map.lanes]), path).max() < 2
    lanes = {lane.id: lane for lane in scene.map.lanes}
    gaps = [
        np.linalg.norm(np.subtract(lane.centre[-1], lanes[other].centre[0]))
        for lane in lanes.values()
        for other in lane.successors
    ]
    assert np.percentile(gaps, 95) < 0.5


def test_boxes_sit_on_the_cars_in_the_real_images(imported, tmp_path):
    """Two cars were located by eye (model-labelled), in fractions of the picture."""
    run = roadcast.generate(scene=imported, out=tmp_path / "run", frames=2, model="draft")
    assert run.report["labels"] == "partial"
    for camera, x, y in (("CAM_FRONT", 0.642, 0.562), ("CAM_BACK", 0.524, 0.566)):
        assert run.semantics(camera, 0)[round(y * 256), round(x * 448)] == 4


def test_occ3d_labels_come_along_and_render(data, tmp_path):
    scene = roadcast.read_nuscenes(data / "nuscenes", "scene-1077")
    (grid,) = scene.occupancy
    assert (scene.time_of_day, scene.photos) == ("night", [])
    run = roadcast.generate(
        scene=scene, out=tmp_path / "run", start=grid.time, frames=1, model="draft", cameras=["CAM_FRONT"]
    )
    (semantics,), _ = roadcast.cast_occupancy(roadcast.read_occupancy(grid.file), [scene.rig[1].resized((448, 256))])
    static = (semantics > 10) & (semantics < 17)
    assert (run.semantics("CAM_FRONT", 0)[static] == semantics[static]).mean() > 0.95


def test_tables_alone_are_enough_and_are_read_once(tables_only, monkeypatch, caplog):
    scene = roadcast.read_nuscenes(tables_only, "scene-0061")
    assert scene.agents
    assert (scene.photos, scene.map.drivable) == ([], [])
    assert "not downloaded" in caplog.text
    with monkeypatch.context() as patch:
        patch.delattr(ijson, "items")
        assert roadcast.read_nuscenes(tables_only, "scene-0061") == scene
    (tables_only / "v1.0-mini/sample_annotation.json").write_text("[]")
    assert not roadcast.read_nuscenes(tables_only, "scene-0061").agents


def test_mistakes_name_their_cause(tables_only, tmp_path, refused):
    command = ("import", "nuscenes", tables_only, "--name", "scene-0061", "--out", tmp_path / "out")
    assert "it has scene-0061" in refused(*command[:4], "scene-9999", *command[5:])
    assert "not ours to replace" in refused(*command[:-1], tables_only / "v1.0-mini", "--overwrite")
    (tables_only / "v1.0-mini/sample.json").write_text('[{"token": "cut sho')
    assert "sample.json: not a whole" in refused(*command)
    assert "not a nuScenes root" in refused("import", "nuscenes", tmp_path, *command[3:])
    assert not (tmp_path / "out").exists()
