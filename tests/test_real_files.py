"""Files as phones, dashcams, spreadsheets and Windows save them; damaged and oversized ones; kills and full disks."""

import csv
import io
import json
import random
import shutil
import struct
import subprocess
import sys
import zipfile
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms

import roadcast
from roadcast import InputError
from roadcast.formats.batch_list import read_batch_list
from roadcast.formats.class_mapping import ClassMapping
from roadcast.formats.files import read_json, read_text, staged_folder
from roadcast.formats.images import read_depth, read_image
from roadcast.formats.poses_file import read_poses
from roadcast.formats.run import find_runs
from roadcast.formats.script_file import load_script
from roadcast.formats.trajectory_csv import read_trajectory
from roadcast.formats.video import read_video
from roadcast.geometry import pose, rig
from roadcast.training.data import TrainingData

ROWS, COLUMNS = np.mgrid[:48, :64]
RGB = np.dstack([4 * COLUMNS, 5 * ROWS, 255 - 2 * (ROWS + COLUMNS)]).astype(np.uint8)
GREY = RGB[..., 0]
EGO = {"id": "ego", "category": "car", "size": [4, 2, 1.5], "states": [[0, 0, 0, 0], [1, 5, 0, 0]]}
TINY = {"model": "draft", "size": (64, 48), "frames": 2, "cameras": ["CAM_FRONT"]}


def batch_list(path):
    return read_batch_list(path, ["text", "seed"])


TEXTS = {
    "path.csv": ("Café £5\nt;x;y\n0;0;0\n1;7,5;0,5\n", lambda path: read_trajectory(path).states.tolist()),
    "poses.txt": ("# 5°\n1 0 0 0 0 1 0 0 0 0 1 0\n1 0 0 4 0 1 0 0 0 0 1 0\n", lambda path: read_poses(path).tolist()),
    "ids.csv": ("id,occ3d,é\n0,free,x\n7,car,y\n", lambda path: ClassMapping(path)(np.array([7, 0]), "").tolist()),
    "scene.json": (json.dumps({"name": "Zoë", "tracks": [EGO]}, indent=1, ensure_ascii=False), roadcast.load_scene),
    "rig.json": (json.dumps({"cameras": [rig.NUSCENES[1].model_dump()]}, indent=1), roadcast.load_rig),
    "script.json": ('{"agents": [\n{"id": "ego", "speed": 9, "do": [{"call": "stop"}]}]}', load_script),
    "data.json": ('{"clips": [\n{"path": "été/a.mp4", "fps": 5}]}', lambda path: read_json(path, TrainingData, 1)),
    "list.txt": ("we stop at a café\nwe turn 90°\n", batch_list),
    "list.csv": ('text,seed\n"we stop, à Paris",3\n', batch_list),
    "list.yaml": ("seed: &one 3\nruns:\n- {text: we stop at a café, seed: *one}\n", batch_list),
}


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("mes vidéos")


@pytest.mark.parametrize("name", TEXTS)
def test_text_as_windows_and_spreadsheets_save_it(scratch, name):
    (text, read), path = TEXTS[name], scratch / name
    path.write_bytes(text.encode())
    clean = read(path)
    for encoding, newline in ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r\n"), ("utf-8", "\r"):
        path.write_text(text, encoding, newline=newline)
        assert read(path) == clean, encoding


@given(st.text('a0 ,"{\néÃ°\N{MINUS SIGN}東京Ж🚗'), st.sampled_from(["utf-8", "utf-16"]))
def test_unicode_is_never_taken_for_another_encoding(scratch, text, encoding):
    (scratch / "a.txt").write_bytes(f"£5 {text}".encode(encoding))
    assert read_text(scratch / "a.txt", 1) == f"£5 {text}"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_empty_file_is_empty_without_a_warning(scratch, caplog, encoding):
    (scratch / "a.txt").write_bytes("".encode(encoding))
    assert (read_text(scratch / "a.txt", 1), caplog.text) == ("", "")


def test_a_row_of_units_under_the_header_is_checked(scratch):
    (scratch / "a.csv").write_text("t,x,y,gear\n[s],[m],[m],-\n1,7,0,2\n")
    assert read_trajectory(scratch / "a.csv").states[-1, 0] == 7
    (scratch / "a.csv").write_text("t,x,y\ns,ft,ft\n1,7,0\n")
    with pytest.raises(InputError, match="x is in ft"):
        read_trajectory(scratch / "a.csv")


