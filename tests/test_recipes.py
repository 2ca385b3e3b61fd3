import json
import os
import shutil
import signal

import huggingface_hub
import numpy as np
import pytest
import tiny_svd
import tiny_wan
import torch
from diffusers import UNetSpatioTemporalConditionModel
from recipe_processes import COMMANDS, train_together
from safetensors.torch import load_file, save_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import nn

import roadcast
from roadcast.benchmarks.genscene import attention_gigaflops
from roadcast.checkpoints.parts import save_parts
from roadcast.checkpoints.vista import VistaInfo
from roadcast.formats.nuscenes.splits import VALIDATION_SCENES
from roadcast.models import vista
from roadcast.models.svd import ImageEncoderConfig
from roadcast.models.svd_unet import use_original_norms
from roadcast.sampling.tuned_svd import genscene_conditioning
from roadcast.training.full_size import adapting, run
from roadcast.training.full_size.cache import Cache
from roadcast.training.full_size.drivedreamer2 import DriveDreamer2Recipe, draw_given
from roadcast.training.full_size.genscene import GenSceneRecipe
from roadcast.training.full_size.settings import Shape, Sources
from roadcast.training.full_size.sources import Recording, list_recordings
from roadcast.training.full_size.takes import cut, open_takes, split
from roadcast.training.full_size.vista_losses import dynamics_loss, structure_loss

SLOW = pytest.mark.skipif("ROADCAST_SLOW_TESTS" not in os.environ, reason="runs if ROADCAST_SLOW_TESTS is set")
SHAPE = Shape(size=(64, 32), frames=3, fps=10, cameras=("CAM_FRONT",))
CLIPS = {"cameras": ["CAM_FRONT"], "size": "64x32", "frames": 3, "fps": 10, "stride": 0.4, "learning_rate": 2e-3}


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return tiny_svd.save_svd(tmp_path_factory.mktemp("svd"))


@pytest.fixture(scope="module")
def options(base, drive, tmp_path_factory):
    """For each recipe. They share a cache, as users' runs can."""
    shared = CLIPS | {"scenes": [drive.folder], "cache": tmp_path_factory.mktemp("cache"), "base": base}
    wan = {"base": tiny_wan.write_base(tmp_path_factory.mktemp("wan")), "size": "64x36", "frames": 5}
    return {"genscene": shared, "drivedreamer2": shared | {"text_encoder": base}, "geniedrive-video": shared | wan}


def cuts_of(shape=SHAPE, **sources):
    return [each for recording in list_recordings(Sources(**sources), shape) for each in cut(recording, shape)]


def frames_of(model, out, camera="CAM_FRONT", **options):
    return np.array(list(roadcast.generate(model=model, out=out, steps=2, lossless=True, **options).frames(camera)))


def genscene_batch(frames=3):
    torch.manual_seed(0)
    shapes = {"latents": (frames, 4, 4, 8), "embedding": (16,), "path": (frames, 2), "draft": (frames, 5, 4, 8)}
    return {name: torch.randn(2, *shape) for name, shape in shapes.items()}


@torch.no_grad()
def test_added_conditions_change_nothing_at_the_start(base):
    stock, batch = UNetSpatioTemporalConditionModel.from_pretrained(base / "unet"), genscene_batch()
    noisy, level, settings = batch["latents"], torch.tensor([0.3, -0.5]), torch.tensor([[9.0, 127, 0]] * 2)
    drawing = torch.randint(256, (2, 3, 3, 32, 64), dtype=torch.uint8)
    network = DriveDreamer2Recipe(SHAPE, None, str(base), str(base), ring=False).build()
    ours = network(noisy, level, -noisy, noisy[:, :, :1] > 0, drawing, drawing, torch.ones(2), batch["embedding"])
    theirs = stock(torch.cat([noisy, -noisy], dim=2), level, torch.zeros(2, 1, 16), settings).sample
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)

    recipe = GenSceneRecipe(SHAPE, None, str(base), gam=False, wem_window=0, draft=True)
    inputs = genscene_conditioning(recipe.info, batch).inputs
    use_original_norms(stock)
    joined = torch.cat([noisy, inputs["reference"][:, None].expand_as(noisy)], dim=2)
    theirs = stock(joined, level, batch["embedding"][:, None], settings).sample
    torch.testing.assert_close(recipe.build()(noisy, level, **inputs), theirs, atol=1e-4, rtol=0)

    swapped = GenSceneRecipe(SHAPE, None, str(base), gam=True, wem_window=5, draft=False).build()
    ours, theirs = (unet.mid_block.attentions[0] for unet in (swapped.unet, stock))
    for attention in ours.temporal_transformer_blocks[0].attn1.children():
        assert torch.equal(attention.to_q.weight, theirs.temporal_transformer_blocks[0].attn1.to_q.weight)
    assert torch.equal(*(each.transformer_blocks[0].attn1.to_k.weight for each in (ours, theirs)))


