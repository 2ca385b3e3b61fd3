"""The denoising loop, the memory plan, distillation and their benchmarks."""

import copy
import dataclasses
import json
import math
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import tiny_svd
import tiny_wan
import torch
from diffusers import FlowMatchEulerDiscreteScheduler
from safetensors.torch import load_file
from torch import nn

import roadcast
from roadcast.api.distilling import train_distill
from roadcast.benchmarks import full_size
from roadcast.benchmarks.sampling import compare_on_model
from roadcast.checkpoints.parts import save_parts
from roadcast.checkpoints.vista import VistaInfo
from roadcast.checkpoints.wan_folder import Footage, WanInfo
from roadcast.errors import InputError
from roadcast.models.noise import Guidance, Sampling
from roadcast.models.svd import ImageEncoderConfig, VaeConfig
from roadcast.models.vista import ACTION_WIDTH, Vista, VistaConfig
from roadcast.models.wan import MultiViewWan, WanConfig
from roadcast.models.wan_codec import CodecConfig
from roadcast.sampling.diffusion import Conditioning, sample
from roadcast.sampling.footprint import activation_bytes
from roadcast.sampling.hardware import GIGABYTE
from roadcast.sampling.layers import compile_blocks, slice_layers
from roadcast.sampling.memory import Part, fit_into, plan_memory
from roadcast.sampling.vista import vista_parts
from roadcast.training.distillation import demonstrate, imitation_loss, student_sampling
from roadcast.training.full_size.drivedreamer2 import DriveDreamer2Recipe
from roadcast.training.full_size.geniedrive import GenieDriveRecipe
from roadcast.training.full_size.genscene import GenSceneRecipe
from roadcast.training.full_size.settings import Shape

CPU, GPU = torch.device("cpu"), torch.device("cuda")
NOISE = torch.randn(2, 5, 3, generator=torch.Generator().manual_seed(0))
MEANS = Conditioning({"mean": torch.tensor([0.5, -1.0]).view(2, 1, 1)}, {"mean": torch.zeros(2, 1, 1)})
VISTA = VistaInfo(
    unet=VistaConfig(block_out_channels=(32,), num_attention_heads=(1,), layers_per_block=1, cross_attention_dim=8),
    vae=VaeConfig(block_out_channels=(32,) * 4, layers_per_block=1),
    image_encoder=ImageEncoderConfig(**tiny_svd.CLIP, patch_size=112, projection_dim=8),
    sampling=Sampling(steps=4, guidance=Guidance(scale=2.5)),
)
WAN = WanInfo(
    network=WanConfig(width=16, heads=2, layers=1, ffn_width=16, text_width=8, text_length=4, image_width=8),
    codec=CodecConfig(vae_width=4, image_width=8, image_layers=1, image_side=14, prompt_shape=(2, 8)),
    footage=Footage(views=2, size=(32, 32), frames=5),
    sampling=Sampling(noise="flow", steps=2, guidance=Guidance(scale=6)),
)
both_noises = pytest.mark.parametrize("noise", ["edm", "flow"])


class Ideal:
    """The best network for normal data of deviation 0.6. Sampling should give `mean + 0.6 * noise`."""

    def __init__(self, noise="edm"):
        self.noise, self.passes = noise, 0

    def __call__(self, noisy, timestep, mean):
        self.passes += 1
        time = timestep.view(-1, 1, 1)
        if self.noise == "edm":
            angle = (4 * time).exp().atan()
            signal, spread = angle.cos(), angle.sin()
        else:
            signal, spread = 1 - time / 1000, time / 1000
        surprise = (noisy - signal * mean) / ((0.6 * signal) ** 2 + spread**2)
        clean, noise = mean + 0.36 * signal * surprise, spread * surprise
        return signal * noise - spread * clean if self.noise == "edm" else noise - clean


def miss(latents, scale=1.0):
    return float((latents - scale * MEANS.inputs["mean"] - 0.6 * NOISE).abs().max())


