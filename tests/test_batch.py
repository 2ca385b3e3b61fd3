"""Batches: their lists, and what survives kills, crashes, shards and changes of mind."""

import csv
import ctypes
import io
import json
import platform
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import roadcast
from roadcast import batch
from roadcast.cli import main
from roadcast.formats.batch_list import as_batch_list, read_batch_list
from roadcast.formats.video import video_writer
from roadcast.pipeline.batch import cluster
from roadcast.pipeline.batch.jobs import expand, share_of
from roadcast.pipeline.batch.settings import SETTINGS
from roadcast.pipeline.generate import Shelf, run_request
from roadcast.pipeline.plan import make_plan
from roadcast.pipeline.request import Request
from roadcast.pipeline.video_models import open_model

TINY = {"model": "draft", "size": "64x48", "frames": 2, "cameras": ["CAM_FRONT"]}
CUT_IN = "a truck cuts in, and we brake"


def contents(folder):
    """Every file and folder, hidden ones too, without the reports' timings."""
    found = {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}
    return found | {path: json.loads(found[path]) | {"seconds": None} for path in found if path.name == "report.json"}


def jobs_of(file):
    return [job[:2] for job in expand(read_batch_list(file, SETTINGS), {}, file.parent, file.name)]


def wait_until(condition):
    deadline = time.monotonic() + 600
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.fixture(scope="module")
def whole(tmp_path_factory, scene_of):
    """A list of 12 runs, and its unbroken batch."""
    folder = tmp_path_factory.mktemp("batch é")
    roadcast.save_scene(scene_of((14, 0)), folder / "log/scene.json")
    edits = [None, {"name": "gone", "remove": "a0"}, {"name": "bus", "insert": "bus", "at": [25, 4]}]
    runs = [{"text": CUT_IN, "name": "cut", "seed": "0..2"}, {"scene": "log", "edit": edits}]
    (folder / "list.json").write_text(json.dumps(TINY | {"weather": ["rain", "fog"], "runs": runs}))
    return folder / "list.json", batch(folder / "list.json", out=folder / "out", workers=1)


def test_variations_are_what_generate_and_edit_make(whole, tmp_path):
    result = whole[1]
    runs = {run.folder.name: run for run in result}
    assert len(runs) == 12 and not result.failed
    index = json.loads((result.folder / "index.json").read_text())["runs"]
    assert [(row["name"], row["status"], row["labels"]) for row in index] == [(name, "done", "exact") for name in runs]
    alone = roadcast.generate(CUT_IN, seed=1, weather="fog", out=tmp_path / "run", **TINY)
    ours, theirs = contents(runs["cut_fog_seed1"].folder), contents(alone.folder)
    del ours[Path("report.json")]["batch"]
    assert ours == theirs
    assert alone.scene.weather == roadcast.load_script(alone.folder / "script.json").weather == "fog"
    rain = runs["cut_rain_seed1"]
    assert contents(rain.folder / "labels") == contents(alone.folder / "labels")
    assert (next(rain.frames("CAM_FRONT")) != next(alone.frames("CAM_FRONT"))).any()
    seen = [{box["track"] for box in runs[f"log_{edit}_fog"].labels("boxes2d")} for edit in ("unedited", "gone", "bus")]
    assert seen == [{"a0"}, set(), {"a0", "new-bus-1"}]


@pytest.mark.parametrize("whole_tree", [False, True], ids=["parent", "workers too"])
def test_a_killed_batch_resumes_to_the_same_files(whole, tmp_path, whole_tree):
    file, out = whole[0], tmp_path / "out"
    script = f"import roadcast; roadcast.batch({str(file)!r}, out={str(out)!r}, workers=1)"
    with subprocess.Popen([sys.executable, "-c", script]) as parent:
        wait_until(lambda: len(list(out.glob("[!.]*"))) > 4 and list(out.glob(".*partial/*")))
        (worker,) = psutil.Process(parent.pid).children()
        parent.kill()
        if whole_tree:
            worker.kill()

    def has_ended():
        try:
            return worker.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(has_ended)
    assert whole_tree or not list(out.glob(".*"))
    made = {path: path.stat().st_mtime_ns for path in out.glob("[!.]*/report.json")}
    assert 4 <= len(made) < 12
    batch(file, out=out, workers=1)
    assert made == {path: path.stat().st_mtime_ns for path in made}
    assert contents(out) == contents(whole[1].folder)


