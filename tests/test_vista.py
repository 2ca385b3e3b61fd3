"""Vista against its authors' outputs for random weights, and in `generate` with a smaller model still."""

import gc
import json
import math
import shutil
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

import roadcast
from roadcast.api.vista import convert_vista
from roadcast.checkpoints.folder import read_info
from roadcast.checkpoints.parts import load_part, save_parts
from roadcast.checkpoints.vista import VistaInfo, read_sizes, split_checkpoint
from roadcast.errors import InputError
from roadcast.geometry.trajectory import Trajectory
from roadcast.models.svd import ImageEncoderConfig, VaeConfig, clip_pixels, embed_images, encode_images
from roadcast.models.vista import ACTION_WIDTH, VistaConfig, encode_action
from roadcast.pipeline.video_models.vista import trajectory_action
from roadcast.sampling import vista as rounds_module
from roadcast.sampling.diffusion import sample, trajectory
from roadcast.sampling.memory import plan_memory
from roadcast.sampling.svd import CHUNKS, decode, joined
from roadcast.sampling.vista import Rollout, conditioning_of, vista_parts

SMALLEST = VistaInfo(
    unet=VistaConfig(block_out_channels=(32,), num_attention_heads=(1,), layers_per_block=1, cross_attention_dim=8),
    vae=VaeConfig(block_out_channels=(32,) * 4, layers_per_block=1),
    image_encoder=ImageEncoderConfig(
        hidden_size=8, intermediate_size=8, num_hidden_layers=1, num_attention_heads=1, image_size=28, projection_dim=8
    ),
)
QUICK = {"size": (32, 32), "steps": 1, "frames": 3, "lossless": True}
IMAGE = torch.linspace(-1, 1, 3 * 16 * 16).view(1, 3, 16, 16)


def assert_close(actual, expected, tolerance=2e-4):
    torch.testing.assert_close(actual, expected, atol=tolerance, rtol=0)


def load(folder):
    info = read_info(folder, VistaInfo)
    return Rollout(folder, info, plan_memory(vista_parts(info, (16, 16)), torch.device("cpu")))


@pytest.fixture(scope="module")
def parity(data):
    return data.parent / "parity" / "vista"


@pytest.fixture(scope="module")
def case(parity):
    return load_file(parity / "case.safetensors")


@pytest.fixture(scope="module")
def theirs(parity, tmp_path_factory):
    out = tmp_path_factory.mktemp("vista") / "converted"
    return load(convert_vista(parity / "weights.safetensors", config=parity / "config.json", out=out))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("smallest")
    torch.manual_seed(0)
    save_parts(out, SMALLEST, {name: build().state_dict() for name, build in SMALLEST.builders().items()})
    return out


@pytest.fixture(scope="module")
def rollout(folder):
    return load(folder)


@pytest.fixture
def generate(folder, photo, tmp_path, monkeypatch, rollout):
    """Planning the memory is most of the work for a model this small, so it is done once."""
    monkeypatch.setattr("roadcast.pipeline.video_models.full_size.plan_memory", lambda *_: rollout.placement)

    def run(**options):
        return roadcast.generate(
            out=tmp_path / "run", overwrite=True, model=folder, **{"image": photo} | QUICK | options
        )

    return run


def test_conditions_match_the_authors(theirs, case):
    image, clip = case["frames"][:1], theirs.parts["image_encoder"]
    kinds = {"free": [], "steer": ["speed", "angle"]} | {name: [name] for name in ("trajectory", "command", "goal")}
    for kind, names in kinds.items():
        action = encode_action({name: case[f"action.{name}"].tolist() for name in names})
        assert_close(torch.cat([embed_images(clip, image)[0], action]), case[f"cond.crossattn.{kind}"].flatten())
    assert_close(encode_images(theirs.parts["reference_encoder"], image), case["cond.concat"])
    large = case["clip.blocks"].repeat_interleave(16, 1).repeat_interleave(16, 2)[None] / 127.5 - 1
    assert_close(clip_pixels(large, 224)[..., ::7, ::7], case["clip.pixels_every_7th"])
    assert_close(embed_images(clip, large), case["clip.embedding"])


