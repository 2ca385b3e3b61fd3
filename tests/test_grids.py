import contextlib
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import roadcast
from roadcast import InputError, load_scene, read_occupancy
from roadcast.api.editing import edit, list_objects
from roadcast.api.grids import import_lidar, import_occupancy
from roadcast.cli import main
from roadcast.formats.class_mapping import ClassMapping
from roadcast.formats.grid_folder import read_sequence, write_sequence
from roadcast.formats.occ3d import as_occupancy, write_occupancy
from roadcast.formats.poses_file import read_poses, write_poses
from roadcast.formats.video import read_video
from roadcast.geometry import grid, pose
from roadcast.geometry.camera import EGO_FROM_OPTICAL
from roadcast.occupancy.resampling import Layout
from roadcast.occupancy.sequence import GridSequence
from roadcast.occupancy.tracking import fit_tracks
from roadcast.pipeline.recordings import grids_of
from roadcast.render.voxelise import voxelise_scene
from roadcast.scene.classes import CLASSES, FREE, MANMADE, ROAD, TERRAIN
from roadcast.scene.scene import Occupancy, Photo
from roadcast.traffic.checks import check_scene

CAR, TRUCK = CLASSES.index("car"), CLASSES.index("truck")
POSES = pose.from_state([[1000 + 4 * n, -20 + 0.3 * n * n, 0.15 * n, 0.1 * n, -0.02, 0.01] for n in range(4)])
SMALL = {"model": "draft", "cameras": ["CAM_FRONT"], "size": (224, 128), "lossless": True}


def flat(level=2):
    labels = np.full(grid.SHAPE, FREE, np.uint8)
    labels[..., level] = ROAD
    return labels


def picture(run, kind, frame):
    folder = run.folder / ("frames" if kind == "frames" else f"labels/{kind}")
    return np.asarray(Image.open(folder / "CAM_FRONT" / f"{frame:06d}.png")).astype(int)


def boxed(run, frame):
    return {
        row["track"] for row in json.loads((run.folder / "labels/boxes2d.json").read_text()) if row["frame"] == frame
    }


def middle_of(labels, label):
    return grid.centres(np.argwhere(labels == label)).mean(axis=0)[:2]


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("grids")


@pytest.fixture(scope="module")
def voxelised(scene_of):
    """At 6 m/s behind a car at 7, past a parked one, with a third oncoming."""
    scene = scene_of((14, 0, 7.0), (25, -3.5), (38, 3.5, -9.0), speed=6.0)
    ego = scene.ego.model_copy(update={"states": scene.ego.states[:5]})
    return voxelise_scene(scene.replace(tracks=[ego, *scene.agents]))


@pytest.fixture(scope="module")
def sequence(scratch, voxelised):
    return write_sequence(voxelised, scratch / "sequence").parent


@given(
    separator=st.sampled_from([" ", "   ", ",", ", ", ";", "\t"]),
    style=st.sampled_from(["%.6f", "%.9e"]),
    shape=st.sampled_from([(3, 12), (4, 16), (4, 4)]),
    header=st.sampled_from(["", "# poses\n", "Drive 7 of March\nr00 r01 r02 x\n"]),
    ending=st.sampled_from(["\n", "\r\n", "\n\n"]),
    decimal_comma=st.booleans(),
)
def test_poses_are_read_however_they_are_written(scratch, separator, style, shape, header, ending, decimal_comma):
    mark = "," if decimal_comma and "," not in separator else "."
    rows = POSES[:, : shape[0]].reshape(-1, shape[1])
    text = "".join(separator.join((style % value).replace(".", mark) for value in row) + ending for row in rows)
    (scratch / "poses.txt").write_bytes((header + text).encode("utf-8-sig"))
    assert read_poses(scratch / "poses.txt") == pytest.approx(POSES, abs=1e-5)


@given(st.text('0123456789 .,;:-e#"\n\t[]{}nacrf', max_size=200))
def test_any_text_is_read_or_refused(scratch, text):
    (scratch / "any.txt").write_text(text)
    with contextlib.suppress(InputError):
        assert np.isfinite(read_poses(scratch / "any.txt")).all()
    with contextlib.suppress(InputError):
        assert ClassMapping(scratch / "any.txt")(np.array([0]), "grid")[0] <= FREE


