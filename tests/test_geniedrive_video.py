"""GenieDrive's video model: the authors' numbers, conversion, generation and its recipe."""

import json
import shutil
import sys
import weakref

import numpy as np
import pytest
import tiny_wan
import torch
from safetensors.torch import load_file, save_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import roadcast
from roadcast.api.geniedrive_video import convert_geniedrive_video, train_geniedrive_video
from roadcast.checkpoints import wan_published
from roadcast.checkpoints.folder import read_info
from roadcast.checkpoints.wan_folder import SAMPLING, WanInfo, load_transformer
from roadcast.errors import InputError
from roadcast.models.wan import MultiViewWan, WanConfig
from roadcast.models.wan_codec import WanCodec
from roadcast.pipeline.video_models import geniedrive
from roadcast.render.semantic_video import SemanticVideo, semantic_map

TINY = {"width": 24, "heads": 2, "layers": 2, "ffn_width": 16, "text_width": 8, "text_length": 12, "image_width": 8}
SKY, CAR, ROAD = (50, 120, 255), (255, 255, 0), (137, 137, 139)


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return tiny_wan.write_base(tmp_path_factory.mktemp("wan"))


@pytest.fixture(scope="module")
def published(tmp_path_factory, base):
    folder = tmp_path_factory.mktemp("published")
    save_file(tiny_wan.transformer(multi_view=True), folder / wan_published.TRANSFORMER)
    shutil.copy(base / "config.json", folder)
    return folder


@pytest.fixture(scope="module")
def model(tmp_path_factory, base, published):
    """Converted from a base that is then deleted, and set to small rounds."""
    folder = tmp_path_factory.mktemp("model")
    copy = shutil.copytree(base, folder / "base")
    out = convert_geniedrive_video(published, base=copy, out=folder / "model")
    shutil.rmtree(copy)
    config = json.loads((out / "config.json").read_text())
    config["footage"] |= {"size": [64, 32], "frames": 9}
    (out / "config.json").write_text(json.dumps(config))
    return out


@pytest.fixture(scope="module")
def parity(data):
    return data.parent / "parity/geniedrive-video"


def test_the_authors_numbers(parity, base, tmp_path):
    out = convert_geniedrive_video(
        parity / "weights.safetensors", config=parity / "config.json", base=base, out=tmp_path
    )
    network = load_transformer(out, read_info(out, WanInfo))
    case = {name: tensor.float() for name, tensor in load_file(parity / "case.safetensors").items()}
    first, embedder = network.blocks[0], network.condition_embedder
    seen = {"block_outputs": []}

    def watch(name, module, pick):
        module.register_forward_hook(lambda _, inputs, output: seen.update({name: pick(inputs[0], output)}))

    watch("tokens", first, lambda given, _: given[:, ::101])
    watch("time_embedding", embedder.time_embedder, lambda _, made: made[0])
    watch("time_modulation", embedder.time_proj, lambda _, made: made[0].view(6, -1))
    watch("text_context", embedder.text_embedder, lambda _, made: made[0, torch.arange(16).clamp(max=5)])
    watch("clip_context", embedder.image_embedder, lambda _, made: made[:, ::64])
    watch("block0_self_attention", first.attn1, lambda _, made: made[:, ::101])
    watch("block0_cross_attention", first.attn2, lambda _, made: made[:, ::101])
    watch("block0_before_multiview", first.multi_view, lambda given, _: given[:, ::101])
    by_view = lambda _, made: made.view(48, 6, 32, 48).transpose(0, 1).flatten(1, 2)[:, ::101]  # noqa: E731
    watch("block0_multiview_attention", first.multi_view.attention, by_view)
    for block in network.blocks:
        block.register_forward_hook(lambda _, __, made: seen["block_outputs"].append(made[:, ::101]))
    conditions = case["control_latents"], case["first_frame_latent"][:, :, None], case["clip_features"], case["text"]
    with torch.no_grad():
        flow = network(case["noisy_latents"][None], case["timestep"][:1], *(each[None] for each in conditions))
    seen |= {"block_outputs": torch.stack(seen["block_outputs"]), "output": flow[0, ..., ::3, ::5]}
    seen["scheduler_sigmas"] = torch.cat([SAMPLING.mix(SAMPLING.levels())[1].float(), torch.zeros(1)])
    errors = {name: float((value - case[name]).abs().max()) for name, value in seen.items()}
    assert max(errors.values()) < 1e-4, errors


def test_every_key_of_the_full_size_model_has_its_place(parity):
    with torch.device("meta"):
        theirs = {name: torch.empty(shape) for name, shape in json.loads((parity / "keys.json").read_text()).items()}
        ours = wan_published.rename_transformer(theirs)
        MultiViewWan(WanConfig()).load_state_dict(ours, strict=True)
    assert len(ours) == len(theirs) == 1095