@torch.no_grad()
def test_the_denoiser_matches_the_authors_for_both_clips_of_a_batch(theirs, case):
    x, sigma, mask, network, denoised = (
        torch.stack([case[f"denoise{given}.{name}"] for given in (1, 3)])
        for name in ("x", "sigma", "mask", "network", "denoised")
    )
    settings, level = VistaInfo().sampling, sigma.view(2, 1, 1, 1, 1)
    context = torch.cat([case["cond.crossattn.trajectory"][0], case["cond.crossattn.command"][0]])
    noisy, reference = settings.mix(level)[0] * x, case["cond.concat"].expand(2, -1, -1, -1)
    output = theirs.parts["unet"](noisy, settings.timestep(sigma.flatten()), reference, context, mask.bool())
    assert_close(output, network)
    assert_close(settings.denoised(noisy, output, level), denoised)


def test_the_default_sampler_matches_the_authors(theirs, case):
    settings = VistaInfo().sampling.adjusted(steps=4)
    conditioning = conditioning_of(
        case["cond.concat"], case["cond.crossattn.trajectory"][0], case["sample.given"][None]
    )
    first, *_, last = trajectory(theirs.parts["unet"], case["sample.noise"][None], conditioning, settings)
    assert_close(settings.levels().float(), case["sample.sigmas"][:4], 2e-3)
    assert_close(first[0] / settings.mix(case["sample.sigmas"][1])[0], case["sample.after_step_1"], 2e-3)
    assert_close(last[0], case["sample.latents"])


def test_a_rollout_matches_the_authors_and_streams_what_they_decode_at_the_end(theirs, case, monkeypatch):
    made = []
    monkeypatch.setattr(rounds_module, "sample", lambda *given: made.append(sample(*given)) or made[-1])
    settings = VistaInfo().sampling.adjusted(steps=4)
    settings = settings.model_copy(update={"guidance": settings.guidance.model_copy(update={"shape": "triangle"})})
    inputs = [({"trajectory": case["action.trajectory"].tolist()}, noise) for noise in case["rollout.noise"]]
    frames = torch.stack(list(joined(theirs.rounds(case["frames"][:1], case["rollout.given"], inputs, settings))))
    assert_close(torch.cat([made[0][0], made[1][0, 3:]]), case["rollout.latents"])
    assert_close(frames, decode(theirs.parts["vae"], case["rollout.latents"]))


def test_the_autoencoder_matches_the_authors(theirs, case):
    vae = theirs.parts["vae"]
    assert_close(encode_images(vae, case["frames"]), case["ae.mean"])
    drawn = encode_images(vae, case["frames"][:1], torch.Generator().manual_seed(0))
    noise = torch.randn(drawn.shape, generator=torch.Generator().manual_seed(0))
    assert_close(drawn, case["ae.mean"][:1] + (case["ae.logvar"][:1] / 2).exp() * noise)
    assert_close(decode(vae, case["ae.latents"][:5]), case["ae.decoded_5"])
    assert_close(decode(vae, case["ae.latents"]), case["ae.decoded_25"])


def test_every_published_key_is_accounted_for(parity):
    shapes, info = json.loads((parity / "keys.json").read_text()), VistaInfo()
    assert read_sizes(parity / "config.json")[1].model_copy(update={"licence": None}) == info
    with torch.device("meta"):
        parts = split_checkpoint({name: torch.empty(shape) for name, shape in shapes.items()}, info)
        for name, build in info.builders().items():
            assert {k: x.shape for k, x in parts[name].items()} == {k: x.shape for k, x in build().state_dict().items()}
    text_side, second_decoder, identity = 51_723_265, 49_490_199, 8 * 8 + 8
    kept = sum(x.numel() for part in parts.values() for x in part.values())
    assert kept - identity + text_side + second_decoder == sum(map(math.prod, shapes.values()))


ATTENTION = "model.diffusion_model.middle_block.1.time_stack.0.attn2."


