"""The judge of motion passes the scenes that show a thing, and fails those that nearly do."""

import json
import socket
from pathlib import Path

import pytest

from roadcast.api.language_scores import evaluate_language
from roadcast.cli import main
from roadcast.errors import InputError
from roadcast.evaluation.motion.actions import ALONE
from roadcast.evaluation.motion.cases import ARGUMENTS, Case, load_cases
from roadcast.evaluation.motion.encounters import TOGETHER
from roadcast.evaluation.motion.judge import judge
from roadcast.traffic.director import direct
from roadcast.traffic.script import Script

SETS = sorted((Path(__file__).parent.parent / "recipes/sentences").glob("*.json"))


def parsed(text):
    """The words and the key=value pairs of a line."""
    pairs = (word.split("=") for word in text.split() if "=" in word)
    values = {key: value if value[0].isalpha() and value != "true" else json.loads(value) for key, value in pairs}
    return [word for word in text.split() if "=" not in word], values


def scene_from(road, *agents, seed=0, traffic=None, **fields):
    """Each agent is written "id key=value: call key=value; call"."""
    cast = []
    for agent in agents:
        head, _, steps = agent.partition(": ")
        (name,), values = parsed(head)
        calls = [{"call": words[0], **rest} for words, rest in map(parsed, filter(None, steps.split(";")))]
        cast.append({"id": name, **values, "do": calls})
    (kind,), values = parsed(road)
    script = {"road": {"kind": kind, **values}, "traffic": traffic or {"density": "none"}, "agents": cast, **fields}
    return direct(Script.model_validate(script), seed).replace(story=None)


def faults(scene, line):
    """Of expectations written "who does key=value; ...", or of a case's fields."""
    if isinstance(line, dict):
        return judge(Case(text="-", **line), scene)
    expect = [{"who": who, "does": does, **rest} for (who, does), rest in map(parsed, line.split(";"))]
    actors = {t.id: t.category for t in scene.agents if "." not in t.id}
    return judge(Case.model_validate({"text": "-", "actors": actors, "expect": expect}), scene)


def road(*features, **fields):
    return {"road": list(features), **fields}