def test_two_shards_make_the_same_set_as_one(whole, tmp_path, monkeypatch):
    first = batch(whole[0], out=tmp_path, shard="1/2", workers=2)
    assert "6 of 12" in str(first)
    monkeypatch.setenv("SLURM_PROCID", "1")
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "2")
    second = batch(whole[0], out=tmp_path, workers=1)
    assert len(first.done) == len(second.done) == 6
    assert contents(tmp_path) == contents(whole[1].folder)


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="fills fresh memory through mallopt")
def test_a_videos_bytes_do_not_depend_on_what_memory_held(street, front, tmp_path):
    renderer, fill, videos = roadcast.Renderer(street, [front.resized((224, 128))]), ctypes.CDLL(None).mallopt, set()
    frames = [renderer.render(index / 10).views[0].draft for index in range(8)]
    for byte in (1, 77, 200, 0):
        fill(-6, byte)  # M_PERTURB, which 0 turns off
        with video_writer(tmp_path / "a.mp4", (224, 128), 10) as append:
            list(map(append, frames))
        videos.add((tmp_path / "a.mp4").read_bytes())
    assert len(videos) == 1


def test_bad_items_do_not_stop_the_rest(whole, tmp_path, monkeypatch, capsys):
    """A hook in the workers makes one crash, and one meet a fault that nobody expects."""
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\n"
        "def hook(event, arguments):\n"
        "    if event == 'os.mkdir' and '.crash.' in str(arguments[0]): os.kill(os.getpid(), 9)\n"
        "    if event == 'os.mkdir' and '.bug.' in str(arguments[0]): 1 / 0\n"
        "sys.addaudithook(hook)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    log, out = whole[0].with_name("log"), tmp_path / "out"
    rows = [f"crash,{log}", f"bug,{log}", "lost,nowhere", f"late,{log},,4.99", "noise,,flurble", f"good,{log}"]
    (tmp_path / "list.csv").write_text("\n".join(["name,scene,text,start", *rows]))
    with pytest.raises(SystemExit) as stop:
        main(
            [
                "batch",
                str(tmp_path / "list.csv"),
                "--out",
                str(out),
                *["--model", "draft", "--size", "64x48", "--frames", "2", "--workers", "1"],
            ]
        )
    assert stop.value.code == 1
    assert sorted(path.name for path in out.iterdir()) == ["good", "index.json"]
    printed = capsys.readouterr().out
    errors = {row["name"]: row.get("error") for row in json.loads((out / "index.json").read_text())["runs"]}
    causes = {
        "crash": "signal 9",
        "bug": "ZeroDivision",
        "lost": "no such file",
        "late": "too short",
        "noise": "flurble",
    }
    assert all(cause in errors[name] and cause in printed for name, cause in causes.items())


def test_a_run_that_takes_too_long_is_given_up(tmp_path):
    result = batch([CUT_IN], out=tmp_path, timeout=0.01, **TINY)
    assert "--timeout" in result.failed["a-truck-cuts-in-and-we-brake"]
    assert [path.name for path in tmp_path.iterdir()] == ["index.json"]


