"""The built-in reader, and the commands that take a sentence."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import roadcast
from roadcast.cli import main
from roadcast.language.builtin import read

CASES = Path(__file__).parent.parent / "recipes" / "sentences"
DEMO = "a truck cuts in from the left on a rainy night and we brake"
SENTENCES = [case["text"] for case in json.loads((CASES / "set-1.json").read_text())["cases"]]


@pytest.mark.parametrize("file", sorted(CASES.glob("set-*.json")), ids=lambda file: file.stem)
def test_sentences_give_the_motion_asked_for(file):
    assert roadcast.evaluate_language(file)["share"] >= 0.9


@pytest.mark.parametrize(("name", "least"), [("scenic-nhtsa", 25), ("lctgen-attributes", 9), ("lctgen-crashes", 2)])
def test_published_descriptions(data, name, least):
    assert roadcast.evaluate_language(CASES / f"{name}.json", root=data / "text")["passed"] >= least


@pytest.mark.parametrize(
    "speed",
    [
        "36 km/h",
        "36kph",
        "10 m/s",
        "22.37 mph",
        "thirty-six kilometres an hour",
        "32.8 ft/s",
        "19.44 knots",
        "36,0 KM/H",
    ],
)
def test_units(speed):
    assert read(f"we drive at {speed}").script.cast[0].speed == pytest.approx(10, abs=0.02)


@pytest.mark.parametrize(
    "text", [DEMO.upper(), f"  {DEMO}!\r\n", DEMO.replace(" ", "\u00a0"), DEMO.replace("left", "lfet")]
)
def test_how_it_is_typed_does_not_matter(text):
    assert read(text) == read(DEMO)


def test_sitting_behind_someone_unnamed_is_following():
    assert read("we're stuck sitting behind it on the motorway").script.cast[0].calls == ["follow"]


def test_negation():
    assert read("a car cuts in but we don't brake").script.cast[0].calls == ["cruise"]
    assert read("we drive, it isn't raining").script.weather == "clear"
    assert read("we do not stop at the red light").script.cast[0].calls == ["run_red_light"]


def test_what_had_no_effect_is_named():
    assert read(DEMO).unused == []
    assert read("a rusty truck with a piano overtakes us under a rainbow").unused == ["rusty", "piano", "rainbow"]
    assert "curve" in roadcast.make_scene("we turn left at a junction on a winding road").story.unused[0]


@pytest.mark.parametrize(
    "text",
    [
        "purple monkey dishwasher",
        "the stock market will crash tomorrow",
        "a dragon cuts in",
        "???",
        "stop making sense of soup",
        "一辆卡车",
        " ",
        "car " * 2000,
    ],
    ids=lambda text: text[:20],
)
def test_nonsense_is_refused(text, refused, tmp_path):
    refused("scene", text, "--out", tmp_path / "scene.json")
    assert not any(tmp_path.iterdir())


@settings(max_examples=400)
@given(st.lists(st.tuples(st.sampled_from(SENTENCES), st.integers(0, 12), st.integers(1, 9)), min_size=1, max_size=4))
def test_any_jumble_is_read_or_refused(pieces):
    text = " ".join(" ".join(sentence.split()[start : start + count]) for sentence, start, count in pieces)
    try:
        script = read(text).script
    except roadcast.InputError as error:
        assert "\n" not in str(error)
    else:
        assert script.cast[0].id == "ego"


def test_the_scene_command_says_what_it_understood(tmp_path, capsys, refused):
    command = ["scene", f"{DEMO} near a castle", "--out", str(tmp_path / "scene.json")]
    main(command)
    said = capsys.readouterr().out
    assert all(
        part in said for part in ("rain, night", "truck: cut in (side left)", "ego: brake", 'no effect: "castle"')
    )
    before = (tmp_path / "scene.json").read_bytes()
    assert "--overwrite" in refused(*command, "--seed", 1)
    assert (tmp_path / "scene.json").read_bytes() == before


def test_a_scene_needs_no_torch():
    code = "import sys, roadcast; roadcast.make_scene('we brake'); assert not {'torch', 'cv2'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_video_shows_the_sentence(tmp_path):
    run = roadcast.generate(DEMO, out=tmp_path / "run", model="draft", cameras=["CAM_FRONT"], size="224x128", fps=5)
    report = run.report
    assert (report["road"], report["labels"], report["story"]["sentence"]) == ("built", "exact", DEMO)
    assert [report["checks"][name] for name in ("collisions", "off_road", "wrong_way", "dynamics")] == [[]] * 4
    assert (report["settings"]["frames"] - 1) / 5 > max(event["end"] for event in report["story"]["events"])
    centres = [np.mean(box["box"][::2]) for box in run.labels("boxes2d") if box["track"] == "truck"]
    assert centres[0] < 70 and abs(centres[-1] - 114) < 8
    assert next(run.frames("CAM_FRONT")).mean() < 90
    again = roadcast.make_scene(script=run.folder / "script.json")
    assert again.tracks == roadcast.load_scene(run.folder).tracks


def test_more_frames_lengthen_the_scene(tmp_path):
    run = roadcast.generate(
        "we brake", out=tmp_path / "run", model="draft", rig="front", size="64x36", frames=13, fps=1
    )
    assert roadcast.load_scene(run.folder).ego.states[-1][0] >= 12


def test_a_faulty_scene_is_rendered_with_its_faults_reported(tmp_path, scene_of):
    run = roadcast.generate(
        scene=scene_of((6, 0), speed=5), out=tmp_path / "run", model="draft", rig="front", size="64x36", frames=3
    )
    assert run.report["checks"]["collisions"] == ["ego and a0 collided at 0.1 s"]
    assert run.report["checks"]["off_road"].startswith("not checked")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["we brake", "--scene", "street"], "--road"),
        (["we brake", "--road", "nowhere.xodr"], "unknown road"),
        (["--scene", "street", "--road", "diffusion"], "apply only to a sentence"),
        (["we brake", "--frames", "5000"], "at most 120 seconds"),
    ],
)
def test_mistakes(arguments, cause, refused, tmp_path):
    assert cause in refused("generate", *arguments, "--out", tmp_path / "run")


def test_a_drawn_road_keeps_the_story_and_its_lights():
    sentence = "we turn left at the traffic lights"
    built, drawn = (roadcast.make_scene(sentence, road=road) for road in ("built", "diffusion"))
    assert drawn.ego == built.ego
    assert drawn.map.drivable != built.map.drivable
    assert len(drawn.map.signals) == len(built.map.signals) > 0
    assert (drawn.story.road, drawn.story.licence) == ("diffusion", "CC-BY-NC-SA-4.0")
