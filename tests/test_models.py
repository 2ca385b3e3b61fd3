import copy
import json
import shutil

import cv2
import numpy as np
import pytest
import torch

from roadcast import InputError, Renderer
from roadcast.checkpoints.corrector_folder import SHIPPED, load_model, save_model
from roadcast.geometry.camera import fit
from roadcast.models.conditions import CUES, GUESSED, NEARNESS, PARALLAX, conditions_of, make_strip
from roadcast.models.corrector import SIGMA_MAX, CorrectorConfig, DraftCorrector
from roadcast.models.filters import blurred, enlarged, smoothed, warped
from roadcast.models.genscene import GenScene, GenSceneConfig
from roadcast.models.patches import flow_of
from roadcast.models.trajectory_encoding import encode_trajectory
from roadcast.render.photos.shot import Shot
from roadcast.sampling.sampler import correct, sample_difference

TINY = {
    "widths": (32, 64),
    "heads": (2, 2),
    "attention": (True, False),
    "layers": 1,
    "image_context": 8,
    "trajectory_points": 3,
    "sinusoid_width": 4,
    "setting_width": 4,
}


def inputs(clips=2):
    torch.manual_seed(1)
    shapes = [(3, 4, 6, 12), (), (4, 6, 12), (8,), (3, 2), (3,)]
    return [torch.randn(clips, *shape) for shape in shapes]


@pytest.fixture(scope="module")
def shipped():
    return load_model("small")[0]


@pytest.fixture(scope="module")
def strips(street, front):
    first = Renderer(street, [front]).render(0).views[0]
    camera = front.scaled((224, 128))
    renderer = Renderer(
        street.replace(tracks=[street.ego]), [camera], [Shot(first.draft, front, 0, first.world_from_camera)]
    )
    frames = [renderer.render(index / 10) for index in range(9)]
    given = [fit(first.draft, camera.size)] + [None] * 8
    return [
        make_strip(f.views, [real], f.moment.time, f.moment.world_from_ego)
        for f, real in zip(frames, given, strict=True)
    ]


@torch.no_grad()
def test_with_both_modules_off_it_is_diffusers_unet():
    config = GenSceneConfig(**TINY, gam=False, wem_window=None)
    stock = config.stock_unet()
    frames, level, reference, context, path, settings = inputs()
    ours = GenScene(config, copy.deepcopy(stock))(frames, level, reference, context, path, settings)
    token = torch.cat([context, encode_trajectory(path, 3, 4)], dim=1)[:, None]
    sample = torch.cat([frames, reference[:, None].expand_as(frames)], dim=2)
    torch.testing.assert_close(ours, stock(sample, level, token, settings).sample, atol=1e-4, rtol=1e-4)


@torch.no_grad()
def test_each_module_can_be_switched_and_matters():
    stock = GenSceneConfig(**TINY).stock_unet()
    choices = [(False, None), (True, None), (False, 3), (False, 5), (True, 5)]
    outputs = [
        GenScene(GenSceneConfig(**TINY, gam=gam, wem_window=wem), copy.deepcopy(stock))(*inputs())
        for gam, wem in choices
    ]
    assert torch.pdist(torch.stack(outputs).flatten(1)).min() > 1e-2


def test_the_full_size_builds_on_svds_weights():
    with torch.device("meta"):
        config = GenSceneConfig()
        stock = config.stock_unet()
        before = {id(parameter) for parameter in stock.parameters()}
        model = GenScene(config, stock)
    assert before <= {id(parameter) for parameter in model.parameters()}
    assert 1.5e9 < sum(parameter.numel() for parameter in model.parameters()) < 2.2e9


@torch.no_grad()
def test_a_batch_equals_separate_runs():
    model, batch = GenScene(GenSceneConfig(**TINY)), inputs()
    torch.testing.assert_close(model(*batch)[1:], model(*(x[1:] for x in batch)), atol=1e-4, rtol=1e-4)


