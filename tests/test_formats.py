import json
import shutil

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from roadcast import InputError, Run, load_rig, load_scene, read_occupancy, save_scene
from roadcast.formats.clips import open_clip
from roadcast.formats.images import read_depth
from roadcast.formats.trajectory_csv import read_trajectory
from roadcast.formats.video import read_video, video_writer
from roadcast.geometry import rig
from roadcast.pipeline.recordings import pick_frames
from roadcast.scene.scene import Photo

ROWS = [[0, 0, 0], [0.5, 4.25, -0.5], [1, 8.5, -1.5]]


@pytest.fixture(scope="module")
def parse(tmp_path_factory):
    path = tmp_path_factory.mktemp("csv") / "path.csv"

    def read(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        found = read_trajectory(path)
        return np.column_stack([found.times, found.states[:, :2]]).tolist()

    return read


@given(
    separator=st.sampled_from([",", ";", "\t", ", "]),
    order=st.permutations(range(4)),
    names=st.sampled_from([("t", "x", "y", "note"), ("T", " X", "Y ", ""), ("Time (s)", "x [m]", "y_m", "speed")]),
    title=st.sampled_from(["", "\ufeff", "My drive, 2 May\n\n", "sep=;\n"]),
    newline=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    commas=st.booleans(),
)
def test_a_csv_as_people_save_it_reads_like_a_clean_one(parse, separator, order, names, title, newline, commas):
    cells = [[f'"{value}"'.replace(".", ",") if commas else str(value) for value in [*row, 7]] for row in ROWS]
    lines = [separator.join(row[column] for column in order) for row in [names, *cells, [""] * 4]]
    assert parse(title + newline.join(lines)) == ROWS


@given(st.text('txy,;"\n\r 01.-e#(\0', max_size=40))
def test_any_csv_is_read_or_refused_cleanly(parse, text):
    try:
        assert np.isfinite(parse("t,x,y\n" + text)).all()
    except InputError as error:
        assert "path.csv" in str(error)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("0,0,0\n1,5,0", "no header"),
        ("t,x,y\n0,0,0\n#DIV/0!,2,0\n1,5,0", "line 3: t is '#DIV/0!'"),
        ("t,x,y\n0,0,0\n1,five,0", "line 3: x is 'five'"),
        ("t,x,y\n0,0,0\n1,5", "line 3: y is ''"),
        ("t,x,y\n0,0,0\n0,5,4,2,0", "decimal commas"),
        ("t,x,y,heading (deg)\n0,0,0,0\n1,5,0,0", "is in deg"),
        ("t,x,x,y\n0,0,0,0", "more than one column"),
        ("t,x,y\n0,0,0\n1,5,0".encode("utf-16-le"), "UTF-8"),
        ("time_s,x_m,y_m,yaw_deg\n0,0,0,0\n1,5,0,0", "is in deg"),
    ],
)
def test_a_bad_csv_names_its_cause(parse, content, cause):
    with pytest.raises(InputError, match=cause):
        parse(content)


def test_depth_maps(tmp_path):
    depth = np.full((40, 60), 12.5, np.float32)
    Image.fromarray((depth * 256).astype(np.uint16)).save(tmp_path / "depth.png")
    np.save(tmp_path / "millimetres.npy", depth * 1000)
    np.save(tmp_path / "pickle.npy", np.array([{}]), allow_pickle=True)
    assert (read_depth(tmp_path / "depth.png") == depth).all()
    for name, cause in (("millimetres", "in metres"), ("pickle", "not a readable .npz or .npy")):
        with pytest.raises(InputError, match=cause):
            read_depth(tmp_path / f"{name}.npy")


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"semantics": np.zeros((16, 200, 200), np.uint8)}, "shape"),
        ({"semantics": np.full((200, 200, 16), 255, np.uint8)}, "0 to 17"),
        ({"labels": np.zeros(3)}, "semantics"),
    ],
)
def test_bad_grids_name_their_cause(tmp_path, arrays, cause):
    np.savez(tmp_path / "labels.npz", **arrays)
    with pytest.raises(InputError, match=cause):
        read_occupancy(tmp_path / "labels.npz")


@pytest.mark.parametrize("size", [(64, 48), (65, 47)])
def test_video_keeps_times_and_colours(tmp_path, size):
    colours = [(200, 30, 40), (20, 180, 60), (10, 10, 10)]
    with video_writer(tmp_path / "a:b.mp4", size, 12.5) as append:
        for colour in colours:
            append(np.full((size[1], size[0], 3), colour, np.uint8))
    times, frames = zip(*((time, load()) for time, load in read_video(tmp_path / "a:b.mp4")), strict=True)
    assert times == pytest.approx((0, 0.08, 0.16))
    assert np.abs(np.array(frames).astype(int) - np.array(colours)[:, None, None]).max() <= 4