def test_windows_paths_in_scenes_and_lists(tmp_path):
    scene = {"tracks": [EGO], "occupancy": [{"time": 0, "file": "00\\labels.npz"}]}
    (tmp_path / "scene.json").write_text(json.dumps(scene))
    assert roadcast.load_scene(tmp_path).occupancy[0].file == tmp_path / "00/labels.npz"
    assert TrainingData(stills=[{"path": "day\\*.jpg"}]).stills[0].path == "day/*.jpg"
    (tmp_path / "data.json").write_text('{"clips": [{"path": "C:\\clips\\a.mp4"}]}')
    with pytest.raises(InputError, match="write paths with /"):
        read_json(tmp_path / "data.json", TrainingData, 1)


def sideways():
    exif = Image.Exif()
    exif[0x0112] = 6
    return exif.tobytes()


def red_for_blue():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return profile.replace(b"rXYZ", b"_XYZ").replace(b"bXYZ", b"rXYZ").replace(b"_XYZ", b"bXYZ")


PICTURES = {
    **{
        f"turned.{kind}": (Image.fromarray(np.rot90(RGB)), {"exif": sideways()}, RGB)
        for kind in ("JPG", "heic", "png", "webp", "avif", "tif")
    },
    "cmyk.jpg": (Image.fromarray(RGB).convert("CMYK"), {}, RGB),
    "profile.png": (Image.fromarray(RGB[..., ::-1]), {"icc_profile": red_for_blue()}, RGB),
    "broken profile.png": (Image.fromarray(RGB), {"icc_profile": b"no"}, RGB),
    "alpha.png": (Image.fromarray(RGB).convert("RGBA"), {}, RGB),
    "palette.png": (Image.fromarray(GREY).convert("P"), {"transparency": 0}, GREY),
    "grey alpha.png": (Image.fromarray(GREY).convert("LA"), {}, GREY),
    "deep.png": (Image.fromarray(GREY * np.uint16(257)), {}, GREY),
    "float.tif": (Image.fromarray(GREY / np.float32(255)), {}, GREY),
}


def save_picture(folder, name):
    if name.endswith(".heic"):  # stored, as no encoder is installed
        return Path(shutil.copy(Path(__file__).with_name(name), folder))
    image, options, _ = PICTURES[name]
    image.save(folder / name, **options)
    return folder / name


@pytest.mark.parametrize("name", PICTURES)
def test_photos_are_read_as_a_viewer_shows_them(scratch, name):
    assert np.abs(read_image(save_picture(scratch, name)) - np.atleast_3d(PICTURES[name][2]).astype(int)).mean() < 3


@pytest.mark.parametrize("levels", [GREY * np.uint16(16), GREY.astype(np.float32)], ids=["12 bits", "floats to 255"])
def test_greys_of_an_unknown_range_are_refused_not_made_black_or_white(scratch, levels):
    Image.fromarray(levels).save(scratch / "a.tif")
    with pytest.raises(InputError, match=f"run from 0 to {levels.max():g}"):
        read_image(scratch / "a.tif")


def test_a_sideways_photo_of_an_odd_size_is_upright_in_its_run(scratch):
    Image.fromarray(np.rot90(RGB[:47, :61])).save(file := scratch / "IMG 1 é.png", exif=sideways())
    with Image.open(file) as opened:
        for image in (file, opened):
            options = TINY | {"size": (61, 47), "lossless": True, "overwrite": True}
            run = roadcast.generate(image=image, out=scratch / "100% à moi", **options)
            assert (next(run.frames("CAM_FRONT")) == RGB[:47, :61]).all()


