"""A small file of each kind that a command reads, and seeded ways to damage it."""

import functools
import io
import json
import math
import operator
import re
import shutil
from pathlib import Path

import numpy as np
import pyarrow
from PIL import Image
from pyarrow import feather, parquet

import roadcast
from roadcast.formats.poses_file import write_poses
from roadcast.geometry import grid, pose, rig

GONE = object()
VALUES = [GONE, None, "x", "", [], {}, [[]], True, math.nan, -1, 0, 1e-9, 1e7, 10**12, 1e300]
WORDS = ["", "x", "nan", "-1", "0", "1e-9", "1e7", "1e300", '"', "1 2"]
TINY = "--model draft --size 64x48 --frames 2 --out out"
FRONT = f"{TINY} --cameras CAM_FRONT"
LABELS = [f"run/labels/{name}.json" for name in ("calibration", "poses", "boxes2d", "boxes3d", "instances")]
PICTURES = [f"run/labels/{kind}/CAM_FRONT/000000.png" for kind in ("depth", "semantics", "instances")]
RUN = ["run/report.json", "run/cameras/CAM_FRONT.mp4", *LABELS]
TABLES = "scene log sample sensor calibrated_sensor category instance sample_annotation sample_data ego_pose"
# Each command, and patterns for the files that it reads.
COMMANDS = {
    f"generate --scene run {FRONT}": ["run/scene.json"],
    f"generate --scene photo {FRONT}": ["photo/scene.json", "photo/scene_files/*"],
    f"generate --scene grids {FRONT}": ["grids/scene.json", "grids/00/labels.npz"],
    f"generate --scene run --rig rig.json {TINY}": ["rig.json"],
    f"generate --image a.png --depth a.npy --trajectory path.csv {TINY}": ["a.png", "a.npy", "path.csv"],
    f"generate --front-video a.mp4 --trajectory straight {FRONT}": ["a.mp4"],
    f"generate --front-video clip {FRONT}": ["clip/*.txt", "clip/1.png"],
    "scene --script script.json --duration 2 --out out.json": ["script.json"],
    "scene cruise --road xosc/road.xodr --duration 2 --out out.json": ["xosc/road.xodr"],
    "objects grids": ["grids/scene.json"],
    "edit run --insert car --at 30 3 --out out": ["run/scene.json"],
    "plan run --size 64 --out out.png": ["run/scene.json"],
    "export openscenario run --out out": ["run/scene.json"],
    "overlay run --labels boxes3d boxes2d depth semantics instances --out out.mp4": RUN + PICTURES,
    "export coco run --out out": [*RUN, PICTURES[2], "run/scene.json"],
    "export nuscenes run --key-frames-only --out out": [*RUN, "run/scene.json"],
    "evaluate video run --only flicker --out out": RUN + PICTURES,
    "import nuscenes nuscenes --name {scene} --out out": [
        *(f"nuscenes/v1.0-trainval/{table}.json" for table in TABLES.split()),
        "nuscenes/origins/*",
        "nuscenes/maps/expansion/{location}.json",
    ],
    "import argoverse2 log --out out": ["log/**/*.feather", "log/map/*"],
    "import argoverse2 scenario --out out": ["scenario/*"],
    "import occupancy grid.npz grid.npz --poses poses.txt --classes ids.csv --out out": [
        "grid.npz",
        "poses.txt",
        "ids.csv",
    ],
    "import lidar sweeps --out out": ["sweeps/*"],
    "forecast --history grids --trajectory left --steps 1 --model ego-warp --out out": ["grids/scene.json"],
    "batch list.json --model draft --dry-run --out out": ["list.json"],
    "batch list.csv --model draft --dry-run --out out": ["list.csv"],
    "batch list.yaml --model draft --dry-run --out out": ["list.yaml"],
}


def write_samples():
    """Into the current folder. For each command, returns its words beside each file that it reads."""
    script = {"road": {"crossing": True}, "agents": [{"id": "ego", "speed": 6, "do": [{"call": "stop"}]}]}
    script["agents"].append({"id": "van", "kind": "car", "do": [{"call": "cut_in", "side": "left"}]})
    Path("script.json").write_text(json.dumps(script))
    tiny = {"model": "draft", "size": (64, 48), "frames": 3, "cameras": ["CAM_FRONT"]}
    run = roadcast.generate("we follow a truck to a traffic light, with no other traffic", out="run", **tiny)
    roadcast.export_openscenario("run", out="xosc")
    next(Path("xosc").glob("*.xodr")).rename("xosc/road.xodr")
    roadcast.export_nuscenes("run", "nuscenes", key_frames_only=True)
    Path("rig.json").write_text(json.dumps({"cameras": [rig.NUSCENES[1].model_dump()]}))
    _write_footage(run)
    roadcast.generate(image="a.png", depth="a.npy", out="photo", **tiny)
    _write_grids()
    _write_argoverse()
    runs = [{"text": "we stop", "seed": [1, 2], "size": "64x48"}, {"scene": "run", "name": "b", "cameras": "CAM_BACK"}]
    Path("list.json").write_text(json.dumps({"format": 1, "frames": 2, "runs": runs}))
    Path("list.yaml").write_text("frames: 2\nruns:\n- text: we stop\n  seed: [1, 2]\n- scene: run\n  fps: 5\n")
    Path("list.csv").write_text("text,scene,seed,fps\nwe stop,,3,5\n,run,4,10\n")
    (scene,), (log,) = (
        json.loads(Path(f"nuscenes/v1.0-trainval/{name}.json").read_text()) for name in ("scene", "log")
    )
    return {
        command: [
            (command.format(scene=scene["name"]).split(), file)
            for pattern in patterns
            for file in sorted(Path().glob(pattern.format(location=log["location"])))
        ]
        for command, patterns in COMMANDS.items()
    }