@pytest.mark.parametrize(
    ("name", "tensor", "cause"),
    [
        (ATTENTION + "v_adapter_action_control.weight", None, "takes no actions"),
        (ATTENTION + "v_adapter_action_control.weight", torch.zeros(3, 3), "cannot be converted"),
        (ATTENTION + "to_v.weight", None, "do not match"),
        (ATTENTION + "to_q.weight", torch.full((64, 64), torch.nan), "NaN"),
        (ATTENTION + "q_adapter_down.weight", torch.zeros(1), "bin_to_st.py"),
        ("conditioner.embedders.9.weight", torch.zeros(1), "not Vista's"),
    ],
)
def test_conversion_is_strict(parity, tmp_path, name, tensor, cause):
    weights = load_file(parity / "weights.safetensors") | {name: tensor}
    save_file({name: x for name, x in weights.items() if x is not None}, tmp_path / "vista.safetensors")
    with pytest.raises(InputError, match=cause):
        convert_vista(tmp_path, config=parity / "config.json", out=tmp_path / "model")
    assert [path.name for path in tmp_path.iterdir()] == ["vista.safetensors"]


def test_sizes_are_read_from_the_authors_yaml(tmp_path):
    unet = (
        "model_channels: 320, channel_mult: [1, 2, 4, 4], num_res_blocks: 2, num_head_channels: 64, context_dim: 1024"
    )
    vae = "ch: 128, ch_mult: [1, 2, 4, 4], num_res_blocks: 2"
    (config := tmp_path / "vista.yaml").write_text(
        f"model:\n params:\n  network_config:\n   params: {{{unet}}}\n"
        f"  first_stage_config:\n   params:\n    encoder_config:\n     params: {{{vae}}}\n"
    )
    assert [info.model_copy(update={"licence": None}) for info in read_sizes(config)] == [VistaInfo()]
    for text in ("{", "[]", "unet: 3"):
        config.write_text(text)
        with pytest.raises(InputError, match=r"vista\.yaml"):
            read_sizes(config)


def test_a_damaged_folder_is_refused(folder, tmp_path):
    copy, build = shutil.copytree(folder, tmp_path / "copy"), SMALLEST.builders()["vae"]
    (copy / "vae.safetensors").write_bytes((folder / "vae.safetensors").read_bytes()[:-9])
    for part, cause in ("vae", "not a whole"), ("reference_encoder", "do not match"), ("absent", "no such file"):
        with pytest.raises(InputError, match=cause):
            load_part(copy, part, build)


def test_each_round_gets_its_own_stretch_in_its_own_axes():
    ego = Trajectory.preset("left", 8, speed=9)  # a bend of 18 m radius for 3.1 s, then straight on
    angles = np.array([0.25, 0.5, 0.75, 1])
    bend = 18 * np.column_stack([np.cos(angles) - 1, np.sin(angles)]).ravel()
    for start in (0, 1):
        assert trajectory_action(ego, start, 12)["trajectory"] == pytest.approx(bend, abs=0.01)
    for start in (4, 7.5):  # the second runs past the path's end
        assert trajectory_action(ego, start, 12)["trajectory"] == pytest.approx(
            [0, 4.5, 0, 9, 0, 13.5, 0, 18], abs=0.01
        )
    assert trajectory_action(ego, 4, 10)["trajectory"][-1] == pytest.approx(9 * 2.4, abs=0.01)
    assert trajectory_action(Trajectory([[0, 5, 5, 1]]), 0, 12)["trajectory"] == [0] * 8


class Drifting(torch.nn.Module):
    """A perfect denoiser for latents that rise steadily from the last given frame."""

    def forward(self, noisy, timestep, reference, context, is_given):
        signal, spread = SMALLEST.sampling.mix((4 * timestep).exp())
        last = int(is_given.sum()) - 1
        clean = noisy[:, last, None] / signal + 0.01 * (torch.arange(25) - last).view(25, 1, 1, 1)
        return (signal * noisy - clean) / spread