@torch.no_grad()
def test_from_vista_it_starts_as_vista_with_a_trajectory(tmp_path):
    info = VistaInfo(
        unet={"block_out_channels": (32, 32), "num_attention_heads": (2, 2), "cross_attention_dim": 16},
        vae={"block_out_channels": (32, 32), "layers_per_block": 1},
        image_encoder=ImageEncoderConfig(**tiny_svd.CLIP, projection_dim=16),
    )
    parts = {name: build() for name, build in info.builders().items()}
    nn.init.normal_(parts["unet"].given_embedding.linear_2.bias)
    save_parts(tmp_path, info, {name: part.state_dict() for name, part in parts.items()})
    recipe = GenSceneRecipe(SHAPE, None, str(tmp_path), gam=False, wem_window=0, draft=False)
    batch, level = genscene_batch(frames=5), torch.tensor([0.3, -0.5])
    inputs, offsets = genscene_conditioning(recipe.info, batch).inputs, batch["path"] - batch["path"][:, :1]
    paths = torch.stack([-offsets[:, 1:, 1], offsets[:, 1:, 0]], dim=-1).flatten(1)
    context = torch.cat([batch["embedding"], torch.stack([vista.encode_action({"trajectory": p}) for p in paths])], 1)
    theirs = parts["unet"](batch["latents"], level, inputs["reference"], context, torch.arange(5).expand(2, 5) == 0)
    torch.testing.assert_close(recipe.build()(batch["latents"], level, **inputs), theirs, atol=1e-4, rtol=0)


def test_lora_with_checkpointing_merges_into_the_same_function(base):
    recipe, batch = GenSceneRecipe(SHAPE, None, str(base), gam=True, wem_window=3, draft=False), genscene_batch()
    network, plain = recipe.build(), recipe.skeleton()
    adapting.add_lora(network, 2, recipe.adapted, recipe.added)
    adapting.checkpoint_blocks(network, recipe.blocks)
    trained = [weight for weight in network.parameters() if weight.requires_grad]
    for weight in trained:
        nn.init.normal_(weight, std=0.1)
    plain.load_state_dict(adapting.plain_weights(network, keep=True))
    losses = [sum(recipe.losses(each, batch, torch.Generator().manual_seed(0)).values()) for each in (network, plain)]
    torch.testing.assert_close(*losses, atol=1e-4, rtol=0)
    sum(losses).backward()
    assert all(weight.grad is not None for weight in trained)
    torch.testing.assert_close(network.unet.conv_in.weight.grad, plain.unet.conv_in.weight.grad, atol=1e-4, rtol=1e-3)


def test_vistas_losses_weigh_missed_motion_and_fine_detail():
    still, moved = torch.ones(1, 2, 1, 4, 4), torch.zeros(1, 2, 1, 4, 4)
    moved[0, 1, 0, 0, :2] = torch.tensor([3.0, 4.0]).sqrt()
    assert dynamics_loss(still) == 1
    assert dynamics_loss(moved) == pytest.approx((3 * (1 + 3 / 5) + 4 * (1 + 4 / 5)) / 32)
    assert structure_loss(still) == 0
    assert structure_loss(still * torch.tensor([1, -1, 1, -1])) == pytest.approx(0.1)


def test_gam_costs_less_than_temporal_attention_and_wem_little_more_than_self_attention():
    cost = attention_gigaflops((192, 128))
    assert 0.5 < cost["gam"] / cost["temporal_attention"] < 0.6
    assert 1 < cost["wem"] / cost["self_attention"] < 1.1


def test_one_model_learns_every_way_of_giving_pictures():
    masks = draw_given(torch.ones(200, dtype=torch.long), 2, 3, torch.Generator().manual_seed(0))
    patterns = {"".join(map(str, mask.flatten().int().tolist())) for mask in masks}
    assert patterns == {"000000", "111000", "010010", "111010", "010000"}
    assert not draw_given(torch.zeros(200, dtype=torch.long), 2, 1, torch.Generator())[:, 1].any()


@pytest.mark.parametrize(("name", "lora_rank"), [("genscene", 0), ("drivedreamer2", 4)])
def test_a_recipe_lowers_its_loss_on_a_real_clip(name, lora_rank, options, data, tmp_path):
    real = {"scenes": [], "clips": [data / "clips/kitti-0001"], "stride": 4, "lora_rank": lora_rank}
    COMMANDS[name](tmp_path, **options[name] | real, steps=8, batch=1, validate_every=4, checkpointing=False)
    early, late = EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("validation/held_out_loss")
    assert late.value < early.value
    stored = load_file(tmp_path / "checkpoint.safetensors")
    assert ("network/unet.conv_out.weight" in stored) == (not lora_rank)
    assert any(name.startswith("average/") for name in stored) == (name == "genscene")