def _write_footage(run):
    shutil.copy("run/cameras/CAM_FRONT.mp4", "a.mp4")
    Path("clip").mkdir()
    for number, frame in enumerate(run.frames("CAM_FRONT")):
        Image.fromarray(frame).save(f"clip/{number}.png")
    shutil.copy("clip/0.png", "a.png")
    np.save("a.npy", run.depth("CAM_FRONT", 0))
    Path("clip/times.txt").write_text("0\n0.1\n0.2\n")
    Path("clip/calib.txt").write_text("P0: 50 0 32 0 0 50 24 0 0 0 1 0\n")
    write_poses("clip/poses.txt", np.array([pose.shift(0, 0, step) for step in range(3)]))
    Path("path.csv").write_text("t,x,y,heading\n0,0,0,0\n1,7.9,0.9,0.22\n2.4,18.2,5.0,0.53\n")


def _write_grids():
    labels = np.full(grid.SHAPE, 17, np.uint8)
    labels[:, 90:110, 2], labels[120:131, 98:103, 3:7] = 11, 4
    np.savez_compressed("grid.npz", semantics=labels)
    write_poses("poses.txt", np.array([np.eye(4), pose.shift(2, 0, 0)]))
    Path("ids.csv").write_text("id,occ3d\n4,car\n11,driveable_surface\n17,free\n")
    roadcast.import_occupancy(["grid.npz"] * 2, poses="poses.txt", out="grids")
    Path("sweeps").mkdir()
    boxes = {"boxes": [[10, 0, 0, 2, 4.5, 1.6, 1.57]], "box_labels": [4], "box_tokens": ["a"]}
    np.savez("sweeps/0.npz", points=grid.centres(np.argwhere(labels < 17)), labels=labels[labels < 17], **boxes)
    level = {"translation": [0, 0, 0], "rotation": [1, 0, 0, 0]}
    frame = {"file": "0.npz", "timestamp": 0, "ego_to_global": level, "lidar_to_ego": level}
    Path("sweeps/frames.json").write_text(json.dumps({"frames": [frame]}))


def _write_argoverse():
    def placed(x, turn=(1.0, 0.0, 0.0, 0.0)):
        return dict(zip(("qw", "qx", "qy", "qz", "tx_m", "ty_m", "tz_m"), (*turn, x, 0.0, 0.3), strict=True))

    def path(*points):
        return [{"x": x, "y": y} for x, y in points]

    stamps = [{"timestamp_ns": 315_966_253_660_357_000 + step * 10**8} for step in range(3)]
    size, name = {"length_m": 1.7, "width_m": 0.6, "height_m": 1.2}, {"sensor_name": "ring_front_center"}
    lens = {"fx_px": 60.0, "fy_px": 60.0, "cx_px": 31.5, "cy_px": 23.5, "width_px": 64, "height_px": 48}
    tables = {
        "log/city_SE3_egovehicle.feather": [stamp | placed(float(step)) for step, stamp in enumerate(stamps)],
        "log/annotations.feather": [
            stamp | size | placed(9.0) | {"track_uuid": kind, "category": kind}
            for stamp in stamps
            for kind in ("BICYCLE", "BICYCLIST")
        ],
        "log/calibration/intrinsics.feather": [name | lens],
        "log/calibration/egovehicle_SE3_sensor.feather": [name | placed(1.6, (0.5, -0.5, 0.5, -0.5))],
        "scenario/scenario_a.parquet": [
            {"track_id": track, "object_type": "vehicle", "timestep": step}
            | {"position_x": x + step, "position_y": 0.0, "heading": 0.0}
            for step in range(3)
            for track, x in (("AV", 0.0), ("7", 9.0))
        ],
    }
    for file, rows in tables.items():
        Path(file).parent.mkdir(exist_ok=True)
        Path(file).write_bytes(_table_bytes(rows, Path(file).suffix))
    lane = {"id": 1, "lane_type": "VEHICLE", "successors": [1]}
    for side, y in (("left", 2), ("right", -2)):
        lane |= {f"{side}_lane_boundary": path((0, y), (40, y)), f"{side}_lane_mark_type": "SOLID_WHITE"}
    archive = {
        "drivable_areas": {"1": {"area_boundary": path((0, -2), (40, -2), (40, 2), (0, 2))}},
        "lane_segments": {"1": lane},
        "pedestrian_crossings": {"1": {"edge1": path((5, -2), (5, 2)), "edge2": path((8, -2), (8, 2))}},
    }
    Path("log/map").mkdir()
    Path("log/map/log_map_archive_a.json").write_text(json.dumps(archive))