@pytest.mark.parametrize(
    ("matrices", "cause"),
    [
        (POSES * [[[1]], [[np.nan]], [[1]], [[1]]], "line 2 holds NaN"),
        (POSES @ np.diag([1.2, 1, 1, 1]), "not a rotation"),
        (POSES @ np.diag([1, -1, 1, 1]), "mirrored"),
        (POSES.mT, "column by column"),
        (pose.invert(POSES[0] @ EGO_FROM_OPTICAL) @ POSES @ EGO_FROM_OPTICAL, "as a camera does"),
        (POSES[:1] @ EGO_FROM_OPTICAL, "does not point up"),
        (POSES @ pose.from_state([0, 0, -np.pi / 2, 0, 0, 0]), "sideways"),
        (np.array([np.eye(4), pose.shift(400, 0, 0)]), "line 2 is 400 m"),
        (np.c_[np.arange(4), POSES[:, :3].reshape(4, 12)], "13 numbers"),
    ],
)
def test_bad_poses_name_their_cause(tmp_path, matrices, cause):
    np.savetxt(tmp_path / "poses.txt", matrices.reshape(len(matrices), -1))
    with pytest.raises(InputError, match=cause):
        read_poses(tmp_path / "poses.txt")


def test_a_spreadsheet_error_is_not_a_comment(tmp_path):
    (tmp_path / "poses.csv").write_text("#N/A,0,0,0,0,1,0,0,0,0,1,0\n1,0,0,4,0,1,0,0,0,0,1,0\n")
    with pytest.raises(InputError, match="line 1: '#N/A'"):
        read_poses(tmp_path / "poses.csv")


