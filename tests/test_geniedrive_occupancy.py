"""GenieDrive's occupancy model: parity with the authors' code, the quick path, conversion and training."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from huggingface_hub import errors
from safetensors.torch import load_file, save_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from roadcast.api.geniedrive_occupancy import convert_geniedrive_occupancy
from roadcast.benchmarks.forecasting import forecast_literally, random_network
from roadcast.checkpoints.geniedrive_occupancy import load_geniedrive
from roadcast.checkpoints.published import find_file, read_tensors
from roadcast.cli import main
from roadcast.errors import InputError
from roadcast.geometry import grid, pose
from roadcast.models.occupancy.ego import CorrectedEgo, PublishedEgo
from roadcast.models.occupancy.geniedrive import GenieDriveConfig
from roadcast.models.occupancy.layers import POINTS, sample_points
from roadcast.occupancy.sequence import COMMANDS, Drive, GridSequence, drive_at
from roadcast.sampling import occupancy_shortcuts
from roadcast.sampling.geniedrive_occupancy import GenieDriveForecaster, roll_out
from roadcast.sampling.occupancy_kernels import mix_samples
from roadcast.scene.classes import FREE, MANMADE, ROAD
from roadcast.training.occupancy import geniedrive
from roadcast.training.occupancy.losses import lovasz_softmax
from roadcast.training.trainer import make_accelerator

CPU = torch.device("cpu")
TINY = GenieDriveConfig(width=16, hidden=16, heads=2, layers=1, coarsening=5)


@pytest.fixture(scope="module")
def parity(data):
    return data.parent / "parity" / "geniedrive-occupancy"


@pytest.fixture(scope="module")
def case(parity):
    return dict(np.load(parity / "case.npz"))


@pytest.fixture(scope="module")
def converted(parity, tmp_path_factory):
    """From a file laid out as mmcv's runner saves one."""
    folder = tmp_path_factory.mktemp("converted")
    weights = {name: tensor.float() for name, tensor in load_file(parity / "weights.safetensors").items()}
    optimiser = {"state": {0: {"exp_avg": torch.zeros(3)}}, "param_groups": [{"lr": 5e-5}]}
    meta = {"CLASSES": ("car",), "PALETTE": None, "iter": 7}
    torch.save({"meta": meta, "state_dict": weights, "optimizer": optimiser}, folder / "genie_occ.pth")
    return convert_geniedrive_occupancy(folder / "genie_occ.pth", out=folder / "model")


@pytest.fixture(scope="module")
def their_drive(case):
    commands = [COMMANDS[index] for index in case["commands"].argmax(1)]
    return Drive(list(case["history_labels"]), case["ego_to_world"][:6], commands, case["ego_to_world"][6:12])


@pytest.fixture(scope="module")
def passing():
    """A left bend past a wall."""
    grids = np.full((10, *grid.SHAPE), FREE, np.uint8)
    grids[..., 2] = ROAD
    for time, labels in enumerate(grids):
        labels[140 - 5 * time : 190 - 5 * time, 120:160, 3:12] = MANMADE
    return GridSequence(list(grids), pose.from_state([[4 * t, 0.1 * t * t, 0.05 * t, 0, 0, 0] for t in range(10)]))


@pytest.fixture(scope="module")
def tiny():
    return random_network(TINY)


def close(ours, theirs, tolerance=1e-4):
    np.testing.assert_allclose(np.asarray(ours), theirs, rtol=0, atol=tolerance)


@torch.no_grad()
def test_the_training_modules_compute_what_the_authors_do(converted, case, their_drive):
    network, info = load_geniedrive(converted)
    assert sum(weight.numel() for weight in network.parameters()) == 3_466_490
    assert info.licence == "CC-BY-NC-SA-4.0"
    assert {tensor.dtype for tensor in load_file(converted / "weights.safetensors").values()} == {torch.float32}
    history = [network.vae.encode(torch.from_numpy(labels)[None]) for labels in their_drive.history]
    close(torch.cat(history).flatten(1, 2)[:, ::31], case["latent_history"])
    close(history[-1][0].permute(2, 0, 1), case["latent_current"])
    close(network.vae.decode(history[-1])[0, ::13, ::13, ::3], case["reconstruction_logits"], 5e-4)
    latents, moves = map(torch.cat, zip(*roll_out(network.dynamics, history, [PublishedEgo(their_drive)]), strict=True))
    close(latents.flatten(1, 2)[:, ::61], case["latent_steps"])
    close(moves, np.hstack([case["predicted_translation"], case["predicted_rotation"]]))