def record(path, tenths=range(6), codec="libx264", rotation=0, mirrored=False, picture=(RGB, "rgb24"), **settings):
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, 10)
        for name, value in {"width": 64, "height": 48, **settings}.items():
            setattr(stream.codec_context, name, value)
        if rotation or mirrored:
            stream.set_display_rotation(rotation, hflip=mirrored)
        for tenth in tenths:
            frame = av.VideoFrame.from_ndarray(*picture)
            frame.pts, frame.time_base = tenth, Fraction(1, 10)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize(
    ("name", "options", "shown"),
    [
        ("variable rate.mp4", {"tenths": [5, 6, 9, 20]}, RGB),
        ("portrait.mov", {"rotation": -90}, np.rot90(RGB, -1)),
        ("upside down.mp4", {"rotation": 180}, np.rot90(RGB, 2)),
        ("mirrored.mp4", {"mirrored": True}, RGB[:, ::-1]),
        ("mirrored portrait.mov", {"rotation": -90, "mirrored": True}, np.rot90(RGB, -1)[:, ::-1]),
        ("mirrored, other way up.mov", {"rotation": 90, "mirrored": True}, np.rot90(RGB)[:, ::-1]),
        ("reordered frames.avi", {}, RGB),
        ("raw.h264", {}, RGB),
        ("ten bits.mkv", {"pix_fmt": "yuv420p10le"}, RGB),
        ("wide pixels.mp4", {"sample_aspect_ratio": Fraction(2)}, RGB.repeat(2, axis=1)),
    ],
    ids=range(10),
)
def test_video_is_read_as_a_player_shows_it(scratch, name, options, shown):
    times, frames = zip(*((time, load()) for time, load in read_video(record(scratch / name, **options))), strict=True)
    tenths = np.array(options.get("tenths", range(6)))
    assert times == pytest.approx((tenths - tenths[0]) / 10)
    assert np.abs(frames - shown.astype(int)).mean() < 4


def test_a_dashcams_joined_recordings_keep_one_clock(scratch):
    (scratch / "joined.ts").write_bytes(2 * record(scratch / "part.ts").read_bytes())
    assert [time for time, _ in read_video(scratch / "joined.ts")] == pytest.approx(np.arange(12) / 10)


def test_hdr_video_has_the_colours_of_its_standard_original(scratch):
    """Encoded by the equations of BT.2100's HLG, with white at 203 of a display's 1000 nits."""
    wide_from_usual = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
    original = 40 + RGB * 0.7
    shown = 0.203 * (original / 255) ** 2.4 @ wide_from_usual.T
    light = shown * (shown @ [0.2627, 0.678, 0.0593])[..., None] ** (-0.2 / 1.2)
    signal = np.where(light < 1 / 12, np.sqrt(3 * light), 0.178833 * np.log(abs(12 * light - 0.284669)) + 0.559911)
    tags = {"pix_fmt": "yuv422p10le", "color_trc": 18, "color_primaries": 9, "colorspace": 9, "options": {"qp": "0"}}
    luma = signal @ [0.2627, 0.678, 0.0593]
    blue, red = (signal[..., 2] - luma) / 1.8814, (signal[..., 0] - luma) / 1.4746
    planes = np.array([64 + 876 * luma, 512 + 896 * blue, 512 + 896 * red]).round().astype(np.uint16)
    path = record(scratch / "hlg.mov", picture=(planes, tags["pix_fmt"]), **tags)
    assert np.abs(255 * signal - original).mean() > 12
    assert np.abs([load() for _, load in read_video(path)] - original).mean() < 5


POSES = pose.from_state([[1000 + 4 * n, 0.3 * n * n, 0.15 * n, 0.1 * n, -0.02, 0.01] for n in range(3)])
CELLS = [(row, column) for row in range(3) for column in range(3)]
POSE_COLUMNS = [
    {f"m{row}{column}": POSES[:, row, column] for row in range(4) for column in range(4)},
    {str(cell): POSES.reshape(3, 16)[:, cell] for cell in range(12)},
    {f"R_{row + 1}{column + 1}": POSES[:, row, column] for row, column in CELLS}
    | {f"t{row + 1}": POSES[:, row, 3] for row in range(3)},
    {f"r{row}{column}": POSES[:, row, column] for row, column in CELLS}
    | dict(zip(["X (m)", "Y (m)", "Z (m)"], POSES[:, :3, 3].T, strict=True)),
    dict(
        zip(
            ["qw", "qx", "qy", "qz", "tx_m", "ty_m", "tz_m"],
            np.c_[pose.to_quaternion(POSES), POSES[:, :3, 3]].T,
            strict=True,
        )
    ),
]


def write_columns(path, columns, separator=","):
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([list(columns), *zip(*columns.values(), strict=True)])
    return path