@pytest.mark.parametrize("chunk", CHUNKS)
def test_241_frames_join_without_a_jump_in_the_memory_of_one_round(rollout, monkeypatch, chunk):
    def show(latents, count):
        return SimpleNamespace(sample=latents[:, :3].repeat(1, 1, 8, 8))

    def bytes_held():
        pictures = [x for x in gc.get_objects() if type(x) is torch.Tensor and x.shape[-3:] == (3, 16, 16)]
        return sum({x.untyped_storage().data_ptr(): x.untyped_storage().nbytes() for x in pictures}.values())

    monkeypatch.setitem(rollout.parts, "unet", Drifting())
    monkeypatch.setitem(rollout.placement.parts, "vae", rollout.placement.parts["vae"]._replace(chunk=chunk))
    monkeypatch.setattr(rollout.parts["vae"], "decode", show)
    levels, held = [], []
    for index, frame in enumerate(rollout.frames(IMAGE, [{}] * 11, SMALLEST.sampling.adjusted(False, 1, 1), 0)):
        levels.append(float(frame.mean()) * rollout.scale)
        if index in (22, 220):
            held.append(bytes_held())
    assert np.diff(levels) == pytest.approx([0.01] * 244, abs=1e-4)
    assert 0 < held[1] <= held[0]


def test_calls_share_no_state(rollout):
    def video(seed):
        return torch.stack(list(rollout.frames(IMAGE, [{}], SMALLEST.sampling.adjusted(steps=2), seed)))

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(video, (0, 1))
    assert_close(first, video(0), 1e-6)
    assert (first - second).abs().max() > 1e-2


def test_each_action_reaches_the_pictures(generate, folder):
    asked = [{}, {"trajectory": "left"}, {"trajectory": "right"}, {"command": "left"}, {"speed": 10}]
    actions, pictures = [], set()
    for options in [*asked, {"goal": (335.5, 287.5)}]:
        run = generate(**options)
        actions += run.report["model"]["actions"]
        pictures.add((run.folder / "frames/CAM_FRONT/000002.png").read_bytes())
    free, left, right, *others = actions
    assert left["trajectory"][6] == -right["trajectory"][6] < -2
    assert [free, *others] == [{}, {"command": [1]}, {"speed": [36] * 4, "angle": [0] * 4}, {"goal": [0.5, 0.75]}]
    assert len(pictures) == len(actions)
    assert encode_action(free).equal(torch.zeros(ACTION_WIDTH))


def test_a_scene_is_continued_from_its_draft_for_any_length(generate):
    run = generate(image=None, scene="street", trajectory="stop", frames=26, fast=True)
    report, (braking, standing) = run.report, run.report["model"]["actions"]
    assert (report["labels"], report["settings"]["cameras"]) == ("none", ["CAM_FRONT"])
    assert len(list(run.frames("CAM_FRONT"))) == 26
    assert braking["trajectory"][7] > 6 > 0.1 > standing["trajectory"][7]
    assert report["model"]["sampling"]["guidance"]["shape"] == "triangle"
    assert report["model"]["sampling"]["solver"] != "euler"
    assert all(words in " ".join(report["notes"]) for words in ("draft's first frame", "1024x576"))


def test_values_that_are_not_finite_raise(rollout, monkeypatch):
    monkeypatch.setattr(rollout.parts["unet"].unet.conv_out.bias, "data", torch.full((4,), torch.inf))
    with pytest.raises(FloatingPointError):
        next(rollout.frames(IMAGE, [{}], SMALLEST.sampling.adjusted(steps=1), 0))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--size 100x60", "--size 96x64"),
        ("--cameras CAM_FRONT CAM_BACK", "one camera"),
        ("--cameras CAM_BACK", "looks ahead"),
        ("--fps 30", "8 to 15"),
        ("--goal 9000 5", "outside the 672x384 photo"),
        ("--prompt rain", "cannot use --prompt"),
        ("--memory 0.1 --size 32x32", "needs at least"),
    ],
)
def test_what_it_cannot_do_is_refused_before_weights_are_read(folder, photo, tmp_path, refused, arguments, cause):
    shutil.copy(folder / "config.json", tmp_path)
    assert cause in refused(
        "generate", "--image", photo, "--model", tmp_path, "--out", tmp_path / "run", *arguments.split()
    )