def inputs(scenes=1, views=3):
    torch.manual_seed(0)
    noisy, semantics = torch.randn(2, scenes, views, 16, 2, 4, 6)
    rest = torch.randn(scenes, views, 16, 1, 4, 6), torch.randn(scenes, views, 5, 8), torch.randn(scenes, 4, 8)
    return [noisy, 1000 * torch.rand(scenes), semantics, *rest]


@torch.no_grad()
def test_shortcuts_and_batches_change_nothing():
    network, given, memo = MultiViewWan(WanConfig(**TINY)), inputs(scenes=2), {}
    flow = network(*given)
    torch.testing.assert_close(network(*(each[1:] for each in given)), flow[1:])
    torch.testing.assert_close(network(*given[:-1], torch.nn.functional.pad(given[-1], (0, 0, 0, 8))), flow)
    network(-given[0], given[1] / 2, *given[2:], memo)
    network.blocks[1].attn2.to_k.register_forward_hook(lambda *_: pytest.fail("the keys were made again"))
    torch.testing.assert_close(network(*given, memo), flow)


@pytest.mark.parametrize("multi_view", ["normalised", "plain", "none"])
@torch.no_grad()
def test_views_meet_only_in_multi_view_attention(multi_view):
    network, given = MultiViewWan(WanConfig(**TINY, multi_view=multi_view)), inputs()
    before = network(*given)
    given[0][:, 0] += 1
    assert torch.equal(network(*given)[:, 1:], before[:, 1:]) == (multi_view == "none")


def test_semantic_maps_show_the_grid_and_are_held(scene_of, front):
    renderer = roadcast.Renderer(scene_of((12, -2), (70, 6), speed=5), [front])
    frame = renderer.render(0)
    view, picture = frame.views[0], semantic_map(frame.views[0], frame.moment.world_from_ego)
    colours = [{tuple(pixel) for pixel in picture[view.instances == number].tolist()} for number in (1, 2)]
    assert colours == [{CAR}, {SKY}]
    assert tuple(picture[-1, 100]) == ROAD
    video = SemanticVideo(2)
    maps = [video.maps(renderer.render(index / 12))[0] for index in (0, 5, 6)]
    assert np.array_equal(maps[0], maps[1])
    assert not np.array_equal(maps[1], maps[2])


def test_conversion_refuses_what_does_not_fit(base, published, tmp_path):
    def refusal(file=published, **options):
        with pytest.raises(InputError) as error:
            convert_geniedrive_video(file, **{"base": base, "out": tmp_path / "out"} | options)
        assert not (tmp_path / "out").exists()
        return str(error.value)

    assert "no multi-view attention" in refusal(base)
    weights = load_file(published / wan_published.TRANSFORMER)
    save_file(weights | {"extra": torch.zeros(1)}, tmp_path / "extra.safetensors")
    assert "extra" in refusal(tmp_path / "extra.safetensors", config=base / "config.json")
    (tmp_path / "t2v.json").write_text(json.dumps(tiny_wan.CONFIG | {"dim": 48, "in_dim": 16}))
    assert "V1.1 Control" in refusal(config=tmp_path / "t2v.json")
    assert wan_published.VAE in refusal(base=published)
    swapped = shutil.copytree(base, tmp_path / "swapped")
    shutil.copy(base / wan_published.VAE, swapped / wan_published.UMT5)
    assert wan_published.UMT5 in refusal(base=swapped)


def test_the_folder_holds_both_prompts(model):
    prompts = load_file(model / "codec.safetensors")["prompts"]
    assert prompts.any(dim=2).sum(dim=1).tolist() == [1, 29]


def test_six_views_from_a_sentence(model, tmp_path):
    run = roadcast.generate("a car cuts in", model=model, out=tmp_path, frames=8, fast=True, steps=2)
    settings = run.report["settings"]
    assert (settings["size"], settings["fps"], run.report["labels"]) == ([64, 36], 12, "partial")
    assert run.report["model"]["licence"] == "CC-BY-NC-SA-4.0"
    assert run.report["model"]["sampling"]["solver"] != "euler"
    assert [len(list(run.frames(camera))) for camera in run.cameras] == [8] * 6
    assert any("keep the draft's look" in note for note in run.report["notes"])


def frames_of(model, out, **options):
    run = roadcast.generate(model=model, out=out, steps=2, lossless=True, **options)
    return np.array(list(run.frames("CAM_FRONT")), int)