@given(st.sampled_from(POSE_COLUMNS), st.randoms(), st.sampled_from(",;\t"), st.sampled_from([0.5, 5e5, 5e8]))
def test_named_pose_columns_are_read_in_any_order_among_others(scratch, columns, draw, separator, step):
    columns = [*columns.items(), ("", range(3)), ("note", ["a, b", "", "c"]), ("timestamp", 7 + step * np.arange(3))]
    draw.shuffle(columns)
    assert read_poses(write_columns(scratch / "poses.csv", dict(columns), separator)) == pytest.approx(POSES)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"time": [0, 0.1, 0.2]}, "not 0.5 s apart"),
        ({"qw": [1, 0, 1]}, "unit quaternion"),
        ({"qx": [0, "", 0]}, "line 3: qx is ''"),
        ({"x": [0, 0, 0]}, "more than one column is named x"),
    ],
)
def test_faults_in_named_pose_columns_are_named(scratch, change, cause):
    with pytest.raises(InputError, match=cause):
        read_poses(write_columns(scratch / "poses.csv", POSE_COLUMNS[-1] | change))


def test_a_video_in_an_unknown_codec_says_so(scratch):
    path = record(scratch / "a.avi", codec="mpeg4")
    path.write_bytes(path.read_bytes().replace(b"FMP4", b"ZZZZ"))
    with pytest.raises(InputError, match="its codec"):
        list(read_video(path))


def assert_damage_is_read_or_refused(path, read, pieces):
    """Any other exception fails, as does a message that lacks the file or takes several lines."""
    whole, draw, refusals = path.read_bytes(), random.Random(0), []
    for _ in range(80):
        damaged = bytearray(whole)
        for _ in range(draw.choice([1, 1, 4])):
            at = draw.randrange(min(len(damaged), draw.choice([150, 10**6])) or 1)
            piece = draw.choice(pieces)
            damaged[at : at + draw.choice([len(piece), len(piece), 0, 10**6])] = piece
        path.write_bytes(damaged)
        try:
            read(path)
        except InputError as error:
            refusals.append(str(error))
    assert refusals
    assert all(path.name in message and "\n" not in message for message in refusals)


@pytest.mark.parametrize("name", TEXTS)
def test_damaged_text_is_read_or_refused(tmp_path, name):
    (tmp_path / name).write_bytes(TEXTS[name][0].encode())
    pieces = [*map(str.encode, [*"\"',;:[]{}\n\r\t-.#*&!|\\\0 09", "1e999", "nan", "null", "<<: "]), b"\xff"]
    assert_damage_is_read_or_refused(tmp_path / name, TEXTS[name][1], pieces)


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore:overflow")
@pytest.mark.parametrize("name", [*list(PICTURES)[:6], "a.mp4", "a.mkv", "a.avi", "a.npy", "a.npz"])
def test_damaged_media_are_read_or_refused(tmp_path, name):
    path, read = tmp_path / name, read_image
    if name in PICTURES:
        save_picture(tmp_path, name)
    elif name == "a.npy":
        np.save(path, GREY[:4] / 4)
        read = read_depth
    elif name == "a.npz":
        np.savez_compressed(path, semantics=np.full((200, 200, 16), 17, np.uint8))
        read = roadcast.read_occupancy
    else:
        record(path)
        read = lambda path: [load() for _, load in read_video(path)]  # noqa: E731
    assert_damage_is_read_or_refused(path, read, [bytes([byte]) for byte in range(256)])


def claiming(side, kind, at, layout):
    """A small picture whose header claims a huge size."""
    Image.new("L", (40, 40)).save(stream := io.BytesIO(), kind)
    struct.pack_into(layout, stream.getbuffer(), at, side, side)
    return stream.getvalue()