@torch.no_grad()
def test_a_ring_has_no_seam():
    model, (frames, level, reference, *rest) = GenScene(GenSceneConfig(**TINY)), inputs()

    def seam(ring):
        turned = model(frames.roll(4, -1), level, reference.roll(4, -1), *rest, ring=ring)
        return (turned - model(frames, level, reference, *rest, ring=ring).roll(4, -1)).abs().max()

    assert seam(True) < 1e-4 < 1e-2 < seam(False)


def test_the_trajectory_is_encoded_in_the_papers_axes():
    waves = encode_trajectory(torch.tensor([[[5.0, 5.0], [7.0, 6.0]]]), points=2, width=2)[0].view(2, 2, 2)
    right, forward = torch.atan2(waves[..., 1], waves[..., 0]).T
    assert (right.tolist(), forward.tolist()) == (pytest.approx([0, -1]), pytest.approx([0, 2]))


def test_the_filters_agree_with_the_usual_ones():
    images = torch.rand(2, 3, 24, 40, generator=torch.Generator().manual_seed(0))
    first, inside = images[0, 0].numpy(), np.s_[8:-8, 8:-8]
    with torch.autocast("cpu", torch.bfloat16):
        larger, soft = enlarged(images, 4), blurred(images, 2, 1)
    torch.testing.assert_close(larger, torch.nn.functional.interpolate(images, scale_factor=4, mode="bilinear"))
    np.testing.assert_allclose(soft[0, 0][inside], cv2.GaussianBlur(first, (13, 7), 2, sigmaY=1)[inside], atol=1e-5)
    np.testing.assert_allclose(smoothed(images, 1, 1)[0, 0][inside], cv2.GaussianBlur(first, (3, 3), 0)[inside], 1e-5)
    flow = torch.tensor([3.0, -2.0])[:, None, None].expand(2, 2, 24, 40)
    np.testing.assert_allclose(warped(images, flow)[0, 0][inside], np.roll(first, (2, -3), (0, 1))[inside], atol=1e-4)


def test_the_shipped_model_draws_no_pattern_on_a_plain_picture(shipped, strips):
    plain = [strip._replace(draft=np.full_like(strip.draft, 150)) for strip in (strips[0], *strips[-3:])]
    last = list(correct(shipped, plain, False))[-1].astype(int)
    steps = [np.abs(np.diff(last, axis=axis)) for axis in (1, 2)]
    assert all(step.max() <= 2 and step.mean() < 0.1 for step in steps)  # it may mark where the cues have an edge
    assert np.abs(last - 150).max() <= 8


def test_untrained_it_returns_the_draft(strips):
    assert all(
        (out == strip.draft).all()
        for out, strip in zip(correct(DraftCorrector(CorrectorConfig()), strips, False), strips, strict=True)
    )


@torch.no_grad()
def test_the_trajectory_token_alone_changes_the_shipped_models_output(shipped, strips):
    conditions = conditions_of([strips[0], *strips[-3:]], False)
    noise, sigma = torch.zeros(conditions.draft.shape), torch.tensor([SIGMA_MAX])
    turned = conditions._replace(path=conditions.path.flip(-1))
    same, again, other = (shipped(noise, sigma, c).difference for c in (conditions, conditions, turned))
    assert (same == again).all()
    assert (same - other).abs().max() * 127.5 > 0.01  # grey levels: small, since the draft carries the motion


def test_no_trainable_weight_of_the_shipped_model_is_dead(shipped, strips):
    model, conditions = copy.deepcopy(shipped), conditions_of(strips[:4], False)
    torch.manual_seed(0)
    estimate = model(torch.randn(conditions.draft.shape), torch.ones(1), conditions)
    (estimate.difference.square().sum() + estimate.decoded.flow.square().sum()).backward()
    dead = [
        name
        for name, weight in model.named_parameters()
        if weight.requires_grad and weight.ndim > 1 and not weight.grad.any()
    ]
    assert not dead