@pytest.mark.parametrize(
    ("name", "more"),
    [
        ("genscene", {}),
        pytest.param("genscene", {"shard": True, "lora_rank": 2}, marks=SLOW),
        pytest.param("drivedreamer2", {"lora_rank": 2}, marks=SLOW),
        pytest.param("drivedreamer2", {"shard": True}, marks=SLOW),
        pytest.param("geniedrive-video", {}, marks=SLOW),
        pytest.param("geniedrive-video", {"shard": True, "lora_rank": 2}, marks=SLOW),
    ],
    ids=str,
)
def test_two_processes_resume_after_a_kill_to_the_same_weights(name, more, options, tmp_path):
    chosen = options[name] | more | {"steps": 3, "batch": 2, "validate_every": 2, "ema": 0.9}
    unbroken, resumed = tmp_path / "unbroken", tmp_path / "resumed"
    assert train_together(name, unbroken, chosen) == [0, 0]
    assert train_together(name, resumed, chosen, killed_at_step=3) == [-signal.SIGKILL] * 2
    checkpoints = [folder / "checkpoint.safetensors" for folder in (unbroken, resumed)]
    assert checkpoints[0].read_bytes() != checkpoints[1].read_bytes()
    assert train_together(name, resumed, chosen | {"resume": True}) == [0, 0]
    for file in unbroken.rglob("*.safetensors"):
        assert file.read_bytes() == (resumed / file.relative_to(unbroken)).read_bytes()


def test_a_trained_genscene_rolls_out_along_its_trajectory(options, photo, tmp_path):
    model = roadcast.train_genscene(tmp_path / "training", **options["genscene"], draft=True, steps=1, batch=1)
    left, right = (frames_of(model, tmp_path / way, image=photo, trajectory=way, frames=4) for way in ("left", "right"))
    assert left.shape == (4, 32, 64, 3)
    assert (left == right).all(axis=(1, 2, 3)).tolist() == [True, False, False, False]
    with pytest.raises(roadcast.InputError, match="other options"):
        roadcast.train_genscene(tmp_path / "further", **options["genscene"] | {"base": model})


def test_a_trained_drivedreamer2_reads_the_boxes_the_prompt_and_a_front_video(options, scene_of, drive, tmp_path):
    roadcast.save_scene(scene_of((12, -2), speed=5), tmp_path / "scene.json")
    views = {"scenes": [tmp_path / "scene.json"], "cameras": ["CAM_FRONT", "CAM_BACK"], "stride": 5}
    model = roadcast.train_drivedreamer2(
        tmp_path / "training", **options["drivedreamer2"] | views | {"learning_rate": 0.02}, steps=2
    )
    usual = {"scene": scene_of((8, 0)), "cameras": views["cameras"], "frames": 2}
    changes = [{}, {"prompt": "at night"}, {"scene": scene_of()}]
    videos = [frames_of(model, tmp_path / str(n), **usual | change) for n, change in enumerate(changes)]
    assert len({video.tobytes() for video in videos}) == 3
    video = {"front_video": drive.folder / "cameras/CAM_FRONT.mp4", "trajectory": "straight"}
    assert len(frames_of(model, tmp_path / "back", "CAM_BACK", cameras=views["cameras"], frames=4, **video)) == 4


def test_nuscenes_gives_its_sweeps_and_keeps_its_validation_scenes_apart(data, tmp_path):
    """The data has key frames only, so a sweep is added a quarter of a second after each of one scene's."""
    shutil.copytree(data / "nuscenes/v1.0-mini", tmp_path / "v1.0-mini", copy_function=shutil.copyfile)
    (tmp_path / "samples").symlink_to(data / "nuscenes/samples")
    table = tmp_path / "v1.0-mini/sample_data.json"
    rows = json.loads(table.read_text())
    fronts = [row for row in rows if "/CAM_FRONT/" in row["filename"] and (tmp_path / row["filename"]).exists()]
    sweeps = [row | {"timestamp": row["timestamp"] + 250_000, "is_key_frame": False} for row in fronts]
    table.write_text(json.dumps(rows + sweeps))
    shape = SHAPE.model_copy(update={"fps": 4})
    cuts = cuts_of(shape, nuscenes=str(tmp_path))
    assert {(each.recording.name, each.held_out) for each in cuts} == {("scene-0103", True)}
    assert len(VALIDATION_SCENES) == 150
    take = next(open_takes(cuts, shape))
    assert np.allclose(np.diff(take.times), 0.25, atol=0.02)
    assert take.path[1, 0] == pytest.approx(take.path[2, 0] / 2, rel=0.1)
    assert take.pictures.shape == (3, 1, 32, 64, 3)
    boxes = np.array([renderer.boxes(frame, frame.views[0]) for renderer, frame in take.rendered()])
    assert boxes.any(axis=(1, 2, 3)).all()
    assert len(np.unique(boxes, axis=0)) == 3