def grid_of(shape, megabytes):
    archive = zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1)
    with archive, archive.open("semantics.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, {"descr": "|u1", "fortran_order": False, "shape": shape})
        member.writelines([bytes(2**20)] * megabytes)
    return stream.getvalue()


CAPPED = """
import json, resource, sqlite3, sys, psutil
from pathlib import Path
from test_real_files import *
from roadcast.formats.argoverse2 import read_argoverse2_map
from roadcast.formats.nuscenes.index import _fill
from roadcast.formats.opendrive import read_opendrive
from roadcast.formats.yaml_file import read_yaml

readers = {".json": roadcast.load_scene, ".csv": read_trajectory, ".txt": batch_list, ".yaml": read_yaml}
readers |= {".xodr": read_opendrive, ".npz": roadcast.read_occupancy, ".bmp": read_image}
readers |= {".av2": read_argoverse2_map, ".table": lambda path: _fill(sqlite3.connect(":memory:"), [path])}
readers[".gif"] = lambda path: next(read_video(path))[1]()
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**28,) * 2)
for path in Path(sys.argv[1]).iterdir():
    try:
        readers[path.suffix](path)
    except InputError as error:
        print(json.dumps([path.name, str(error)]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
def test_bombs_are_refused_within_256_megabytes(tmp_path):
    merges = "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(60))
    entities = "".join(f'<!ENTITY a{n + 1} "&a{n};&a{n};">' for n in range(60))
    bombs = {
        "values.json": ('{"a": [' + "[]," * 5_000_000 + "0]}", "8,000,000 values"),
        "faults.json": ('{"tracks": [], "photos": [' + "{}," * 400_000 + "{}]}", "Field required"),
        "keys.json": ("{" + '"a":0,' * 500_000 + '"a":0}', "500,000 keys"),
        "cameras.json": ('{"tracks": [], "rig": [' + "{}," * 400_000 + "{}]}", "Field required"),
        "points.av2": ('{"drivable_areas": {"1": {"area_boundary": [' + "{}," * 400_000 + "{}]}}}", "Field required"),
        "log.table": ("[" * 10**6, "flat rows"),
        "attributes.xodr": ("<OpenDRIVE" + ' a=""' * 2_000_001, "2,000,000 attributes"),
        "deep.json": ("[" * 10**6, "recursion limit"),
        "lines.csv": ("t,x,y" + "\n" * 30_000_000, "1,048,576 lines"),
        "wide.txt": ("/" * 10**6 + " a", "32,768 characters"),
        "merges.yaml": ("a0: &a0 {x: 1}\n" + merges, "aliases expand"),
        "loop.yaml": ("&a [*a]", "nested too deeply"),
        "entities.xodr": (f'<!DOCTYPE a [<!ENTITY a0 "x">{entities}]><OpenDRIVE>&a60;</OpenDRIVE>', "entities"),
        "packed.npz": (grid_of((257 * 2**20,), 257), "256 MB"),
        "claimed.npz": (grid_of((10**30,), 0), "not a readable"),
        "photo.bmp": (claiming(12_000, "BMP", 18, "<ii"), "80 megapixels"),
        "video.gif": (claiming(15_000, "GIF", 6, "<HH"), "15000x15000"),
    }
    for name, (content, _) in bombs.items():
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    output = subprocess.check_output([sys.executable, "-c", CAPPED, tmp_path], cwd=Path(__file__).parent)
    messages = dict(map(json.loads, output.splitlines()))
    for name, (_, cause) in bombs.items():
        assert cause in messages[name]
    shutil.rmtree(tmp_path)


MISHAP = """
import os, pathlib, resource, signal, sys
from roadcast.cli import main

if sys.argv[1] == "kill":  # at the last moment, when the new run is whole but not in place
    pathlib.Path.rename = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
else:
    resource.setrlimit(resource.RLIMIT_FSIZE, (1500, 1500))
main(["generate", "--model", "draft", "--size", "64x48", "--frames", "2", "--overwrite", *sys.argv[2:]])
"""


@pytest.mark.skipif(sys.platform == "win32", reason="uses signals and limits")
@pytest.mark.parametrize(("mishap", "status"), [("kill", -9), ("full disk", 2)])
def test_a_kill_or_a_full_disk_leaves_the_earlier_run_and_no_other(tmp_path, monkeypatch, scene_of, mishap, status):
    run = roadcast.generate(scene=scene_of(), out=tmp_path / "run", **TINY).folder

    def contents():
        return {path: path.read_bytes() for path in run.rglob("*") if path.is_file()}

    before = contents()
    monkeypatch.setenv("TQDM_DISABLE", "1")
    command = [sys.executable, "-B", "-c", MISHAP, mishap, "--scene", run, "--seed", "7", "--out", run]
    stopped = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (stopped.returncode, len(stopped.stderr.splitlines())) == (status, status == 2), stopped.stderr
    assert contents() == before
    assert find_runs(tmp_path) == [run]


@pytest.mark.parametrize("fails", ["out", ".out.partial"])
def test_an_interrupted_swap_puts_the_earlier_folder_back(tmp_path, monkeypatch, fails):
    (out := tmp_path / "out").mkdir()
    (out / "a").write_text("earlier")
    (out / "Thumbs.db").touch()
    rename = Path.rename

    def interrupted(path, target):
        if path.name.startswith(fails):
            raise KeyboardInterrupt
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt), staged_folder(out, True, ["a"]) as staging:
        (staging / "a").write_text("later")
    assert (list(tmp_path.iterdir()), (out / "a").read_text()) == ([out], "earlier")
