"""Road diffusion: rasters and their vectoriser on true maps, the shipped model, its scores and both recipes."""

import json
import shutil
from itertools import pairwise

import numpy as np
import pytest
import shapely
from safetensors.numpy import load_file, save_file

import roadcast
from roadcast.api.roads import evaluate_roads, train_roads
from roadcast.checkpoints import corrector_folder as video_folder
from roadcast.checkpoints.road_folder import SHIPPED
from roadcast.errors import InputError
from roadcast.evaluation.roads import score_road, summarise
from roadcast.geometry.curves import bridge, from_xy, tangents, to_xy
from roadcast.pipeline.roads import generate_road
from roadcast.scene.classes import ROAD
from roadcast.scene.roadmap import Lane, Line, RoadMap, areas_of, union
from roadcast.traffic.bev.conditions import ORANGE, YELLOW, trajectory_picture
from roadcast.traffic.bev.fields import Survey
from roadcast.traffic.bev.guides import guides_of
from roadcast.traffic.bev.paths import paths_of
from roadcast.traffic.bev.pictures import PIXELS_A_METRE, fields_of_picture, map_picture
from roadcast.traffic.bev.sketch import Sketch
from roadcast.training.roads.examples import Place, Window, field_example
from roadcast.training.roads.recipes import turned


def drive(name, points, category="car"):
    points = np.asarray(points, complex)
    states = np.column_stack([np.arange(len(points)) / 10, to_xy(points), np.angle(tangents(points))])
    return roadcast.Track(id=name, category=category, size=(4.5, 1.8, 1.5), states=states.tolist())


ALONG = np.arange(-60.0, 60)
TRACKS = [drive("ego", ALONG - 1.75j), drive("oncoming", ALONG[:60:-1] + 1.75j)]


def crossroads(width=3.5):
    """Two two-way roads, with straight connections through their junction."""
    lanes, marks = [], [-200, -9, 9, 200]
    for arm in range(4):
        for part, ends in enumerate(pairwise(marks)):
            centre = to_xy((np.array(ends) - 0.5j * width) * 1j**arm).tolist()
            lanes.append(
                Lane(id=f"{arm}{part}", centre=centre, width=width, successors=[f"{arm}{part + 1}"][: 2 - part])
            )
    road = shapely.box(-200, -width, 200, width) | shapely.box(-width, -200, width, 200)
    return RoadMap(
        drivable=areas_of(road.buffer(6).buffer(-5.7)), crossings=areas_of(shapely.box(-16, -4, -13, 4)), lanes=lanes
    )


def scores(tracks, truth, road_map):
    return summarise([score_road(roadcast.Scene(tracks=tracks, map=truth), road_map)])


def lane_at(road_map, x, y):
    return min(road_map.lanes, key=lambda lane: shapely.LineString(lane.centre).distance(shapely.Point(x, y)))


def reachable(road_map, lane):
    lanes, found = {lane.id: lane for lane in road_map.lanes}, [lane.id]
    for name in found:
        found += set(lanes[name].successors) - set(found)
    return found


@pytest.mark.parametrize("width", [3.0, 3.8])
def test_a_true_map_survives_its_raster(width):
    truth, sketch = crossroads(width), Sketch(TRACKS, "right", 0)
    found = sketch.vectorise(Survey(truth).fields(sketch.canvas))
    figures = scores(TRACKS, truth, found)
    assert figures["overlap"] > 0.9 and figures["in_lane"] == 1
    assert abs(figures["lane_width_least"] - width) < 0.25 and abs(figures["lane_width_most"] - width) < 0.25
    assert union(found.crossings).centroid.distance(shapely.Point(-14.5, 0)) < 0.7

    ahead = reachable(found, lane_at(found, -40, -1.75))
    assert {lane_at(found, *place).id for place in ((150, -1.75), (1.75, 60), (-1.75, -60))} <= set(ahead)
    assert not {lane_at(found, *place).id for place in ((150, 1.75), (-1.75, 60), (1.75, -60))} & set(ahead)
    lanes = {lane.id: lane for lane in found.lanes}
    assert all(lanes[name].centre[0] == lane.centre[-1] for lane in found.lanes for name in lane.successors)
    dividers = shapely.MultiLineString([line.points for line in found.lines if line.colour == "yellow"])
    assert dividers.distance(shapely.Point(-40, 0)) < 0.15 and dividers.distance(shapely.Point(0, 0)) > 4