@both_noises
def test_euler_is_diffusers_own(noise):
    network, mean = Ideal(noise), MEANS.inputs["mean"]
    scheduler = full_size.svd_scheduler() if noise == "edm" else FlowMatchEulerDiscreteScheduler(shift=5)
    scheduler.set_timesteps(7)
    x = NOISE * getattr(scheduler, "init_noise_sigma", 1)
    for timestep in scheduler.timesteps:
        scaled = scheduler.scale_model_input(x, timestep) if noise == "edm" else x
        x = scheduler.step(network(scaled, timestep.expand(2), mean), timestep, x).prev_sample
    torch.testing.assert_close(sample(network, NOISE, MEANS, Sampling(noise=noise, steps=7)), x, atol=1e-4, rtol=0)


@both_noises
@pytest.mark.parametrize("steps", [30, 50])
def test_fast_is_closer_in_half_the_passes(noise, steps):
    theirs, slow, quick = Sampling(noise=noise, steps=steps, guidance=Guidance(scale=2.5)), Ideal(noise), Ideal(noise)
    assert miss(sample(quick, NOISE, MEANS, theirs.adjusted(fast=True)), 2.5) < miss(
        sample(slow, NOISE, MEANS, theirs), 2.5
    )
    assert 2 * quick.passes < slow.passes == 2 * steps


@both_noises
@pytest.mark.parametrize("solver", ["euler", "dpm++", "unipc"])
def test_solvers_converge(noise, solver):
    assert miss(sample(Ideal(noise), NOISE, MEANS, Sampling(noise=noise, solver=solver, steps=150))) < 0.05


@pytest.mark.parametrize(
    ("shape", "scales"), [("constant", [3] * 5), ("ramp", [2, 2.25, 2.5, 2.75, 3]), ("triangle", [2, 2.5, 3, 2.5, 2])]
)
def test_guidance_over_frames(shape, scales):
    settings = Sampling(guidance=Guidance(scale=3, start=2, shape=shape)).adjusted(fast=True)
    assert miss(sample(Ideal(), NOISE, MEANS, settings), torch.tensor(scales)[:, None]) < 0.08


def test_guidance_costs_only_where_it_applies():
    def passes(guidance, **options):
        sample(network := Ideal(), NOISE, MEANS, Sampling(steps=4, guidance=guidance), **options)
        return network.passes

    assert passes(Guidance(shape="ramp")) == passes(Guidance(scale=2), batched=True) == 4
    assert passes(Guidance(scale=2, between=(1, 100))) == 6  # of 700, 70.5, 2.3 and 0.002


def test_batches_and_threads_equal_separate_runs():
    settings = Sampling(solver="unipc", steps=9, guidance=Guidance(scale=3, shape="ramp"))

    def alone(index):
        inputs, unguided = ({"mean": each["mean"][index, None]} for each in (MEANS.inputs, MEANS.unguided))
        return sample(Ideal(), NOISE[index, None], Conditioning(inputs, unguided), settings)

    with ThreadPoolExecutor(2) as pool:
        separate = torch.cat(list(pool.map(alone, (0, 1))))
    torch.testing.assert_close(sample(Ideal(), NOISE, MEANS, settings, batched=True), separate)


@pytest.mark.parametrize("solver", ["euler", "unipc"])
def test_given_frames_are_held_at_every_step(solver):
    settings, seen = Sampling(solver=solver, steps=5), []
    given = dataclasses.replace(MEANS, given=torch.full((2, 1, 3), 7.0), held=(torch.arange(5) == 0).view(1, 5, 1))
    latents = sample(lambda noisy, *_, mean: seen.append(noisy[0, 0, 0]) or noisy, NOISE, given, settings)
    torch.testing.assert_close(torch.stack(seen), 7 * (1 + settings.levels().float() ** 2).rsqrt())
    assert (latents[:, 0] == 7).all()


@both_noises
def test_the_cache_saves_passes(noise):
    latents = sample(network := Ideal(noise), NOISE, MEANS, Sampling(noise=noise, cache=0.1))
    assert network.passes < 40
    assert miss(latents) < 0.15