def _saved(write):
    write(stream := io.BytesIO())
    return stream.getvalue()


def _table_bytes(rows, suffix):
    write = parquet.write_table if suffix == ".parquet" else feather.write_feather
    return _saved(functools.partial(write, pyarrow.Table.from_pylist(rows)))


def _places(content, place=()):
    """The keys that lead to each value, with one item standing for a long list or table."""
    keys = list(content) if isinstance(content, dict) else range(len(content)) if isinstance(content, list) else []
    for key in keys if isinstance(content, dict) and len(keys) < 20 else keys[-1:]:
        yield (*place, key)
        yield from _places(content[key], (*place, key))


def _in_json(file, draw):
    content = json.loads(file.read_bytes())
    (*route, key), value = draw.choice(list(_places(content))), draw.choice(VALUES)
    parent = functools.reduce(operator.getitem, route, content)
    if value is GONE:
        del parent[key]
    else:
        parent[key] = value
    return f"{[*route, key]} = {'gone' if value is GONE else repr(value)}", json.dumps(content).encode()


def _in_table(file, draw):
    rows = (parquet if file.suffix == ".parquet" else feather).read_table(file).to_pylist()
    column, value = draw.choice(list(rows[0])), draw.choice(VALUES[:5] + VALUES[6:])
    alone = value is None or (type(value) in (int, float) and not isinstance(rows[0][column], str))
    for row in rows[-1:] if alone else rows:
        row |= {column: value}
        if value is GONE:
            del row[column]
    if isinstance(value, float):
        rows = [row | {column: float(row[column])} for row in rows]
    return f"{column} = {'gone' if value is GONE else repr(value)}", _table_bytes(rows, file.suffix)


_ARRAYS = {
    "empty": lambda array: array[:0],
    "flat": np.ravel,
    "one value": lambda array: array.flat[0],
    "shorter": lambda array: array[1:],
    "text": lambda array: np.full(array.shape, "x"),
    "complex": lambda array: np.ones(array.shape, complex),
    "records": lambda array: np.ones(array.shape, "f4,f4"),
    **{f"all {value}": functools.partial(np.full_like, fill_value=value, dtype=type(value)) for value in VALUES[7:]},
}


def _in_arrays(file, draw):
    stored, how = np.load(file), draw.choice(list(_ARRAYS))
    if file.suffix == ".npy":
        return how, _saved(lambda stream: np.save(stream, _ARRAYS[how](stored)))
    with stored:
        name = draw.choice(stored.files)
        return f"{name} {how}", _saved(lambda stream: np.savez(stream, **{**stored, name: _ARRAYS[how](stored[name])}))


def _in_picture(file, draw):
    mode, level, size = draw.choice(["RGB", "L", "I;16"]), draw.choice([0, 200]), draw.choice([(64, 48), (40, 33)])
    return f"{mode} {size} of {level}", _saved(lambda stream: Image.new(mode, size, level).save(stream, "PNG"))


def _in_text(file, draw):
    text, word = file.read_text(), draw.choice(WORDS)
    found = draw.choice(list(re.finditer(r'(?<==")[^"]*' if file.suffix == ".xodr" else r"[\w.-]+", text)))
    changed = text[: found.start()] + word + text[found.end() :]
    return repr(changed[max(0, found.start() - 20) : found.start() + 10]), changed.encode()


def _in_bytes(file, draw):
    content = bytearray(file.read_bytes())
    at = draw.randrange(len(content))
    content[at : at + 4] = draw.randbytes(4)
    return f"bytes at {at}", bytes(content)


_INSIDE = {".json": _in_json, ".feather": _in_table, ".parquet": _in_table, ".png": _in_picture}
_INSIDE |= dict.fromkeys((".npy", ".npz"), _in_arrays) | dict.fromkeys((".txt", ".csv", ".yaml", ".xodr"), _in_text)


def wholly_damaged(file):
    """Each way's name, and the bytes to put in the file's place. None removes it, and a list makes it a folder."""
    whole = file.read_bytes()
    ways = {"missing": None, "a folder": [], "empty": b"", "cut short": whole[: len(whole) // 2]}
    ways["another kind"] = b"some words" if file.suffix == ".png" else Path("a.png").read_bytes()
    return ways | ({"{}": b"{}", "[]": b"[]", "deep": b"[" * 10**5} if file.suffix == ".json" else {})


def damaged_inside(file, draw, count):
    """The same for one value that is wrong or missing."""
    return dict(_INSIDE.get(file.suffix, _in_bytes)(file, draw) for _ in range(count))


def put(file, content):
    if file.is_dir():
        file.rmdir()
    file.unlink(missing_ok=True)
    if isinstance(content, list):
        file.mkdir()
    elif content is not None:
        file.write_bytes(content)