@given(
    table=st.dictionaries(st.integers(-5, 70000), st.sampled_from(CLASSES), min_size=1, max_size=30),
    separator=st.sampled_from([",", ";", "\t", None]),
    form=st.sampled_from([["{0}", "{1}"], ["{1}", "{0}.0"], ["{0}", "their car", '"{2}"', ""]]),
    header=st.booleans(),
)
def test_class_mappings_are_read_however_they_are_written(scratch, table, separator, form, header):
    rows = [[cell.format(key, name, name.replace("_", " ").title()) for cell in form] for key, name in table.items()]
    lines = [["Our classes"], ["first", "second"], []] * header + rows
    (scratch / "classes.txt").write_text("\r\n".join(map(separator.join, lines)) if separator else json.dumps(table))
    labels = ClassMapping(scratch / "classes.txt")(np.array(list(table)), "grid")
    assert [CLASSES[label] for label in labels] == list(table.values())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0,free\n1,car\n", "holds the id 7"),
        ("0,free\n7,lorry\n1,car\n", "id 7 maps to 'lorry'"),
        ("7,car\n7,bus\n", "both car and bus"),
        ("0,free,free\n7,car,truck\n", "name the column"),
    ],
)
def test_bad_class_mappings_name_their_cause(tmp_path, text, cause):
    (tmp_path / "classes.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        ClassMapping(tmp_path / "classes.csv")(np.array([0, 7]), "grid")


def test_openocc_is_read_when_named_and_never_as_occ3d(tmp_path):
    ids = np.full(grid.SHAPE, 16, np.int32)
    ids[:3, 0, 0] = 0, 9, 10
    np.save(tmp_path / "grid.npy", ids)
    labels = read_occupancy(tmp_path / "grid.npy", "openocc")
    assert [CLASSES[label] for label in labels[:4, 0, 0]] == ["car", "barrier", "driveable_surface", "free"]
    with pytest.raises(InputError, match="--classes openocc"):
        read_occupancy(tmp_path / "grid.npy")


def test_the_real_openocc_frame_has_its_cars_and_people(data):
    labels = read_occupancy(data / "occupancy/openocc-flow-frame.npz", "openocc")
    assert {track.category for track in fit_tracks(GridSequence([labels], np.eye(4)[None]))} == {"car", "pedestrian"}


@pytest.mark.parametrize("voxel", [0.2, 0.4, 0.5, 1.0])
def test_other_layouts_are_resampled_into_place(voxel):
    ids = np.full(np.round(np.array([4, 20, 30]) / voxel).astype(int), FREE)
    ids[: round(2 / voxel), : round(2 / voxel), -round(4 / voxel) :] = CAR  # low, on the left, far ahead
    labels = as_occupancy(
        ids, "grid", layout=Layout(voxel=voxel, corner=(-10, -10, -1), axes=("up", "right", "forward"))
    )
    assert middle_of(labels, CAR) == pytest.approx([18, 9], abs=0.01)
    assert (labels == CAR).sum() * grid.VOXEL**3 == pytest.approx(16)
    with pytest.raises(InputError, match="--voxel and --corner"):
        as_occupancy(ids, "grid")


def test_a_sequence_comes_back_with_its_overview(sequence, voxelised):
    stored = read_sequence(sequence)
    assert np.array_equal(stored.grids[:], voxelised.grids)
    assert stored.world_from_ego == pytest.approx(voxelised.world_from_ego)
    assert read_poses(sequence / "poses.txt") == pytest.approx(voxelised.world_from_ego)
    assert np.array_equal(np.load(sequence / "01/labels.npz")["semantics"], voxelised.grids[1])
    assert [time for time, _ in read_video(sequence / "occupancy.mp4")] == [0, 0.5, 1, 1.5, 2]
    red, _, blue = np.moveaxis(np.asarray(Image.open(sequence / "occupancy.png")).astype(int), -1, 0)
    assert ((blue > 150) & (red < 60)).sum() > 1000  # the cars


def test_only_a_sequences_own_folder_is_replaced(tmp_path):
    two, one = (GridSequence([flat()] * count, POSES[:count]) for count in (2, 1))
    write_sequence(two, tmp_path / "out", overview=False)
    with pytest.raises(InputError, match="--overwrite"):
        write_sequence(one, tmp_path / "out")
    write_sequence(one, tmp_path / "out", overwrite=True, overview=False)
    assert not (tmp_path / "out/01").exists()
    (tmp_path / "out/00/notes.txt").touch()
    with pytest.raises(InputError, match="not ours"):
        write_sequence(one, tmp_path / "out", overwrite=True)


def test_grids_at_another_rate_are_no_sequence(tmp_path, scene_of):
    write_occupancy(tmp_path / "grid.npz", flat())
    grids = [Occupancy(time=time, file=tmp_path / "grid.npz") for time in (0, 0.1)]
    roadcast.save_scene(scene_of(occupancy=grids), tmp_path / "scene.json")
    with pytest.raises(InputError, match=r"0\.5 s apart"):
        read_sequence(tmp_path)


def test_objects_become_smooth_tracks(sequence):
    scene = load_scene(sequence)
    ahead, parked, oncoming = sorted(scene.agents, key=lambda track: track.states[0][1])
    times = np.arange(0, 2, 0.05)
    for track, (x, y, speed) in ((ahead, (14, 0, 7)), (parked, (25, -3.5, 0)), (oncoming, (38, 3.5, -9))):
        states = track.trajectory().state(times)
        assert np.abs(states[:, :2] @ [1, 1j] - (x + speed * times + 1j * y)).max() < 0.4
        assert np.diff(states[:, 0]) / 0.05 == pytest.approx(speed, abs=0.5 if speed else 0)
        assert np.cos(states[:, 2]) == pytest.approx(-1 if speed < 0 else 1, abs=0.01)
        assert track.size == pytest.approx((4.5, 1.9, 1.6), abs=0.4)


def test_a_car_leaves_the_road_only_where_a_grid_shows_it(tmp_path):
    grids = [flat() for _ in range(6)]
    for step, labels in enumerate(grids):
        labels[:60, :, 2] = TERRAIN
        labels[20:31, 100:105, 3:7] = labels[140:145, 160 + 10 * step : 171 + 10 * step, 3:7] = CAR
    scene = load_scene(
        write_sequence(GridSequence(grids, np.tile(np.eye(4), (6, 1, 1))), tmp_path / "a", overview=False)
    )
    on_grass, leaving = sorted(scene.agents, key=lambda track: track.states[0][1])
    assert leaving.states[-1][2] > 42
    assert [fault.tracks for fault in check_scene(scene)["off_road"]] == [(on_grass.id,)]


def test_the_hidden_ground_under_real_vehicles_at_the_kerb_is_road(data, tmp_path):
    """The log's map has all eight on the road."""
    labels = read_occupancy(next(data.glob("nuscenes/gts/*/*/labels.npz")))
    scene = load_scene(write_sequence(GridSequence([labels], np.eye(4)[None]), tmp_path / "a", overview=False))
    assert len(scene.agents) == 8
    assert check_scene(scene)["off_road"] == []


def test_touching_cars_are_parted_and_a_broken_one_is_joined():
    labels = flat()
    labels[110:134, 110:115, 3:7] = CAR
    labels[60:64, 80:85, 3:7] = labels[66:71, 80:85, 3:7] = CAR
    places = sorted(track.states[0][1:3] for track in fit_tracks(GridSequence([labels], np.eye(4)[None])))
    assert np.array(places) == pytest.approx(np.array([(-13.8, -7), (6.4, 5), (11.2, 5)]), abs=0.3)


def test_boxes_stand_on_the_voxels_and_leave_none_behind(tmp_path, scene_of, front):
    labels = flat(0)
    labels[128:142, 97:103, 1:5] = CAR
    write_occupancy(tmp_path / "grid.npz", labels)
    scene = scene_of((13, 0), occupancy=[Occupancy(time=0, file=tmp_path / "grid.npz")])
    frame = roadcast.Renderer(scene, [front], grids=grids_of(scene)).render(0)
    assert frame.moment.flat_from_box[0, 2, 3] - 1.6 / 2 == pytest.approx(grid.MINIMUM[2] + grid.VOXEL)
    assert np.array_equal(frame.views[0].semantics == CAR, frame.views[0].instances == 1)


def test_a_simulators_own_classes_become_a_video(tmp_path, voxelised):
    ids = np.array([*range(101, 118), 0])
    for step, labels in enumerate(voxelised.grids[:3]):
        np.save(tmp_path / f"tick{8 + step}.npy", ids[labels][:, ::-1])  # y to the right
    (tmp_path / "classes.csv").write_text("id;occ3d\n" + "".join(map("{};{}\n".format, ids, CLASSES)))
    write_poses(tmp_path / "poses.txt", voxelised.world_from_ego[:3])
    files = f"--poses {tmp_path}/poses.txt --classes {tmp_path}/classes.csv --out {tmp_path}/sequence"
    main(f"import occupancy {tmp_path} {files} --axes forward right up".split())
    assert np.array_equal(read_sequence(tmp_path / "sequence").grids[:], voxelised.grids[:3])
    run = roadcast.generate(scene=tmp_path / "sequence", out=tmp_path / "run", fps=4, **SMALL)
    assert len(list(read_video(run.folder / "video.mp4"))) == 5
    assert len(boxed(run, 1)) == 3
    assert picture(run, "semantics", 1)[[72, -1], 112].tolist() == [CAR, ROAD]
    assert run.report["labels"] == "exact"


def test_a_removed_car_and_an_inserted_truck_show_in_the_video(tmp_path, sequence):
    car = list_objects(sequence)[0]["id"]
    main(f"edit {sequence} --remove 14,0 --insert truck --at 16 -7 --speed 6 --start 1 --out {tmp_path}/edit".split())
    old, new = (
        roadcast.generate(scene=scene, out=tmp_path / name, fps=2, frames=4, **SMALL)
        for scene, name in ((sequence, "old"), (tmp_path / "edit", "new"))
    )
    assert boxed(old, 1) == boxed(new, 1)
    assert np.array_equal(picture(old, "semantics", 1), picture(new, "semantics", 1))
    for frame in (2, 3):
        assert car in boxed(old, frame) - boxed(new, frame)
        assert boxed(new, frame) - boxed(old, frame) == {"new-truck-1"}
        was, now = picture(old, "semantics", frame), picture(new, "semantics", frame)
        gone = picture(old, "instances", frame) == picture(old, "instances", frame)[72, 112]
        assert (was[gone] == CAR).all() and not (now[gone] == CAR).any()
        change = np.abs(picture(old, "frames", frame) - picture(new, "frames", frame)).mean(axis=2)
        assert (now == TRUCK).sum() > 500
        assert min(change[gone].mean(), change[now == TRUCK].mean()) > 15
    grids = read_sequence(tmp_path / "edit").grids
    assert not (grids[1] == TRUCK).any() and (grids[1][125:150, 97:103] == CAR).any()
    assert middle_of(grids[4], TRUCK) == pytest.approx([16, -7], abs=0.3)
    assert not (grids[2][125:150, 97:103] == CAR).any()


def test_gradual_edits_shrink_and_grow(tmp_path, sequence):
    scene = edit(sequence, remove=[(14, 0)], insert="truck", at=(20, 7), speed=6, over=1.5, out=tmp_path / "edit")
    grids = read_sequence(scene).grids
    cars, trucks = ([int(mask(labels).sum()) for labels in grids[:4]] for mask in (
        lambda labels: labels[125:150, 97:103] == CAR, lambda labels: labels == TRUCK
    ))  # fmt: skip
    assert cars[0] > cars[1] > cars[2] > cars[3] == 0 == trucks[0] < trucks[1] < trucks[2] < trucks[3]
    run = roadcast.generate(scene=scene, out=tmp_path / "run", start=0.5, fps=2, frames=3, **SMALL)
    rows = json.loads((run.folder / "labels/boxes3d.json").read_text())
    lengths = [row["size"][0] for row in rows if row["category"] == "truck"]
    assert lengths == pytest.approx(7.6 * np.array([1, 2, 3]) / 3, abs=0.01)


@pytest.mark.parametrize(("over", "halfway"), [(0, -3), (1, -1.5)])
def test_a_moved_car_takes_its_voxels_along(tmp_path, sequence, over, halfway):
    scene = edit(sequence, move="25,-3.5", by=(0, -3), start=0, over=over, out=tmp_path / "edit")
    for step, shift in ((1, halfway), (3, -3)):
        (row,) = (row for row in list_objects(scene, step / 2) if row["y"] < -2)
        assert row["y"] == pytest.approx(-3.5 + shift, abs=0.3)
        right = np.where(np.arange(200)[:, None] < 95, read_sequence(scene).grids[step], FREE)
        assert middle_of(right, CAR) == pytest.approx([row["x"], row["y"]], abs=0.4)


def test_a_gradual_move_of_a_driving_car_is_a_lane_change(tmp_path, scene_of):
    scene = load_scene(edit(scene_of((14, 0, 10.0)), move="a0", by=(0, 3.5), start=1, over=3, out=tmp_path / "edit"))
    states = scene.agents[0].trajectory().state(np.arange(0, 5, 0.05))
    assert states[[10, -1], 1] == pytest.approx([0, 3.5])
    assert states[1:, 2] == pytest.approx(np.angle(np.diff(states[:, :2] @ [1, 1j])), abs=0.03)


def test_edits_are_painted_into_photos(tmp_path, scene_of, front):
    plain = scene_of((14, -2), (16, 2.5), speed=3.0, rig=(front,))
    red, blue = (
        car.model_copy(update={"colour": paint})
        for car, paint in zip(plain.agents, [(255, 0, 0), (0, 0, 255)], strict=True)
    )
    scene = plain.replace(tracks=[plain.ego, red, blue])
    photo = roadcast.Renderer(scene, [front]).render(0).views[0].draft
    Image.fromarray(photo).save(tmp_path / "photo.png")
    scene = plain.replace(photos=[Photo(camera=front.name, time=0, file=tmp_path / "photo.png")])
    edited = edit(scene, remove=["a0"], move="a1", by=(0, 2), insert="bus", at=(30, 0), out=tmp_path / "edit")
    run = roadcast.generate(scene=edited, out=tmp_path / "run", frames=3, **SMALL | {"size": front.size})

    def painted(image, channel):
        return image[130:, :, channel] > 2 * np.delete(image[130:], channel, axis=2).max(axis=2).astype(int) + 30

    for frame in (0, 2):
        image = picture(run, "frames", frame)
        assert boxed(run, frame) == {"a1", "new-bus-1"}
        assert painted(image, 0)[:, 250:].sum() < painted(photo, 0).sum() / 50
        assert (picture(run, "semantics", frame)[130:][painted(image, 2)] == CAR).mean() > 0.95
        assert painted(image, 2).sum() > painted(photo, 2).sum() / 2
        assert np.abs(image - photo)[picture(run, "semantics", frame) == CLASSES.index("bus")].mean() > 15


def test_a_removed_car_leaves_a_photos_depth_map(tmp_path, scene_of, front):
    scene = scene_of((14, 0), rig=(front,))
    view = roadcast.Renderer(scene, [front]).render(0).views[0]
    Image.fromarray(view.draft).save(tmp_path / "photo.png")
    np.save(tmp_path / "depth.npy", view.depth)
    photo = Photo(camera=front.name, time=0, file=tmp_path / "photo.png", depth=tmp_path / "depth.npy")
    edited = load_scene(edit(scene.replace(photos=[photo]), remove=["a0"], out=tmp_path / "edit"))
    depth = np.load(edited.photos[0].depth)
    assert not depth[view.instances == 1].any()
    assert np.array_equal(depth[-20:], view.depth[-20:])


def test_a_track_of_ones_own_can_be_inserted(tmp_path, sequence):
    walker = roadcast.Track(
        id="walker", category="pedestrian", size=(0.6, 0.6, 1.8), states=[[0, 20, -7, 1.57], [2, 20, -4, 1.57]]
    )
    grids = read_sequence(edit(sequence, insert=walker, out=tmp_path / "edit")).grids
    assert middle_of(grids[4], CLASSES.index("pedestrian")) == pytest.approx([8, -4], abs=0.3)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "nothing to edit"),
        ("--remove ego", "ego cannot"),
        ("--remove car-99", "roadcast objects"),
        ("--remove 5,30", "no tracked object"),
        ("--remove nan,0", "no tracked object"),
        ("--remove 14,0 --start 9", "outside the scene"),
        ("--move 14,0", "--by"),
        ("--insert truck", "--at"),
        ("--insert tank --at 9 0", "choose from"),
        ("--insert car --at 9 0 --heading 90", "radians"),
        ("--insert car --at 9 0 --size 0 2 2", "size"),
    ],
)
def test_bad_edits_name_their_cause(tmp_path, sequence, refused, arguments, cause):
    assert cause in refused("edit", sequence, "--out", tmp_path / "edit", *arguments.split())
    assert not (tmp_path / "edit").exists()