def test_a_playlist_cannot_pull_in_other_files(tmp_path, drive):
    shutil.copy(drive.folder / "video.mp4", tmp_path / "private.mp4")
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile private.mp4\n")
    assert next(av.open(tmp_path / "list.mp4").decode(video=0))
    with pytest.raises(InputError, match="not a readable video"):
        list(read_video(tmp_path / "list.mp4"))


def test_a_folder_of_frames_is_read_in_numerical_order(tmp_path):
    for number in (1, 2, 10):
        Image.new("RGB", (40, 40), (number,) * 3).save(tmp_path / f"frame{number}.PNG")
    (tmp_path / "._frame1.PNG").write_bytes(b"resource fork")
    assert [image[0, 0, 0] for image in pick_frames(open_clip(tmp_path)).images] == [1, 2, 10]
    (tmp_path / "poses.txt").write_text("1 0 0 0 0 1 0 0 0 0 1 0\n")
    with pytest.raises(InputError, match="3 lines"):
        open_clip(tmp_path)


def test_a_kitti_clip_brings_its_calibration(data):
    clip = open_clip(data / "clips/kitti-0001")
    assert clip.intrinsics == pytest.approx((721.5377, 721.5377, 609.5593, 172.854))
    assert len(clip.files) == 108
    assert np.linalg.norm(clip.first_from_camera[-1, :3, 3]) == pytest.approx(107, abs=1)


def test_a_scene_round_trips_and_travels_with_its_photos(tmp_path, street, photo):
    scene = street.replace(rig=rig.NUSCENES, photos=[Photo(camera="CAM_FRONT", time=0, file=photo)])
    save_scene(scene, tmp_path / "a/scene.json")
    with pytest.raises(InputError, match="exists already"):
        save_scene(scene, tmp_path / "a/scene.json")
    loaded = load_scene((tmp_path / "a").rename(tmp_path / "b"))
    assert loaded.photos[0].file.read_bytes() == photo.read_bytes()
    assert loaded.photos[0].file.is_relative_to(tmp_path / "b")
    assert loaded.replace(photos=[]) == scene.replace(photos=[])


EGO = {"id": "ego", "category": "car", "size": [4, 2, 1.5], "states": [[0, 0, 0, 0], [1, 5, 0, 0]]}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"tracks": []}, 'id "ego"'),
        ({"tracks": [EGO, EGO]}, "more than one track"),
        ({"tracks": [EGO], "weather": "hail"}, "weather"),
        ({"tracks": [EGO], "wether": "rain"}, "wether"),
        ({"tracks": [EGO], "format": 2}, "newer roadcast"),
        ({"tracks": [{**EGO, "states": [[1, 0, 0, 0], [0, 5, 0, 0]]}]}, "times must increase"),
        ({"tracks": [{**EGO, "states": [[0, float("nan"), 0, 0]]}]}, "finite"),
        ({"tracks": [EGO], "photos": [{"camera": "A", "time": 0, "file": "a.jpg"}]}, "not in the scene's rig"),
        ("[" * 100_000, "JSON"),
        ({"tracks": [{**EGO, "states": [[1.7e15, 0, 0, 0]]}]}, "in seconds"),
        ({"tracks": [EGO], "map": {"lines": [{"points": [[0, 0], [5e5, 4e6]]}]}}, "stray point"),
    ],
    ids=range(11),
)
def test_a_bad_scene_names_its_cause(tmp_path, content, cause):
    (tmp_path / "scene.json").write_text(content if isinstance(content, str) else json.dumps(content))
    with pytest.raises(InputError, match=cause):
        load_scene(tmp_path)


def test_a_runs_calibration_is_a_rig_file(drive):
    assert load_rig(drive.folder / "labels/calibration.json") == (rig.NUSCENES[1].resized((640, 360)),)


def test_another_report_does_not_make_a_run(tmp_path):
    (tmp_path / "report.json").write_text('{"format": 1}')
    with pytest.raises(InputError, match="not a run"):
        Run(tmp_path)


def test_a_scene_cannot_copy_files_that_are_not_pictures(tmp_path, street):
    (tmp_path / "id_rsa").write_text("secret")
    scene = street.replace(rig=rig.NUSCENES, photos=[Photo(camera="CAM_FRONT", time=0, file=tmp_path / "id_rsa")])
    with pytest.raises(InputError, match="only name pictures"):
        save_scene(scene, tmp_path / "out/scene.json")