def test_vistas_annotations_give_frames_and_a_path_in_our_axes(drive, tmp_path):
    names = [f"frames/CAM_FRONT/{index:06d}.png" for index in range(7)]
    clip = {"frames": names, "traj": [0, 0, 1, 5, 2, 10, 3, 15, 4, 20], "cmd": 0}
    files = [tmp_path / "nuScenes.json", tmp_path / "nuScenes_val.json"]
    for file in files:
        file.write_text(json.dumps([clip, clip | {"frames": ["absent.jpg"] * 7}]))
    shape = SHAPE.model_copy(update={"frames": 7})
    training, held_out = split(cuts_of(shape, nuscenes=str(drive.folder), annotations=list(map(str, files))))
    assert (len(training), len(held_out)) == (1, 1)
    assert np.allclose(next(open_takes(training, shape)).path[-1], (5, -1), atol=0.01)


def test_takes_skip_gaps_and_never_overlap_the_one_held_out():
    times = np.delete(np.cumsum([0.1, 0.05, 0.1] * 30), np.s_[30:36])  # nuScenes' uneven 12 Hz
    shape = SHAPE.model_copy(update={"frames": 8})
    training, (held_out,) = split(cut(Recording("clips", "a", 0, {"CAM_FRONT": times}, None), shape))
    spans = np.array([each.times["CAM_FRONT"] for each in training])
    assert len(spans) > 8
    assert np.allclose(np.diff(spans), 0.075, atol=0.026)
    assert spans.max() < held_out.times["CAM_FRONT"][0]


def test_a_forecast_is_a_scene_though_it_has_a_report(scene_of, tmp_path):
    roadcast.save_scene(scene_of(), tmp_path / "scene.json")
    (tmp_path / "report.json").write_text('{"format": 1, "steered_by": "poses"}')
    assert {each.recording.kind for each in cuts_of(scenes=[str(tmp_path)])} == {"scenes"}


def test_the_cache_resumes_where_it_stopped(drive, tmp_path):
    shape, seen = SHAPE.model_copy(update={"stride": 0.4}), []
    cuts, cache = cuts_of(shape, scenes=[str(drive.folder)]), Cache(tmp_path, "pixels", shape)

    def encode(take):
        seen.append(take.times[0])
        if len(seen) == 2:
            raise KeyboardInterrupt
        return {"pictures": take.pictures}

    with pytest.raises(KeyboardInterrupt):
        cache.fill(cuts, lambda: encode, 0, 1)
    cache.fill(cuts, lambda: encode, 0, 1)
    assert seen == [0, 0.4, 0.4, 0.8]
    assert cache.load(cuts, "cpu")["pictures"].shape == (3, 3, 1, 32, 64, 3)
    assert Cache(tmp_path, "other", shape).missing(cuts) == cuts


def test_mistakes_are_refused_before_anything_is_written(base, drive, refused, tmp_path, monkeypatch):
    def train(base, *more):
        return refused("train", "genscene", "--out", tmp_path / "run", "--scenes", drive.folder, "--base", base, *more)

    def gated(*_):
        raise huggingface_hub.errors.GatedRepoError.__new__(huggingface_hub.errors.GatedRepoError)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", gated)
    assert "accept its terms" in train("owner/svd")
    assert "unet/config.json: no such file" in train(tmp_path)
    assert "has 12 frames over 1.1 s" in train(base)
    assert "several GPUs" in train(base, "--shard", "--device", "cpu")
    broken = shutil.copytree(base, tmp_path / "broken")
    save_file({"conv_in.bias": torch.zeros(1)}, broken / "unet/diffusion_pytorch_model.safetensors")
    assert "do not match its config" in train(broken)
    monkeypatch.setattr(run, "_capacity", lambda device: 2**20)
    assert "--lora-rank 16" in train(base, "--frames", "3")
    text = roadcast.train_genscene(tmp_path / "run", base=base, scenes=[drive.folder], frames=3, dry_run=True)
    assert all(words in text for words in ("From runs: 2 clips", "100000 with a batch of 8", "training needs"))
    assert not (tmp_path / "run").exists()