@pytest.fixture
def sweeps(tmp_path):
    """A lidar facing right, 3 m apart: a piece of a wall, a piece of a car that keeps pace, and its own roof."""
    lidar_from_ego = pose.invert(pose.from_state([1, 0, -np.pi / 2, 1.8, 0, 0]))
    for n in range(3):
        points = [(6, 0, 0), (20.2 - 3 * n, 5 + n, 1.2), (10.2 + 0.8 * n, 0.2, 0.8), (1.5, 0, 1.5), *[(9, -5, 0.8)] * 3]
        labels = np.array([ROAD, MANMADE, CAR, 0, TRUCK, CAR, TRUCK], np.uint8)
        points = pose.apply(lidar_from_ego, np.array(points) + 0.01).astype(np.float32)
        boxes = [[0, 10, -1.8, 2, 4.5, 1.6, np.pi]]
        np.savez(tmp_path / f"{n}.npz", points=points, labels=labels, boxes=boxes, box_labels=[CAR], box_tokens=["a"])
    poses = np.array([pose.shift(3 * n, 0, 0) for n in range(3)])
    return {"out": tmp_path / "out", "poses": poses, "mount": (1, 0, 1.8, -np.pi / 2), "overwrite": True}


@pytest.mark.parametrize(("single", "count"), [(False, 3), (True, 1)])
def test_sweeps_are_gathered_through_poses_and_boxes(tmp_path, sweeps, single, count):
    labels = read_sequence(import_lidar([tmp_path], single=single, **sweeps)).grids[1]
    assert [(labels == label).sum() for label in (0, MANMADE, CAR, TRUCK)] == [0, count, count, 1]
    assert middle_of(labels, MANMADE) == pytest.approx([17.2, 6], abs=0.25)
    assert middle_of(labels, CAR) == pytest.approx([11, 0.2], abs=0.01)
    with pytest.raises(InputError, match="--mount"):
        import_lidar([tmp_path], **sweeps | {"mount": ()})