def test_the_papers_pictures_are_drawn_and_read():
    truth = crossroads().model_copy(update={"lines": [Line(points=[(x, 0), (20 * x, 0)]) for x in (-18, 10)]})
    sketch = Sketch([*TRACKS, drive("walker", [-30 + 6j, -20 + 6j], "pedestrian")], "right", 0)
    canvas = sketch.canvas.refined(PIXELS_A_METRE)
    colours = {tuple(colour) for colour in trajectory_picture(canvas, sketch.paths)[::3, ::3].reshape(-1, 3).tolist()}
    assert {ORANGE, YELLOW, (0, 0, 0)} < colours
    picture = map_picture(canvas, Survey(truth))
    assert picture.any(axis=(0, 1)).all()
    picture[:, ::40] = 0  # a sample's lines are never unbroken
    found = sketch.vectorise(fields_of_picture(picture, sketch.canvas, sketch.paths))
    figures = scores(TRACKS, truth, found)
    assert figures["overlap"] > 0.85 and figures["in_lane"] > 0.95 and abs(figures["lane_width_median"] - 3.6) < 0.3
    assert union(found.crossings).centroid.distance(shapely.Point(-14.5, 0)) < 1.5


def test_the_scores_can_fail():
    """Neither the vectoriser nor the scores add road under tracks, or mend widths."""
    truth, sketch = crossroads(), Sketch([*TRACKS, drive("astray", ALONG + 12j)], "right", 0)
    narrow = sketch.vectorise(Survey(crossroads(2.5)).fields(sketch.canvas))
    figures = scores([*TRACKS, drive("astray", ALONG + 12j)], truth, narrow)
    assert figures["on_road"] < 0.7 and figures["lane_width_within"] < 0.5
    field = truth.model_copy(update={"drivable": areas_of(shapely.box(-99, -99, 99, 99))})
    assert scores(TRACKS, truth, field)["area_ratio_within"] == 0
    assert scores([drive("ego", ALONG + 1.75j)], truth, truth)["in_lane"] == 0
    blank = Survey(truth).fields(sketch.canvas)
    assert scores(TRACKS, truth, sketch.vectorise(blank._replace(kerb=0 * blank.kerb - 3)))["on_road"] == 0


def test_guides_ignore_lane_changes_finish_turns_and_follow_traffic():
    def guide(*tracks):
        return guides_of(paths_of(tracks), 100)[0]

    change = 3.5j * np.sin(np.clip(ALONG / 35, 0, 1) * np.pi / 2) ** 2
    assert np.abs(guide(drive("ego", ALONG + change)).points.imag).max() < 0.3
    half_turn = np.r_[ALONG[:60], bridge(0, 1, 10 + 10j, 1j)[:9]]
    assert abs(np.angle(guide(drive("ego", half_turn)).directions[-1]) - np.pi / 2) < 0.15
    circle = 100j - 100j * np.exp(1j * np.arange(150) / 100)
    points = guide(drive("ego", circle[:40]), drive("ahead", circle[45:])).points
    assert np.abs(points - circle[-1]).min() < 2


@pytest.fixture(scope="module")
def maps():
    return [generate_road(TRACKS, seed)[0] for seed in range(4)]


def test_the_shipped_model_draws_a_different_sound_road_for_each_seed(maps):
    assert generate_road(TRACKS, 0) == (maps[0], "CC-BY-NC-SA-4.0")
    assert all((union(one.drivable) ^ union(other.drivable)).area > 100 for one, other in pairwise(maps))
    for road_map in maps:
        figures = scores(TRACKS, crossroads(), road_map)
        assert figures["on_road"] == 1 and figures["in_lane"] > 0.95 and figures["lane_width_within"] > 0.9
        assert shapely.contains_xy(union(road_map.drivable), [-300, 300], -1.75).all()
        assert lane_at(road_map, 250, -1.75).id in reachable(road_map, lane_at(road_map, -250, -1.75))
    assert (SHIPPED["roads"] / "weights.safetensors").stat().st_size < 5e6