# The road, the agents, what the scene shows, and near misses.
SCENES = {
    "cruise": ("street lanes=2", ["ego speed=13.9: cruise seconds=4"],
        ["ego hold_speed", 'ego hold_speed speed="50km/h"', "ego begin speed=14", "ego move", "ego brake never=true",
         road("street", "keep_right", lanes=2)],
        ['ego hold_speed speed="50mph"', "ego begin speed=11", "ego brake", "ego accelerate", "ego stand", "ego start",
         "ego go_straight", "ego wrong_way", "ego move never=true", road("highway"), road("junction"), road("curve"),
         road("one_way"), road("crossing"), road(lanes=3), {"weather": "rain"}, {"time_of_day": "night"}]),
    "bend": ("country curve=left keep=left", ["ego: cruise seconds=12", "a ahead=25 place=same: cruise"],
        [road("country", "curve_left", "keep_left"), 'a begin place=["ahead","same_lane"] distance=25'],
        ["ego turn", "ego change_lane", "ego swerve", "ego u_turn", "a cut_out", "a oncoming", "a begin distance=40",
         'a begin place=["behind"]', road("curve_right"), road("highway")]),
    "slow": ("street", ["ego speed=14: brake speed=6 force=gentle; accelerate speed=12"],
        ["ego brake speed=6; ego accelerate speed=12 after=0"],
        ["ego brake_hard", "ego stop", "ego brake speed=9", "ego accelerate speed=16", "ego hold_speed",
         "ego accelerate; ego brake after=0", "ego brake; ego brake after=0"]),
    "halt": ("street", ["ego speed=12: stop force=hard; start"],
        ["ego brake_hard; ego stop after=0; ego start after=1", "ego stand"],
        ["ego park", "ego pull_out", "ego stop_at_line", "ego reverse", "ego start; ego stop after=0"]),
    "wait": ("street", ["ego: wait seconds=3; start"], ["ego stand seconds=3"], ["ego stand seconds=6", "ego stop"]),
    "reverse": ("street", ["ego: reverse distance=10"], ["ego reverse distance=10"],
        ["ego reverse distance=5", "ego start", "ego wrong_way", "ego u_turn"]),
    "park": ("street", ["ego: park"], ["ego park side=right"],
        ["ego park side=left", "ego change_lane", "ego pull_out"]),
    "pull_out": ("street", ["a: pull_out"], ["a pull_out side=right"],
        ["a pull_out side=left", "a park", "ego pull_out"]),
    "left": ("crossroads control=stop", ["ego: stop_at_line; turn direction=left"],
        ["ego stop_at_line; ego turn side=left after=0", road("crossroads", "stop_sign", "no_lights")],
        ["ego turn side=right", "ego go_straight", "ego u_turn", "ego change_lane", "ego swerve", "ego run_stop_sign",
         road("t_junction"), road("lights"), road("curve")]),
    "right": ("t_junction", ["ego: turn direction=right"], ["ego turn side=right", road("t_junction")],
        ["ego turn side=left", road("crossroads")]),
    "round": ("roundabout", ["ego: turn direction=straight"], ["ego go_straight", road("roundabout")],
        ["ego turn", "ego u_turn", "ego change_lane", "ego swerve", road("crossroads")]),
    "round_left": ("roundabout", ["ego: turn direction=left"], ["ego turn side=left"],
        ["ego turn side=right", "ego u_turn", "ego go_straight"]),
    "u_turn": ("street", ["ego: u_turn"], ["ego u_turn"], ["ego turn", "ego change_lane"]),
    "lane": ("highway curve=right", ["ego: cruise seconds=3; change_lane side=left"],
        ["ego change_lane side=left", road("highway")],
        ["ego change_lane side=right", "ego swerve", "ego merge", "ego exit", road("country"), road("on_ramp"),
         road("off_ramp")]),
    "swerve": ("street", ["ego: swerve side=left"], ["ego swerve side=left"],
        ["ego swerve side=right", "ego change_lane"]),
    "cut_in": ("highway curve=left",
        ["a kind=truck: cut_in side=left", 'ego: brake when={"agent":"a","step":0,"delay":1.5}'],
        ["a cut_in side=left; ego brake after=0"],
        ["a cut_in side=right", "a cut_out", "ego cut_in of=a", {"actors": {"a": "bus"}},
         {"actors": {"a": "truck", "b": "truck"}}]),
    "far_change": ("street lanes=2", ["ego speed=10", "a place=left ahead=50 speed=10: change_lane side=right"],
        ["a change_lane side=right"], ["a cut_in", "ego follow of=a"]),
    "cut_out": ("highway", ["a: cut_out side=right"], ["a cut_out side=right"], ["a cut_out side=left", "a cut_in"]),
    "overtake": ("country lanes=1", ["ego: overtake target=a", "a"], ["ego overtake of=a side=left"],
        ["ego overtake of=a side=right", "a overtake", "ego collide of=a"]),
    "follow": ("country", ["ego: follow target=a gap=20 seconds=6", "a"], ["ego follow of=a distance=20"],
        ["ego follow of=a distance=8", "a follow", "ego overtake of=a", "ego yield of=a"]),
    "yield": ("crossroads", ["ego: yield target=a; turn direction=left", "a: oncoming"],
        ["ego yield of=a; ego turn side=left after=0", "a oncoming", "a go_straight"],
        ["a yield", "a cross_traffic", "a wrong_way"]),
    "oncoming": ("street", ["a: oncoming"], ["a oncoming"],
        ["a wrong_way", "ego yield of=a", "a overtake", "ego overtake of=a", "a cross"]),
    "wrong_way": ("street", ["a: wrong_way"], ["a wrong_way", "a oncoming"], ["ego wrong_way"]),
    "merge": ("on_ramp", ["ego: merge"], ["ego merge", road("on_ramp", "highway")], ["ego exit", road("off_ramp")]),
    "exit": ("off_ramp", ["ego: exit"], ["ego exit", road("off_ramp")], ["ego merge", "ego turn", road("on_ramp")]),
    "no_exit": ("off_ramp", ["ego: cruise seconds=12"], ["ego move"], ["ego exit"]),
    "cross_traffic": ("crossroads", ["a: cross_traffic side=left"], ["a cross_traffic side=left"],
        ["a cross_traffic side=right", "a oncoming", "a run_red_light"]),
    "red": ("crossroads control=lights", ["a: run_red_light side=right"],
        ["a run_red_light; a cross_traffic side=right", road("lights")], ["ego run_red_light", "a run_stop_sign"]),
    "sign": ("crossroads control=stop", ["ego: run_red_light"], ["ego run_stop_sign"],
        ["ego run_red_light", "ego stop_at_line"]),
    "collide": ("street", ["ego: collide target=a", "a speed=0"], ["ego collide of=a; a move never=true"],
        ["ego move", "ego collide of=a; ego stop"]),
    "walk": ("street", ["a kind=pedestrian: walk_along side=right"], ["a walk_along side=right"],
        ["a walk_along side=left", "a cross", "a dart_out"]),
    "cross": ("street crossing=true", ["a kind=pedestrian: cross side=left"],
        ["a cross side=left", "ego yield of=a", road("crossing")],
        ["a cross side=right", "a dart_out", "a walk_along"]),
    "dart": ("street",
        ["a kind=pedestrian: dart_out side=right behind=v", "v kind=bus", "w kind=truck place=same ahead=-30"],
        ["a dart_out side=right behind=v"], ["a dart_out side=left", "a dart_out behind=w"]),
    "trigger": ("street lanes=2", ["ego speed=12", 'a place=left ahead=60 speed=6: brake speed=2 when={"within":30}'],
        ['a brake at=[30,"ego"]'], ['a brake at=[15,"ego"]', 'a brake at=[50,"ego"]']),
}  # fmt: skip