def test_bad_values_and_settings_raise():
    with pytest.raises(FloatingPointError, match="step 1"):
        sample(lambda noisy, _, mean: noisy * math.inf, NOISE, MEANS, Sampling())
    with pytest.raises(InputError, match="steps"):
        Sampling().adjusted(steps=0)
    with pytest.raises(ValueError, match="falling order"):
        Sampling(steps=2, distilled=(1, 2))
    with pytest.raises(InputError, match="1 to 4 steps, not 5"):
        student_sampling(Sampling(), 5)
    student = student_sampling(Sampling(), 2)
    assert student.adjusted(fast=True) == student
    with pytest.raises(InputError, match="distilled to 2 steps"):
        student.adjusted(steps=20)


def test_the_footprint_counts_what_lives_at_once():
    def run():
        x = torch.empty(1, 1, 4096, 16)
        for _ in range(5):
            x = nn.functional.scaled_dot_product_attention(x, x, x).view_as(x)

    assert activation_bytes(nn.Identity(), run) == 2 * 4096 * 16 * 4


@torch.no_grad()
def test_slices_and_compiling_keep_the_result():
    torch.manual_seed(0)
    video, image, latents = torch.randn(1, 9, 4, 10, 4), torch.randn(1, 3, 16, 16), torch.randn(9, 4, 2, 1)
    context, views = torch.randn(1, 8 + ACTION_WIDTH), torch.randn(1, 2, 16, 1, 4, 4)
    tokens, one = torch.randn(1, 2, 3, 8), torch.ones(1)
    for network, run, changes in [
        (Vista(VISTA.unet), lambda net: net(video, one, video[:, 0], context, video[..., 0, 0, 0] > 0), 2),
        (MultiViewWan(WAN.network), lambda net: net(views, one, views, views, tokens, tokens[:, 0], {}), 2),
        (VISTA.vae.build(), lambda vae: (vae.decode(latents, 9).sample, vae.encode(image).latent_dist.mean), 1),
    ]:
        expected = run(network)
        for change in (slice_layers, lambda net: compile_blocks(net, "eager"))[:changes]:
            change(changed := copy.deepcopy(network))
            torch.testing.assert_close(run(changed), expected, atol=5e-4, rtol=0)