def test_the_published_ego_inputs_match_anywhere_in_the_world(case, their_drive):
    far = pose.shift(4e5, -6e6, 300)
    ego = PublishedEgo(their_drive._replace(past=far @ their_drive.past, future=far @ their_drive.future))
    for step, move in enumerate(np.hstack([case["predicted_translation"], case["predicted_rotation"]])):
        close(ego.slots(), case["ego_slots"][step], 5e-4)
        close(ego.advance(move), case["future_transforms"][step])
    close(PublishedEgo(their_drive._replace(past=their_drive.past[-1:])).slots(), case["scene_start_ego_slots"][0])


def test_the_forecast_command_gives_the_authors_labels(converted, case, their_drive, tmp_path):
    history, poses, out = [tmp_path / f"{index}.npz" for index in range(4)], tmp_path / "poses.txt", tmp_path / "out"
    for file, labels in zip(history, their_drive.history, strict=True):
        np.savez(file, semantics=labels)
    np.savetxt(poses, case["ego_to_world"][:12, :3].reshape(-1, 12))
    options = ["--poses", poses, "--model", converted, "--commands", *their_drive.commands, "--out", out]
    main([str(word) for word in ("forecast", "--history", *history, *options)])
    grids = [np.load(out / f"{step:02d}" / "labels.npz")["semantics"] for step in range(1, 7)]
    assert np.mean(np.array(grids) == case["predicted_labels"]) >= 0.9999


@pytest.mark.parametrize("changes", [{}, {"mutual_control": False}, {"ego_inputs": "published", "heads": 8}])
@pytest.mark.parametrize("now", [0, 3])
def test_shortcuts_change_no_labels(passing, changes, now):
    network, drive = random_network(TINY.model_copy(update=changes)), drive_at(passing, now, 2)
    literal = forecast_literally(network, drive)
    assert len(np.unique(literal)) > 5
    assert np.mean(GenieDriveForecaster(network, CPU)(drive).grids == literal) >= 0.9999


def test_bfloat16_changes_few_labels(tiny, passing):
    exact, rough = (GenieDriveForecaster(tiny, CPU, name)(drive_at(passing, 3, 2)) for name in ("float32", "bfloat16"))
    assert 0.9 < np.mean(np.equal(exact.grids, rough.grids)) < 1


def test_the_gpu_path_keeps_every_tensor_on_its_device(tiny, monkeypatch):
    """The meta device takes a GPU's branches, and refuses tensors that were left on the CPU."""
    monkeypatch.setattr(occupancy_shortcuts, "require_finite", lambda values: None)
    meta = torch.device("meta")
    network = occupancy_shortcuts.with_shortcuts(tiny, meta, torch.float32)
    latent = network.vae.encode(torch.zeros(1, *TINY.shape, dtype=torch.uint8, device=meta))
    scene, _ = network.dynamics.plan(latent, latent.new_zeros(1, 9, 9), latent.new_zeros(1).long())
    labels = network.vae.decode(network.dynamics.predict(scene, [latent] * 9, latent.new_zeros(1, 4, 4)))
    assert (labels.shape, labels.dtype, labels.device) == ((1, *TINY.shape), torch.uint8, meta)


def test_the_compiled_sampling_matches_torch_beyond_the_edges():
    generator = torch.Generator().manual_seed(0)
    values, offsets, scores = (
        torch.randn(5, 7, 2, *shape, generator=generator) * 4 for shape in ((3,), (POINTS, 2), (POINTS,))
    )
    offsets[0, 0], scores[1, 1] = 1e12, scores[1, 1] + 500
    mixed = torch.zeros_like(values)
    mix_samples(values.numpy(), offsets.numpy(), scores.numpy(), mixed.numpy())
    close(mixed.flatten(2), sample_points(*(part.flatten(2)[None] for part in (values, offsets, scores)))[0])