@pytest.mark.parametrize("name", SCENES)
def test_judged_both_ways(name, seed=0):
    layout, agents, shown, near_misses = SCENES[name]
    scene = scene_from(layout, *agents, seed=seed)
    assert [found for line in shown if (found := faults(scene, line))] == []
    assert [line for line in near_misses if not faults(scene, line)] == []


def test_every_action_is_tested_both_ways():
    assert set(ARGUMENTS) == {*ALONE, *TOGETHER}
    for column in (2, 3):
        words = {word for row in SCENES.values() for line in row[column] for word in str(line).replace(";", "").split()}
        assert set(ARGUMENTS) <= words


def test_actors_are_bound_once_and_never_to_background():
    scene = scene_from("highway", "a: cut_in side=left", "b place=right ahead=30: brake")
    expect = [{"who": "x", "does": "cut_in"}, {"who": "y", "does": "begin", "place": ["right"]}]
    both = {"actors": {"x": "car", "y": "vehicle"}, "expect": expect}
    assert not faults(scene, both)
    assert faults(scene, {"actors": {"x": "car"}, "expect": [{**one, "who": "x"} for one in expect]})
    renamed = [track.model_copy(update={"id": "car.1"}) if track.id == "a" else track for track in scene.tracks]
    assert faults(scene.replace(tracks=renamed), both)


@pytest.mark.parametrize(
    ("traffic", "shown", "not_shown"),
    [
        ({"density": "none"}, {"density": "empty"}, {"density": "light"}),
        ({"density": "light", "pace": "fast"}, {"density": "light", "pace": "fast"}, {"density": "heavy"}),
        ({"density": "heavy", "pace": "slow"}, {"density": "heavy", "pace": "slow"}, {"pace": "fast"}),
        ({"density": "heavy", "where": ["ahead"]}, {"traffic_only": ["ahead"]}, {"traffic_only": ["left"]}),
    ],
)
def test_traffic(traffic, shown, not_shown):
    scene = scene_from("street lanes=2", traffic=traffic)
    assert not faults(scene, shown)
    assert faults(scene, not_shown)


def write(folder, *cases):
    (folder / "cases.json").write_text(json.dumps({"format": 1, "cases": cases}))
    return folder / "cases.json"


def test_score(tmp_path, monkeypatch):
    def make_scene(text, **_):
        if text != "we stop":
            raise InputError("not understood")
        return scene_from("street", "ego: stop")

    monkeypatch.setattr("roadcast.api.authoring.make_scene", make_scene)
    (tmp_path / "lines.txt").write_text("blah\nwe stop\n")
    stops = {"expect": [{"does": "stop"}]}
    cases = [{"file": "lines.txt", "line": 2, **stops}, {"text": "blah", "refused": True}]
    cases += [{"text": "blah", **stops}, {"text": "we stop", "refused": True}, {"text": "we stop", "weather": "fog"}]
    score = evaluate_language(write(tmp_path, *cases))
    assert score["share"] == 0.4
    assert [(miss["case"], miss["reason"].split()[0]) for miss in score["misses"]] == [
        (3, "refused:"),
        (4, "made"),
        (5, "the"),
    ]


def test_the_command_prints_nothing_but_its_json(tmp_path, capsys):
    main(["evaluate", "language", str(write(tmp_path, {"text": "we stop", "expect": [{"does": "stop"}]}))])
    assert json.loads(capsys.readouterr().out)["passed"] == 1


def test_a_reader_that_fails_has_refused_nothing(tmp_path):
    cases = write(tmp_path, {"text": "blah", "refused": True})
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="is it running"):
            evaluate_language(cases, reader=f"http://127.0.0.1:{unheard.getsockname()[1]}")
    with pytest.raises(InputError, match="only to an endpoint"):
        evaluate_language(cases, reader_model="any")


def test_a_collision_may_be_one_of_the_alternatives():
    crash = scene_from("street", "ego: collide target=a", "a speed=0")
    either = {"does": "u_turn", "otherwise": [{"does": "collide", "of": "a"}]}
    assert not faults(crash, {"actors": {"a": "car"}, "expect": [either]})
    assert "not asked for" in faults(crash, "ego move")[0]


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ({"text": "x"}, "expects something"),
        ({"text": "x", "expect": [{"does": "fly"}]}, "not one of"),
        ({"text": "x", "expect": [{"does": "stop", "side": "left"}]}, "takes no side"),
        ({"text": "x", "expect": [{"does": "overtake"}]}, "another actor"),
        ({"text": "x", "expect": [{"who": "a", "does": "stop"}]}, "not among"),
        ({"text": "x", "expect": [{"does": "stop", "after": 0}]}, "earlier"),
        ({"file": "../x.txt", "line": 1, "refused": True}, "under the root"),
        ({"file": "cases.json", "line": 9, "refused": True}, "no line 9"),
    ],
)
def test_bad_cases(tmp_path, case, message):
    with pytest.raises(InputError, match=message):
        evaluate_language(write(tmp_path, case))


@pytest.mark.parametrize("path", SETS, ids=lambda path: path.stem)
def test_sets_load(path):
    assert load_cases(path)