def test_every_weight_has_a_gradient_with_a_map_as_several_processes_need(shipped, strips):
    model, conditions = copy.deepcopy(shipped).train(), conditions_of(strips[:4], False, mapped=True)
    estimate = model(torch.zeros(conditions.draft.shape), torch.ones(1), conditions)
    (estimate.difference.sum() + estimate.decoded.flow.sum()).backward()
    assert not [name for name, weight in model.named_parameters() if weight.requires_grad and weight.grad is None]


@torch.no_grad()
def test_pixels_move_only_where_geometry_is_guessed(shipped, strips):
    conditions = conditions_of([strips[0], *strips[-3:]], False)
    noise, sigma = torch.zeros(conditions.draft.shape), torch.tensor([SIGMA_MAX])
    moved = shipped(noise, sigma, conditions).decoded.flow.abs().sum(dim=1) > 0
    assert moved.any()
    assert not moved[conditions.cues[0, :, 0, ..., GUESSED] == 0].any()
    assert not shipped(noise, sigma, conditions._replace(mapped=True)).decoded.flow.any()


def test_a_skyline_can_rise_but_the_open_sky_stays():
    cues = torch.zeros(1, CUES, 64, 32)
    cues[:, GUESSED], cues[:, NEARNESS] = 1, 0.006
    cues[:, NEARNESS, 32:], cues[:, PARALLAX.stop - 1, 32:] = 0.1, -4
    down = flow_of(torch.ones(1, 1, 16, 8), cues)[0, 1, :, 16]
    assert down[30] > 0.8 * down[48] > 3
    assert not down[:16].any()


@pytest.mark.parametrize("count", [1, 2, 4, 5, 9])
def test_any_length_comes_out_whole_and_keeps_what_is_given(shipped, strips, count):
    out = list(correct(shipped, strips[:count], False))
    assert len(out) == count
    assert (out[0] == strips[0].draft).all()
    assert all(
        0 < np.abs(picture.astype(int) - strip.draft).mean() < 20
        for picture, strip in zip(out[1:], strips[1:], strict=False)
    )


def test_more_steps_depend_on_the_seed_alone(shipped, strips):
    one, first, again, other = (
        list(correct(shipped, strips[:3], False, steps, seed))[2] for steps, seed in ((1, 0), (4, 0), (4, 0), (4, 1))
    )
    assert (first == again).all()
    assert (first != other).any()
    assert np.abs(first.astype(int) - one).mean() < 4


def test_values_that_are_not_finite_raise(shipped, strips):
    model = copy.deepcopy(shipped)
    model.decoder.gains.weight.data[0] = torch.nan
    with pytest.raises(FloatingPointError):
        sample_difference(model, conditions_of(strips[:4], False), 1, torch.Generator())


def test_a_folder_from_before_the_surveyor_still_moves_pixels(tmp_path, strips):
    model = DraftCorrector(CorrectorConfig())
    model.patches.slide.bias.data.fill_(0.5)
    save_model(model, tmp_path, None)
    config = json.loads((tmp_path / "config.json").read_text())
    del config["network"]["surveyor"]
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert (list(correct(load_model(tmp_path)[0], strips, False))[-1] != strips[-1].draft).any()


def test_a_model_folder_is_checked_strictly(tmp_path):
    folder = shutil.copytree(SHIPPED["small"], tmp_path / "model")
    config = json.loads((folder / "config.json").read_text())
    config["network"]["genscene"]["gam"] = False
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match="do not match config"):
        load_model(folder)
    (folder / "weights.safetensors").write_bytes(b"cut short")
    with pytest.raises(InputError, match="not a whole safetensors"):
        load_model(folder)
    (folder / "config.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(InputError, match="newer roadcast"):
        load_model(folder)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_a_gpu_gives_the_cpus_frames(shipped, strips):
    on_cpu, on_gpu = (
        np.array(list(correct(copy.deepcopy(shipped).to(device), strips, False))) for device in ("cpu", "cuda")
    )
    assert np.abs(on_cpu.astype(int) - on_gpu).mean() < 1
