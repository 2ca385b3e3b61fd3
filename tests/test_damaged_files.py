"""Each command that reads files, given damaged ones: it works, or ends with one message and leaves nothing."""

import contextlib
import json
import random
import shutil
import sqlite3
from pathlib import Path

import pytest

import roadcast
from roadcast.cli import main

pytest.importorskip("pyarrow")
import damage


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("mes données")):
        yield damage.write_samples()


@contextlib.contextmanager
def replaced(file, content):
    whole = file.read_bytes()
    damage.put(file, content)
    try:
        yield
    finally:
        damage.put(file, whole)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("command", damage.COMMANDS, ids=lambda command: command.split(" --out")[0][:40])
def test_damage_is_read_or_refused(cases, capsys, command):
    draw, refusals = random.Random(command), 0
    for words, file in cases[command]:
        wholly = damage.wholly_damaged(file)
        ways = {way: wholly[way] for way in ("empty", draw.choice(list(wholly)))} | damage.damaged_inside(file, draw, 2)
        for way, content in ways.items():
            with replaced(file, content):
                try:
                    main(words)
                    status = 0
                except SystemExit as stop:
                    status = stop.code
            if status and (status, words[0]) != (1, "batch"):  # which goes on past a bad row
                refusals, last = refusals + 1, capsys.readouterr().err.splitlines()[-1]
                assert (status, last[:10], [*Path().glob("*out*")]) == (2, "roadcast: ", []), (file, way)
            for output in Path().glob("out*"):
                shutil.rmtree(output) if output.is_dir() else output.unlink()
    assert refusals >= len(cases[command])


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("labels/boxes2d.json", lambda _: {}, "boxes2d.json: Input should be a valid array"),
        ("labels/boxes3d.json", lambda _: [], "boxes3d.json: lacks a box"),
        ("labels/instances.json", lambda _: {}, "names a track not in instances.json"),
        ("labels/poses.json", lambda rows: rows[:-1], "poses.json: does not have the frames"),
        ("labels/calibration.json", lambda rig: {"cameras": [rig["cameras"][0] | {"width": 96}]}, "cameras and size"),
        ("report.json", lambda report: report | {"format": 2, "settings": 0}, "newer roadcast"),
    ],
)
def test_a_runs_files_must_agree(cases, refused, name, change, cause):
    file = Path("run", name)
    with replaced(file, json.dumps(change(json.loads(file.read_text()))).encode()):
        assert cause in refused("overlay", "run", "--out", "out.mp4")


def test_a_nuscenes_table_that_is_no_list_is_not_taken_for_an_empty_one(cases):
    table = Path("nuscenes/v1.0-trainval/sample_annotation.json")
    with replaced(table, b"{}"), pytest.raises(roadcast.InputError, match="not a list"):
        roadcast.read_nuscenes("nuscenes", "scene-0001")


def test_a_full_disk_while_indexing_nuscenes_is_named(cases, tmp_path, monkeypatch):
    def cramped(path, connect=sqlite3.connect):
        (database := connect(path)).execute("PRAGMA max_page_count = 3")
        return database

    monkeypatch.setattr(sqlite3, "connect", cramped)
    with pytest.raises(roadcast.InputError, match="disk is full"):
        roadcast.read_nuscenes(shutil.copytree("nuscenes", tmp_path / "root"), "scene-0001")