def test_the_plan_gives_up_one_thing_at_a_time():
    """Each part has 2 GB of weights in half precision, and the decoder works in 1.2 GB for each frame."""
    parts = {
        name: Part(lambda: nn.Linear(2**15, 2**15, False), lambda _, n: torch.empty(n, GIGABYTE // 4), chunks)
        for name, chunks in {"denoiser": (1,), "decoder": (4, 2, 1)}.items()
    }
    for gigabytes, offloaded, chunk in (10, False, 4), (8, True, 4), (5, True, 2), (4, True, 1):
        placement = fit_into(parts, GPU, gigabytes, bfloat16=True)
        assert (placement.offloaded, placement.parts["decoder"].chunk) == (offloaded, chunk)
        assert placement.gigabytes <= gigabytes
    assert fit_into(parts, GPU, 99, bfloat16=False).parts["decoder"].dtype == torch.float32
    with pytest.raises(InputError, match=r"at least 5\.8 GB .* --memory allows 0\.1; .*--size"):
        plan_memory(parts, CPU, 0.1)
    with pytest.raises(InputError, match="give --memory"), fit_into(parts, CPU, 99, True).using(nn.Identity()):
        raise torch.OutOfMemoryError


def test_vistas_decoder_fits_16_gigabytes_with_the_authors_chunks():
    placement = fit_into({"vae": vista_parts(VistaInfo(), (1024, 576))["vae"]}, GPU, 16, bfloat16=True)
    assert placement.gigabytes <= 16
    assert (placement.parts["vae"].sliced, placement.parts["vae"].chunk) == (True, 14)


@both_noises
@pytest.mark.parametrize("steps", [1, 4])
def test_a_student_learns_its_guided_teacher(noise, steps):
    """Its output at each level is linear, as the ideal one is."""
    teacher = Sampling(noise=noise, guidance=Guidance(scale=3)).adjusted(fast=True)
    student, generator = student_sampling(teacher, steps), torch.Generator().manual_seed(0)
    weights = torch.zeros(steps, 2, 1, 1, requires_grad=True)

    def network(noisy, timestep, mean):
        own = weights[(timestep[:, None] - student.timestep(student.levels())).abs().argmin(dim=1)]
        return own[:, 0] * noisy + own[:, 1] * mean

    many = Conditioning(*({"mean": x["mean"].repeat(32, 1, 1)} for x in (MEANS.inputs, MEANS.unguided)))
    lesson = demonstrate(Ideal(noise), torch.randn(64, 5, 3, generator=generator), many, teacher, steps)
    optimiser = torch.optim.LBFGS([weights], max_iter=60)

    def closure():
        optimiser.zero_grad()
        (loss := imitation_loss(network, lesson, many.inputs, 1.0, student, generator.manual_seed(0))).backward()
        return loss

    optimiser.step(closure)
    expected = sample(Ideal(noise), NOISE, MEANS, teacher)
    torch.testing.assert_close(sample(network, NOISE, MEANS, student), expected, atol=0.01, rtol=0)


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    roadcast.save_scene(roadcast.street_scene(3, duration=2.1), path := tmp_path_factory.mktemp("scene") / "scene.json")
    return path


@pytest.fixture(scope="module", params=["vista", "genscene", "drivedreamer2", "geniedrive-video"])
def teacher(request, tmp_path_factory):
    base, model = tmp_path_factory.mktemp("base"), tmp_path_factory.mktemp(request.param)
    shape = Shape(size=(32, 32), frames=5, fps=12, cameras=("CAM_FRONT",))
    if request.param == "vista":
        save_parts(model, VISTA, {name: build().state_dict() for name, build in VISTA.builders().items()})
        return model
    if request.param == "genscene":
        recipe = GenSceneRecipe(shape, None, str(tiny_svd.save_svd(base)), True, 5, False)
    elif request.param == "drivedreamer2":
        recipe = DriveDreamer2Recipe(shape, None, str(tiny_svd.save_svd(base)), str(base), False)
    else:
        recipe = GenieDriveRecipe(shape, None, str(tiny_wan.write_base(base)), "normalised", 2.0)
    recipe.export(recipe.build(), model)
    config = json.loads((model / "config.json").read_text())
    config["sampling"]["steps"] = 4
    (model / "config.json").write_text(json.dumps(config))
    return model


def test_distilling_any_kind(teacher, scene, tmp_path):
    kind, copied = (
        json.loads((teacher / "config.json").read_text())["kind"],
        shutil.copytree(teacher, tmp_path / "copy"),
    )
    size, part = ({"size": "32x32"} if kind == "vista" else {}), ("transformer" if "genie" in kind else "unet")
    options = {
        "scenes": [scene],
        "steps": 1,
        "batch": 1,
        "draws": 1,
        "learning_rate": 0.01,
        "checkpointing": False,
        **size,
    }
    rank = 2 * (kind in ("genscene", "geniedrive-video"))
    student = train_distill(tmp_path / "out", model=copied, sampling_steps=2, lora_rank=rank, **options)
    shutil.rmtree(copied)
    before, after = (load_file(folder / f"{part}.safetensors") for folder in (teacher, student))
    assert max((after[name] - before[name]).abs().max() for name in before) > 0.001
    run = roadcast.generate(scene=scene, model=student, out=tmp_path / "run", frames=2, cameras=["CAM_FRONT"], **size)
    sampling = run.report["model"]["sampling"]
    assert (sampling["steps"], len(sampling["distilled"]), sampling["guidance"]["scale"]) == (2, 2, 1)
    with pytest.raises(InputError, match="distilled already"):
        train_distill(tmp_path / "again", model=student, **options)
    if kind == "genscene":
        own, fast = compare_on_model(teacher, scene, CPU, (), clips=1, exact_steps=4)
        assert own.from_exact == [0]
        assert fast.from_exact[0] > 0


@pytest.mark.parametrize("job", [full_size.VistaJob(VISTA, (16, 16)), full_size.GenieDriveJob(WAN)], ids=str)
def test_the_gpus_benchmark_at_a_tiny_size(job, monkeypatch):
    lines = list(full_size.run(job, CPU))
    assert [" s a clip" in line for line in lines] == [True] * 3
    assert job.peer in lines[2]
    monkeypatch.setattr(full_size, "PAPERS", [job])
    (line,) = full_size.measure(CPU)
    assert "unmeasured" in line