def test_changed_settings_are_never_mixed(scene_of, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    roadcast.save_scene(scene_of((14, 0)), "a.json")
    roadcast.save_scene(scene_of((20, 0)), "b.json")
    batch(["a.json", "b.json"], out="out", workers=1, **TINY)
    before = contents(Path("out"))
    with pytest.raises(roadcast.InputError, match="frames 2, where the list now has 3"):
        batch(["a.json", "b.json"], out="out", shard="2/2", **TINY | {"frames": 3})
    with pytest.raises(roadcast.InputError, match="b: is not in the list"):
        batch(["a.json"], out="out", **TINY)
    longer = batch([tmp_path / "a.json", "b.json", CUT_IN], out="out", dry_run=True, **TINY)
    assert (longer.done, len(longer.pending)) == (["a", "b"], 1)
    roadcast.save_scene(scene_of((30, 0)), "b.json", overwrite=True)
    with pytest.raises(roadcast.InputError, match="another version of its scene"):
        batch(["a.json", "b.json"], out="out", **TINY)
    assert batch(["a.json", "b.json"], out="out", overwrite=True, dry_run=True, **TINY).pending == ["b"]
    assert contents(Path("out")) == before
    Path("out/b").rename("out/old")
    Path("out/mine").mkdir()
    with pytest.raises(roadcast.InputError, match="not ours to replace"):
        batch(["a.json", {"text": CUT_IN, "name": "mine"}], out="out", overwrite=True, **TINY)
    batch(["a.json"], out="out", overwrite=True, **TINY)
    assert sorted(path.name for path in Path("out").iterdir()) == ["a", "index.json", "mine"]


def test_a_damaged_index_is_refused(tmp_path, refused):
    (tmp_path / "list.txt").write_text("we brake")
    (tmp_path / "index.json").write_text('{"format": 1, "kind": "batch", "runs": [3]}')
    assert "index.json: runs.0" in refused("batch", tmp_path / "list.txt", "--model", "draft", "--out", tmp_path)


def test_a_scenes_replaced_photo_is_noticed(photo, tmp_path):
    run = roadcast.generate(image=photo, out=tmp_path / "log", **TINY)
    batch([run.folder / "scene.json"], out=tmp_path / "out", workers=1, **TINY)
    file = roadcast.load_scene(run.folder).photos[0].file
    Image.open(file).rotate(180).save(file)
    with pytest.raises(roadcast.InputError, match="another version of its scene"):
        batch([run.folder / "scene.json"], out=tmp_path / "out", **TINY)


def test_a_drawn_roads_licence_is_repeated(whole, tmp_path):
    shutil.copytree(whole[1].folder, tmp_path, dirs_exist_ok=True)
    file = tmp_path / "cut_fog_seed1/report.json"
    report = json.loads(file.read_text())
    report["story"]["licence"] = "CC-BY-NC-SA-4.0"
    file.write_text(json.dumps(report))
    assert "The road model's licence is CC-BY-NC-SA-4.0." in str(batch(whole[0], out=tmp_path))
    assert "licence" not in str(whole[1])


def test_a_worker_loads_its_model_once(scene_of, tmp_path, monkeypatch):
    requests = [Request(**TINY | {"model": "small", "frames": n}, scene=scene_of((9 + n, 0))) for n in (3, 2)]
    kind, shelf, loads = type(open_model("small", requests[0])), Shelf(), []
    load = kind.load
    monkeypatch.setattr(kind, "load", lambda model: loads.append(load(model)))
    runs = [run_request(request, tmp_path / str(n), False, shelf) for n, request in enumerate(requests)]
    assert len(loads) == 1
    assert contents(runs[1].folder) == contents(run_request(requests[1], tmp_path / "fresh", False).folder)


def test_a_full_size_model_is_kept_for_runs_that_fit_its_plan(scene_of, tmp_path):
    from test_vista import SMALLEST, save_parts

    save_parts(tmp_path, SMALLEST, {name: build().state_dict() for name, build in SMALLEST.builders().items()})
    shelf, taken = Shelf(), []
    for frames, speed in ((3, 5), (2, 9), (4, 5)):
        request = Request(model=tmp_path, scene=scene_of(), frames=frames, trajectory="left", speed=speed, size="64x32")
        opened = open_model(tmp_path, request)
        model = shelf.take(opened, make_plan(request, opened, tmp_path))
        taken.append((model is opened, model.placement, model.options.speed))
    assert [(is_new, speed) for is_new, _, speed in taken] == [(True, 5), (False, 9), (True, 5)]
    assert taken[0][1] is taken[1][1]


LISTS = {
    "a.csv": ("utf-8", 'name,text,seed,weather,fps\ncafé,"we stop, then go",0..1,rain,7.5\n'),
    "excel.csv": (
        "cp1252",
        "Plan\r\nName;Sentence;Seeds;Weather;FPS;Notes;\r\ncafé;we stop, then go;0|1;Rain;7,5;x",
    ),
    "unicode.txt": ("utf-16", "name\ttext\tseed\tweather\tfps\r\ncafé\twe stop, then go\t0, 1\train\t7.5\r\n\t\t\r\n"),
    "a.yaml": ("utf-8-sig", "weather: rain\nruns:\n- {name: café, text: 'we stop, then go', seed: [0, 1], fps: 7.5}"),
    "a.JSON": ("utf-8", '[{"name": "café", "text": "we stop, then go", "seed": "0-1", "weather": "rain", "fps": 7.5}]'),
}


@pytest.mark.parametrize("name", LISTS)
def test_lists_as_people_save_them(name, tmp_path):
    (tmp_path / name).write_bytes(LISTS[name][1].encode(LISTS[name][0]))
    settings = {"text": "we stop, then go", "weather": "rain", "fps": 7.5}
    assert jobs_of(tmp_path / name) == [(f"café_seed{seed}", settings | {"seed": seed}) for seed in (0, 1)]


def test_a_text_list_and_edits_in_a_table(tmp_path):
    (tmp_path / "a.txt").write_text("# mine\nwe drive at 50 km/h\n\nlogs\\one\nlogs/two/scene.json\nP.JPG\nP.JPG\n")
    assert jobs_of(tmp_path / "a.txt") == [
        ("we-drive-at-50-km-h", {"text": "we drive at 50 km/h"}),
        ("one", {"scene": "logs/one"}),
        ("two", {"scene": "logs/two/scene.json"}),
        ("p", {"image": "P.JPG"}),
    ]
    (tmp_path / "a.csv").write_text('scene,edit.remove,Edit insert,edit.at\nlog,"a0 14,0",bus,"20, -3.5"\n')
    assert jobs_of(tmp_path / "a.csv")[0][1]["edit"] == {"remove": ["a0", "14,0"], "insert": "bus", "at": [20, -3.5]}


@given(
    st.lists(
        st.text("ab ,;\"é'", min_size=1).map(lambda text: " ".join(f"we {text}".split())), min_size=1, unique=True
    ),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.integers(1, 5),
)
def test_any_table_gives_its_sentences_distinct_names_and_even_shards(tmp_path_factory, texts, separator, encoding, n):
    file, table = tmp_path_factory.getbasetemp() / "any.csv", io.StringIO()
    csv.writer(table, delimiter=separator).writerows([["seed", "text"], *([1, text] for text in texts)])
    file.write_bytes(table.getvalue().encode(encoding))
    jobs = expand(read_batch_list(file, SETTINGS), {}, file.parent, "")
    assert [job.settings["text"] for job in jobs] == texts
    shards = [[job.name for job in share_of(jobs, shard, n)] for shard in range(n)]
    assert len({name for shard in shards for name in shard}) == sum(map(len, shards)) == len(texts)
    assert max(map(len, shards)) - min(map(len, shards)) <= 1


@pytest.mark.parametrize(("kind", "runs"), [("yaml", 44), ("csv", 21)])
def test_the_manuals_lists(kind, runs, tmp_path):
    page = (Path(__file__).parent.parent / "docs/batches.md").read_text()
    (tmp_path / f"a.{kind}").write_text(page.split(f"```{kind}\n")[1].split("```")[0])
    assert len(jobs_of(tmp_path / f"a.{kind}")) == runs


def test_an_item_comes_before_the_options_and_those_before_the_list():
    listed = as_batch_list({"frames": 1, "fps": 1, "start": 1, "runs": [{"text": "we stop", "frames": 3}]})
    (job,) = expand(listed, {"frames": 2, "fps": 2}, Path(), "")
    assert job.settings == {"text": "we stop", "frames": 3, "fps": 2, "start": 1}


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "text,wether\nwe stop,rain", "did you mean weather"),
        ("a.csv", "text,weather\nwe stop,rain\nwe go,hail", "line 3: weather"),
        ("a.csv", "we stop\nwe go", "no header"),
        ("a.csv", "seed,text\n1,we stop, then go", "line 2 has a cell under no heading"),
        ("a.csv", 'text\n"we stop\nwe go', "quotation mark"),
        ("a.csv", "name,text\n../up,we stop", "cannot name a folder"),
        ("a.csv", "name,text\nA,we stop\na,we go", "named 'a' already"),
        ("a.csv", "text,seed\nwe stop,0..99999999999", "over 200,000 runs"),
        ("a.csv", 'text,seed\nwe stop,"1,234"', "one number or several"),
        ("a.csv", "text,seeds\nwe stop,5", "a count or a seed"),
        ("a.csv", "text,edit.remove\nwe stop,a0", "needs a scene file"),
        ("a.csv", "image,weather\np.png,rain", "photo or video decides the weather"),
        ("a.csv", "text,model,guidance\nwe stop,draft,2", "cannot use --guidance"),
        ("a.yaml", "runs:\n- a: [", "line 2"),
        ("a.json", '{"format": 2, "runs": []}', "format 2"),
        ("a.json", '[{"text": "we stop", "cameras": 5}]', "cameras must be names"),
        ("a.txt", "# nothing", "lists no runs"),
        ("a.xlsx", "PK", "save it as CSV"),
    ],
)
def test_mistakes_are_refused_before_any_work(name, text, cause, tmp_path, refused):
    (tmp_path / name).write_text(text)
    assert cause in refused("batch", tmp_path / name, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_log_keeps_the_weather_of_its_photos(scene_of, front, photo, tmp_path):
    scene = scene_of(rig=[front], photos=[{"camera": front.name, "time": 0, "file": photo}])
    roadcast.save_scene(scene, file := tmp_path / "log.json")
    runs = [{"scene": file, "name": photos, "photos": photos} for photos in ("first", "none")]
    result = batch(runs, out=tmp_path / "out", weather="snow", dry_run=True, **TINY)
    assert result.pending == ["none"] and "--photos none" in result.failed["first"]


ARRAY = {
    "SLURM_ARRAY_TASK_" + key: value for key, value in {"ID": 5, "MIN": 1, "MAX": 7, "STEP": 2, "COUNT": 4}.items()
}
TORCHRUN = {"TORCHELASTIC_RUN_ID": "x", "RANK": 3, "WORLD_SIZE": 4, "LOCAL_RANK": 1, "LOCAL_WORLD_SIZE": 2}
SRUN = {
    "SLURM_PROCID": 3,
    "SLURM_STEP_NUM_TASKS": 5,
    "SLURM_STEP_TASKS_PER_NODE": "2(x2),1",
    "SLURM_NODEID": 1,
    "SLURM_LOCALID": 1,
}


@pytest.mark.parametrize(
    ("variables", "shard", "slots"),
    [
        ({}, (0, 1), [([0, 2], "a"), ([1, 3], "b")]),
        ({"SLURM_PROCID": 0, "SLURM_NTASKS": 8}, (0, 1), [([0, 2], "a"), ([1, 3], "b")]),
        (TORCHRUN, (3, 4), [([1, 3], "b")]),
        (ARRAY | TORCHRUN, (11, 16), [([1, 3], "b")]),
        (SRUN | {"SLURM_CPUS_ON_NODE": 4, "SLURM_GPUS_ON_NODE": 2}, (3, 5), [([1, 3], "b")]),
        (SRUN | {"SLURM_CPUS_ON_NODE": 8, "SLURM_GPUS_ON_NODE": 4}, (3, 5), [([0, 2], "a"), ([1, 3], "b")]),
    ],
)
def test_launchers_divide_the_runs_the_cores_and_the_gpus(variables, shard, slots, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setattr(cluster.os, "sched_getaffinity", lambda _: {0, 1, 2, 3}, raising=False)
    monkeypatch.setattr(cluster, "_gpus", lambda: ["a", "b"])
    full_size = type("Model", (), {"name": "vista", "takes": ["memory"]})
    assert cluster.find_shard(None) == shard and cluster.find_shard("2/3") == (1, 3)
    assert cluster.find_slots([full_size], "auto", None, 100) == slots