def test_a_generated_road_renders(maps, front):
    view = roadcast.Renderer(roadcast.Scene(tracks=TRACKS[:1], map=maps[0]), [front]).render(0).views[0]
    assert (view.semantics[150:, 224] == ROAD).all()


def test_place_bearing_and_side_change_nothing(maps):
    offset, bearing = 5e6 - 3e6j, np.exp(0.7j)
    moved = [drive(track.id, offset + bearing * from_xy(np.array(track.states)[:, 1:3]).conj()) for track in TRACKS]
    road_map = generate_road(moved, 0, "left")[0]
    back = shapely.transform(union(road_map.drivable), lambda xy: to_xy(((from_xy(xy) - offset) / bearing).conj()))
    assert (back ^ union(maps[0].drivable)).area < 0.02 * back.area
    assert road_map.keep == "left" and scores(moved, road_map, road_map)["in_lane"] > 0.95


def test_a_standing_ego_gets_a_road():
    ego = roadcast.Track(id="ego", category="car", size=(4, 2, 1.5), states=[[0, 5, 5, np.pi / 2]])
    assert shapely.contains_xy(union(generate_road([ego], 0)[0].drivable), 5, [-100, 5, 100]).all()


def test_bad_input_is_refused(tmp_path):
    shutil.copytree(SHIPPED["roads"], tmp_path / "model")
    (tmp_path / "model/config.json").write_text('{"kind": "road-unet", "network": {"widths": [8, 8]}}')
    (tmp_path / "sheet.png").touch()
    small = video_folder.SHIPPED["small"]
    for message, call in {
        "there is none": lambda: generate_road(TRACKS[1:], 0),
        "limits are": lambda: generate_road([drive("ego", [0, 2000 + 0j, 2000 + 2000j])], 0),
        "limit of 500 km": lambda: generate_road([drive("ego", [0, 1e7])], 0),
        "left or right": lambda: generate_road(TRACKS, 0, "middle"),
        "the seed": lambda: generate_road(TRACKS, -1),
        "unknown model": lambda: generate_road(TRACKS, 0, model="absent"),
        "kind 'draft-corrector'": lambda: generate_road(TRACKS, 0, model=small),
        "do not match": lambda: generate_road(TRACKS, 0, model=tmp_path / "model"),
        "nothing to score": evaluate_roads,
        "exists already": lambda: evaluate_roads(scripts=1, sheet=tmp_path / "sheet.png"),
        "needs a base": lambda: train_roads(tmp_path / "run", size=256),
        "not empty": lambda: train_roads(tmp_path),
        "cannot be read as Stable Diffusion": lambda: train_roads(tmp_path / "run", base=tmp_path / "model"),
    }.items():
        with pytest.raises(InputError, match=message):
            call()


def test_new_scripts_and_test_scenes(data, tmp_path):
    scenes = [roadcast.read_nuscenes(data / "nuscenes", name) for name in ("scene-0103", "scene-1077")]
    result = evaluate_roads(scenes=scenes, scripts=3, seeds=1, sheet=tmp_path / "sheet.png")
    for figures in (*result["scenes"], result["scripts"]):
        assert figures["on_road"] >= 0.95 and figures["lane_width_within"] > 0.85
    assert (tmp_path / "sheet.png").read_bytes().startswith(b"\x89PNG")


def test_a_turned_example_is_the_example_of_the_turned_window():
    place = Place(roadcast.Scene(tracks=TRACKS, map=crossroads()), real=False)
    plain, quarter = (
        field_example(Window(place, place.paths, 0.3j, 0.8 * way + 0.6j * way, False)) for way in (1, -1j)
    )
    ours = turned(plain, 1)
    for name in ("given", "target"):  # the two grids are a pixel apart
        assert np.abs(ours[name][..., :-1].astype(int) - quarter[name][..., 1:]).mean() < 1.5


