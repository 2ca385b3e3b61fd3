"""The figures of docs/results.md: a video model judged on a small, fixed set.

    python recipes/video_scores.py DATA OUT [--model draft]

DATA holds nuscenes/, streets/ and, in clips/, cosmos-9.mp4, kitti-turn and kitti-0001.
"""

from pathlib import Path

import tyro

import roadcast
from roadcast.api.video_scores import describe_scores
from roadcast.evaluation.prediction import open_recording
from roadcast.formats.images import list_images
from roadcast.scene.scene import Photo

SENTENCES = (
    "a truck cuts in from the left and we brake",
    "we follow a car down a busy street with parked cars",
    "we turn right at a junction in heavy traffic",
    "we turn left at a junction",
    "we brake to a stop behind a bus",
    "we start from a standstill in a street",
    "we accelerate on the highway",
    "we drive along a winding country road",
)
SEED = 9000


def main(data: Path, out: Path, /, model: str = "small") -> None:
    """Writes runs and reports under `out`, and prints the scores."""

    def generate(name: str, *text: str, cameras: tuple[str, ...] = ("CAM_FRONT",), **options: object) -> roadcast.Run:
        return roadcast.generate(
            *text, out=out / "runs" / name, model=model, cameras=cameras, lossless=True, overwrite=True, **options
        )

    def judge(name: str, runs: object, *only: str, **options: object) -> None:
        scores = roadcast.evaluate_video(runs, out=out / name, only=only, overwrite=True, **options)
        print(f"== {name}", describe_scores(scores), sep="\n", flush=True)

    scene = roadcast.import_nuscenes(data / "nuscenes", "scene-0103", out / "scene-0103", overwrite=True)
    streets = {"real": [scene, data / "streets/val", data / "clips/cosmos-9.mp4"], "real_samples": 24}

    starts = open_recording(scene, None, None).times[:-2:5]
    runs = [generate(f"0103-{i}", scene=scene, start=start, fps=2, frames=3) for i, start in enumerate(starts)]
    judge("photo-0103", runs, "dinov2", "vit", "future", future=scene)

    turn = data / "clips/kitti-turn"
    recording = open_recording(turn, None, None)
    files = list_images(turn / "image_0")
    photos = [Photo(camera="CAM_FRONT", time=t, file=file) for t, file in zip(recording.times, files, strict=True)]
    options = {"scene": recording.scene.replace(photos=photos), "size": (640, 192), "frames": 11}
    runs = [generate(f"turn-{i}", start=start, **options) for i, start in enumerate(recording.times[:-10:10])]
    judge("photo-turn", runs, "dinov2", "vit", "future", future=turn)

    runs = [generate(f"sentence-{i}", text, seed=SEED + i, frames=41) for i, text in enumerate(SENTENCES)]
    judge("sentence", runs, "look", "dinov2", "vit", "flicker", samples=8, **streets)
    judge("trajectory", runs, "trajectory", real=[turn, data / "clips/kitti-0001"])
    judge("labels", runs, "labels", "segments", samples=3, streets=data / "streets")
    judge("overlap", generate("surround", SENTENCES[1], seed=SEED, frames=3, cameras=()), "overlap")

    run = generate("long", SENTENCES[1], seed=SEED, frames=241)
    judge("drift", run, "look", "dinov2", "flicker", "drift", samples=16, **streets)


if __name__ == "__main__":
    tyro.cli(main)