def test_a_stream_encodes_each_grid_once_and_carries_nothing_else_over(tiny, passing):
    forecaster, encoded = GenieDriveForecaster(tiny, CPU), []
    forecaster._network.vae.down.register_forward_hook(lambda *_: encoded.append(1))
    last = [forecaster(drive_at(passing, now, 2)) for now in range(7)][-1]
    assert len(encoded) == 7
    assert np.array_equal(last.grids, GenieDriveForecaster(tiny, CPU)(drive_at(passing, 6, 2)).grids)


def test_commands_alone_steer_to_any_horizon_wherever_the_map_lies(tiny, passing):
    forecaster, elsewhere = GenieDriveForecaster(tiny, CPU), pose.from_state([5e5, 4e6, 2.5, 90, 0, 0])
    drive = drive_at(passing, 3, 6)._replace(commands=["left"] * 12, future=None)
    here, there = forecaster(drive), forecaster(drive._replace(past=elsewhere @ drive.past))
    assert len(here.grids) == 12
    close(pose.invert(elsewhere) @ there.world_from_ego, here.world_from_ego, 1e-3)
    replayed = forecaster(drive._replace(future=here.world_from_ego))
    assert np.mean(np.equal(replayed.grids, here.grids)) >= 0.9999
    assert not np.allclose(forecaster(drive._replace(commands=["right"] * 12)).world_from_ego, here.world_from_ego)


def test_true_moves_lead_to_the_true_poses(passing):
    drive = drive_at(passing, 3, 6)
    for kind in (CorrectedEgo, PublishedEgo):
        ego = kind(drive._replace(future=None))
        for move in kind(drive).true_moves():
            ego.advance(move)
        close(ego.world_from_ego, drive.future[-1])


@pytest.mark.parametrize("name", ["vae.xy.gaussian.bias", "dynamics.blocks.0.feed.norm.bias", "vae.up.logits.bias"])
def test_values_that_are_not_finite_raise(passing, name):
    network = random_network(TINY)
    network.get_parameter(name).data[0] = torch.inf
    with pytest.raises(FloatingPointError):
        GenieDriveForecaster(network, CPU)(drive_at(passing, 3, 2))


@pytest.mark.parametrize("labels", [np.zeros((200, 200, 8), np.uint8), np.full(grid.SHAPE, 255, np.uint8)])
def test_bad_grids_are_refused(tiny, labels):
    with pytest.raises(InputError, match="0 to 17"):
        GenieDriveForecaster(tiny, CPU).encode(labels)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda weights: weights | {"surplus": torch.zeros(1)}, "the first being surplus"),
        (lambda weights: {name: weights[name] for name in list(weights)[:-1]}, "1 tensors do not match"),
        (lambda weights: weights | {"vqvae.conv.bias": torch.full([64], torch.nan)}, "NaN"),
        (lambda weights: {name.removeprefix("vqvae."): tensor for name, tensor in weights.items()}, "VAE alone"),
    ],
)
def test_conversion_is_strict(parity, tmp_path, change, message):
    save_file(change(load_file(parity / "weights.safetensors")), tmp_path / "theirs.safetensors")
    with pytest.raises(InputError, match=message):
        convert_geniedrive_occupancy(tmp_path / "theirs.safetensors", out=tmp_path / "model")
    assert [entry.name for entry in tmp_path.iterdir()] == ["theirs.safetensors"]


def test_damaged_and_unsafe_files_are_refused(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    file = tmp_path / "weights.pth"
    for stored, message in (({"state_dict": {}, "meta": Trap()}, "could run code"), ([1], "no named tensors")):
        torch.save(stored, file)
        with pytest.raises(InputError, match=message):
            read_tensors(file)
    assert not (tmp_path / "ran").exists()
    for save in (torch.save, save_file):
        save({"weight": torch.ones(999)}, file)
        assert read_tensors(file)["weight"].sum() == 999
        (tmp_path / "cut").write_bytes(file.read_bytes()[:500])
        with pytest.raises(InputError, match="not a whole"):
            read_tensors(tmp_path / "cut")
    file.write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(InputError, match="git lfs pull"):
        read_tensors(file)


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        (errors.GatedRepoError, "accept its terms"),
        (errors.RepositoryNotFoundError, "neither a file nor a model"),
        (errors.RemoteEntryNotFoundError, "has no other.pth"),
        (errors.LocalEntryNotFoundError, "offline"),
        (errors.XetDownloadError, "try again"),
    ],
)
def test_the_hub_s_failures_are_explained(monkeypatch, failure, message):
    def download(*_):
        raise failure.__new__(failure)

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    with pytest.raises(InputError, match=message):
        find_file("owner/name:other.pth", "usual.pth")
    with pytest.raises(InputError, match="no such file"):
        find_file("downloads/usual.pth", "usual.pth")


