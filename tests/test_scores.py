import cv2
import numpy as np
import pytest

import roadcast
from roadcast.cli import main
from roadcast.evaluation.pixels import laplacian_variance, psnr, sharpness


def test_the_measures():
    image = np.random.default_rng(0).integers(0, 200, (32, 32, 3), dtype=np.uint8)
    assert psnr(image + 10, image) == pytest.approx(20 * np.log10(25.5))
    assert all(measure(cv2.blur(image, (3, 3))) < measure(image) / 2 for measure in (sharpness, laplacian_variance))


@pytest.mark.parametrize("name", ["kitti-turn", "scene-0103"])
def test_the_shipped_model_beats_its_draft_on_test_only_footage(data, tmp_path, name):
    recording = data / "clips" / name
    if name == "scene-0103":
        recording = roadcast.import_nuscenes(data / "nuscenes", name, tmp_path / name)
    scores = roadcast.evaluate_prediction(recording)["scores"]
    model, draft = scores["model"], scores["draft"]
    for rival, margin in {"exposed_draft": 0.3, "draft": 0.5, "ground_plane": 1, "hold": 4}.items():
        assert model["psnr"] >= scores[rival]["psnr"] + margin
    assert model["sharpness"] >= draft["sharpness"]
    assert 1 <= model["laplacian_variance"] / draft["laplacian_variance"] <= 1.3  # more would be noise


def test_the_wall_moves_only_the_ground_plane_baseline(drive):
    near, far = (roadcast.evaluate_prediction(drive.folder / "video.mp4", "draft", 0.2, wall=wall) for wall in (5, 45))
    for name in ("ground_plane", "exposed_ground_plane"):
        assert far["scores"].pop(name)["psnr"] > near["scores"].pop(name)["psnr"]
    assert far["scores"] == near["scores"]


def test_bench_prints_its_ratios(capsys):
    main(["bench", "--rounds", "1", "--only", "scenes", "casting", "attention"])
    *_, casting, forward, backward = capsys.readouterr().out.splitlines()
    assert "Embree" in casting
    assert all("plain self-attention" in line for line in (forward, backward))