@pytest.mark.parametrize(
    ("classes", "columns", "name", "ids"),
    [("lidarseg", 5, "a.bin", np.uint8([17, 31])), ("semantickitti", 4, "a.label", np.uint32([10 + (7 << 16), 1]))],
)
def test_binary_sweeps_are_read(tmp_path, classes, columns, name, ids):
    np.pad(np.float32([(10.2, 3, 1), (20, 0, 1)]), ((0, 0), (0, columns - 3))).tofile(tmp_path / "sweep.bin")
    ids.tofile(tmp_path / name)
    scene = import_lidar([tmp_path / "sweep.bin"], labels=[tmp_path / name], classes=classes, out=tmp_path / "out")
    labels = read_sequence(scene).grids[0]
    assert (labels != FREE).sum() == 1
    assert middle_of(labels, CAR) == pytest.approx([10.2, 3])


def test_real_sweeps_gather_into_a_thin_road(data, tmp_path):
    labels = read_sequence(import_lidar([data / "occupancy/lidarseg-sequence"], out=tmp_path / "out")).grids[5]
    thickness = (labels == ROAD).sum(axis=2)
    assert (thickness > 0).sum() > 3000
    assert thickness[thickness > 0].mean() < 1.2  # the file's poses hold z = 0 on a slope


def test_grids_and_poses_must_pair_up(tmp_path):
    write_occupancy(tmp_path / "grid.npz", flat())
    with pytest.raises(InputError, match="4 poses for 2 files"):
        import_occupancy([tmp_path / "grid.npz"] * 2, poses=POSES, out=tmp_path / "out")