def test_rounds_share_a_frame_and_forget_the_ones_before(model, photo, tmp_path, monkeypatch):
    """The decoder here gives a flat picture that gains 2 a frame, from a level that is wrong by 40 each round."""
    starts, decoded = [], []
    describe = WanCodec.describe

    def decode(_, latents):
        assert all(earlier() is None for earlier in decoded)
        levels = starts[-1] - 40 + 2 * np.arange(4 * latents.shape[2] - 3)
        video = np.broadcast_to(levels[None, :, None, None, None], (1, len(levels), 32, 64, 3)).astype(np.uint8)
        decoded.append(weakref.ref(video))
        return video

    monkeypatch.setattr(WanCodec, "describe", lambda *given: starts.append(given[1].mean()) or describe(*given))
    monkeypatch.setattr(WanCodec, "decode", decode)
    levels = frames_of(model, tmp_path, image=np.full((90, 160, 3), 200, np.uint8), frames=20).mean(axis=(1, 2, 3))
    assert starts == [200, levels[8], levels[16]]
    np.testing.assert_allclose(np.diff(levels), np.full(19, 2 - 40 / geniedrive.FADE))


def test_the_seed_and_the_path_decide_the_video(model, photo, tmp_path):
    asked = [{}, {}, {"seed": 1}, {"trajectory": "left"}]
    first, *others = (frames_of(model, tmp_path / str(n), image=photo, frames=2, **own) for n, own in enumerate(asked))
    assert [np.array_equal(first, other) for other in others] == [True, False, False]
    assert all(np.array_equal(first[0], other[0]) for other in others)


def test_a_front_video_is_kept_and_held(model, photo, tmp_path, monkeypatch):
    (tmp_path / "clip").mkdir()
    for index in range(5):
        shutil.copy(photo, tmp_path / f"clip/{index}.png")
    held, sample = [], geniedrive.sample
    monkeypatch.setattr(geniedrive, "sample", lambda *given: held.append(given[2].held) or sample(*given))
    options = {"front_video": tmp_path / "clip", "trajectory": "straight", "frames": 5}
    options |= {"cameras": ["CAM_FRONT_LEFT", "CAM_FRONT"], "size": (64, 36)}
    assert np.array_equal(frames_of(model, tmp_path / "a", **options), frames_of("draft", tmp_path / "b", **options))
    assert held[0].flatten().tolist() == [False, True]


def test_mistakes_are_refused_before_any_work(model, refused, tmp_path, monkeypatch):
    command = "generate", "--scene", "street", "--model", model, "--out", tmp_path / "run"
    assert "--size 64x36" in refused(*command, "--size", "128x128")
    assert "--memory" in refused(*command, "--frames", "1", "--memory", "0.01")
    monkeypatch.setitem(sys.modules, "transformers", None)
    assert "[video]" in refused(*command)


@pytest.mark.parametrize("lora_rank", [0, 4])
def test_the_recipe_learns_a_real_clip(base, data, photo, tmp_path, lora_rank):
    options = {"clips": [data / "clips/kitti-0001"], "cameras": ["CAM_FRONT"], "size": "64x36", "frames": 5}
    options |= {"stride": 8, "steps": 12, "batch": 1, "learning_rate": 3e-3, "validate_every": 6}
    out = train_geniedrive_video(tmp_path / "training", base=base, lora_rank=lora_rank, **options)
    board = EventAccumulator(str(out.parent / "tensorboard")).Reload()
    early, late = (event.value for event in board.Scalars("validation/held_out_loss"))
    assert late < early
    before = wan_published.rename_transformer(load_file(base / wan_published.TRANSFORMER))
    after = load_file(out / "transformer.safetensors")
    assert not torch.equal(after["blocks.0.attn1.to_q.weight"], before["blocks.0.attn1.to_q.weight"])
    assert torch.allclose(after["proj_out.weight"].float(), before["proj_out.weight"], atol=2e-3) == bool(lora_rank)
    assert len(frames_of(out, tmp_path / "run", image=photo, frames=2)) == 2


def test_the_recipe_continues_from_a_converted_model(model, scene_of, tmp_path):
    roadcast.save_scene(scene_of((12, -2), speed=5), tmp_path / "scene.json")
    options = {"scenes": [tmp_path / "scene.json"], "cameras": ["CAM_FRONT", "CAM_BACK"], "size": "64x36", "stride": 4}
    options |= {"base": model, "steps": 1, "batch": 1, "learning_rate": 1e-9}
    with pytest.raises(InputError, match=r"4n \+ 1"):
        train_geniedrive_video(tmp_path / "training", frames=8, **options)
    out = train_geniedrive_video(tmp_path / "training", frames=5, **options)
    torch.testing.assert_close(*(load_file(folder / "transformer.safetensors") for folder in (out, model)))
    info = read_info(out, WanInfo)
    assert (info.licence, info.footage.views, info.footage.size) == ("CC-BY-NC-SA-4.0", 2, (64, 32))