TINY = {"examples": 3, "steps": 2, "batch": 2, "validation_scenes": 1}


def test_the_small_recipe_trains_and_resumes(tmp_path):
    roadcast.save_scene(roadcast.Scene(tracks=TRACKS, map=crossroads()), tmp_path / "scene.json")
    (tmp_path / "data.json").write_text(json.dumps({"licence": "MIT", "maps": [{"path": "scene.json"}]}))
    model = train_roads(tmp_path / "run", data=tmp_path / "data.json", **TINY)
    assert generate_road(TRACKS, 0, model=model)[1] == "MIT"
    assert train_roads(tmp_path / "run", data=tmp_path / "data.json", resume=True, **TINY) == model
    with pytest.raises(InputError, match="other settings"):
        train_roads(tmp_path / "run", resume=True, **TINY)


def tiny_stable_diffusion(folder):
    """SD 2.1's classes and layout, saved by diffusers' own pipeline."""
    import diffusers
    import torch
    import transformers

    torch.manual_seed(0)
    widths = {"norm_num_groups": 4, "layers_per_block": 1}
    text = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    diffusers.StableDiffusionPipeline(
        vae=diffusers.AutoencoderKL(
            down_block_types=["DownEncoderBlock2D"] * 4,
            up_block_types=["UpDecoderBlock2D"] * 4,
            block_out_channels=[4] * 4,
            mid_block_add_attention=False,
            **widths,
        ),
        unet=diffusers.UNet2DConditionModel(
            down_block_types=["DownBlock2D", "DownBlock2D", "CrossAttnDownBlock2D"],
            up_block_types=["CrossAttnUpBlock2D", "UpBlock2D", "UpBlock2D"],
            block_out_channels=[8] * 3,
            cross_attention_dim=8,
            attention_head_dim=1,
            use_linear_projection=True,
            **widths,
        ),
        text_encoder=transformers.CLIPTextModel(
            transformers.CLIPTextConfig(vocab_size=2, bos_token_id=0, eos_token_id=1, **text)
        ),
        tokenizer=transformers.CLIPTokenizer(vocab={"<|startoftext|>": 0, "<|endoftext|>": 1}, merges=[]),
        scheduler=diffusers.DDIMScheduler(prediction_type="v_prediction", steps_offset=1, clip_sample=False),
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    ).save_pretrained(folder)


def test_the_controlnet_recipe_trains_and_samples(tmp_path, monkeypatch):
    pytest.importorskip("transformers")
    tiny_stable_diffusion(tmp_path / "base")
    short = [drive("ego", ALONG[:40] - 1.75j)]
    monkeypatch.setattr(
        "roadcast.training.roads.run.sample_scene", lambda seed: roadcast.Scene(tracks=short, map=crossroads())
    )
    monkeypatch.setattr("roadcast.sampling.roads.PICTURE_STEPS", 2)
    model = train_roads(tmp_path / "run", base=tmp_path / "base", **TINY)
    settings = json.loads((tmp_path / "run/training.json").read_text())
    assert (settings["model"]["size"], settings["schedule"]["learning_rate"]) == (512, 5e-5)
    assert load_file(model / "weights.safetensors")["controlnet_mid_block.weight"].any()  # it starts at zero
    assert isinstance(generate_road(short, 0, model=model)[0], RoadMap)

    file = tmp_path / "base/unet/diffusion_pytorch_model.safetensors"
    weights = {name: tensor.copy() for name, tensor in load_file(file).items()}
    save_file(weights | {"conv_out.bias": np.full(4, np.nan, np.float32)}, file)
    with pytest.raises(FloatingPointError):
        generate_road(short, 0, model=model)
    save_file({name: tensor for name, tensor in weights.items() if name != "conv_out.bias"}, file)
    with pytest.raises(InputError, match=r"lack 1 tensors, the first being conv_out\.bias"):
        generate_road(short, 0, model=model)