def test_lovasz_is_one_minus_iou_for_certain_answers_and_follows_the_sorted_form():
    generator = torch.Generator().manual_seed(0)
    truth, guess = torch.randint(3, (2, 500), generator=generator)
    ious = [((truth == c) & (guess == c)).sum() / ((truth == c) | (guess == c)).sum() for c in range(3)]
    close(lovasz_softmax(50 * torch.eye(4)[guess], truth), 1 - np.mean(ious))

    logits, exact = torch.randn(500, 3, generator=generator, requires_grad=True), 0
    for label, chances in enumerate(logits.softmax(1).T):
        misses, order = ((truth == label).float() - chances).abs().sort(descending=True)
        true = (truth == label)[order]
        lost = 1 - (true.sum() - true.cumsum(0)) / (true.sum() + (~true).cumsum(0))
        exact = exact + misses @ lost.diff(prepend=torch.zeros(1)) / 3
    ours = lovasz_softmax(logits, truth)
    close(ours.item(), exact.item(), 1e-3)
    assert (
        torch.cosine_similarity(*(torch.autograd.grad(loss, logits)[0].flatten() for loss in (ours, exact)), 0) > 0.99
    )


def test_each_stage_lowers_its_losses_and_a_run_resumes_exactly(passing, tmp_path, monkeypatch):
    settings = geniedrive.GenieDriveSettings(
        network=TINY, vae_steps=30, forecaster_steps=16, end_to_end_steps=6, batch=1, validate_every=10,
        learning_rates=(1e-2, 1e-2, 3e-3), dropout=0.1,
    )  # fmt: skip

    def train(folder, **changes):
        chosen = settings.model_copy(update=changes)
        geniedrive.fit_geniedrive(chosen, [passing], [passing], folder, make_accelerator("cpu"))
        return load_geniedrive(folder / "model")[0].state_dict()

    def same(first, second, prefix=""):
        return all(torch.equal(first[name], second[name]) for name in first if name.startswith(prefix))

    final = train(tmp_path / "all")
    stages = {"vae": ["cross_entropy", "lovasz"], "forecaster": ["latent", "translation"], ".": ["cross_entropy"]}
    for stage, names in stages.items():
        events = EventAccumulator(str(tmp_path / "all" / stage / "tensorboard")).Reload()
        for name in names:
            first, *_, last = events.Scalars(f"loss/{name}")
            assert last.value < first.value, (stage, name)
    second = load_geniedrive(tmp_path / "all" / "forecaster" / "model")[0].state_dict()
    assert same(load_file(tmp_path / "all/vae/model/weights.safetensors"), {k[4:]: v for k, v in second.items()})
    assert not same(final, second, "vae.down")

    shutil.copytree(tmp_path / "all" / "vae", tmp_path / "short" / "vae")
    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        draw, allowed = geniedrive.ForecasterRecipe.draw, iter(range(12))
        patch.setattr(geniedrive.ForecasterRecipe, "draw", lambda *both: (next(allowed), draw(*both))[1])
        train(tmp_path / "short", end_to_end_steps=0)
    train(tmp_path / "short", end_to_end_steps=0)
    assert same(*(load_file(tmp_path / run / "checkpoint.safetensors") for run in ("short", "all/forecaster")))


def test_short_sequences_are_refused_before_training(passing, tmp_path):
    short = GridSequence(passing.grids[:9], passing.world_from_ego[:9])
    with pytest.raises(InputError, match="at least 10 grids"):
        geniedrive.fit_geniedrive(geniedrive.GenieDriveSettings(), [short], [passing], tmp_path, None)
