"""The last table of docs/ablations.md: does generated data help a segmenter that has little real data?

    python recipes/augmentation.py STREETS OUT

STREETS holds CamVid's train, trainannot, val and valannot. Run again, it reuses the runs and scores that are in OUT.
"""

import contextlib
import functools
import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import tyro
from spreads import table

import roadcast
from roadcast.errors import InputError
from roadcast.evaluation.video import networks, segmenter, segments
from roadcast.evaluation.video.segmenter import Pixels
from roadcast.evaluation.video.streets import Labelled, Segments, open_streets
from roadcast.evaluation.video.videos import open_video
from roadcast.formats.files import staged_file
from roadcast.formats.images import Picture
from roadcast.geometry.camera import Camera
from roadcast.progress import track
from roadcast.sampling.hardware import pick_device
from roadcast.traffic.director import direct
from roadcast.traffic.samples import sample_script

CAMERA = Camera.mounted((480, 360), (520, 520, 240, 180), height=1.2)
"""About CamVid's, which has no calibration."""
FRAMES, FPS = 3, 0.5
PIXELS, DRAWS = 2048, 32
"""Few real pictures are drawn again under other exposures, so that any count gives 32 x 2,048 pixels or more."""
_TOWN_ROADS = ("street", "crossroads", "t_junction")


def town_scenes() -> Iterator[roadcast.Scene]:
    """Random scripts in a town, on a clear day as in CamVid."""
    for seed in itertools.count(70_000):
        if (script := sample_script(seed)).road.kind in _TOWN_ROADS:
            with contextlib.suppress(InputError):  # some scripts cannot be staged in so short a time
                yield direct(script.model_copy(update={"weather": "clear", "time_of_day": "day", "duration": 6}), seed)


def generated(model: str, scenes: int, folder: Path) -> Iterator[tuple[Picture, Segments]]:
    for index, scene in enumerate(track(itertools.islice(town_scenes(), scenes), f"Generating with {model}", scenes)):
        if not (out := folder / str(index)).exists():
            options = {"rig": [CAMERA], "size": CAMERA.size, "frames": FRAMES, "fps": FPS, "lossless": True}
            roadcast.generate(scene=scene, model=model, seed=index, out=out, **options)
        for run, view in segments.exact_views([open_video(out)]):
            yield from segments.labelled_frames(run, view, FRAMES)


def main(
    streets: Path,
    out: Path,
    /,
    models: Sequence[str] = ("draft", "small"),
    counts: Sequence[int] = (2, 8, 32),
    seeds: int = 5,
    steps: int = 1000,
    scenes: int = 50,
    resnet: str = "timm/resnet18.a1_in1k",
) -> None:
    """Prints the mIoU on val, in percent, for each count of real pictures. A seed also chooses those pictures."""
    train, val = open_streets(streets)
    backbone, _ = networks.load_resnet(resnet, pick_device())
    tests = [(segmenter.dense(backbone(picture)), labels) for picture, labels in map(Labelled.read, val)]

    def pixels_of(pictures: Iterable[tuple[Picture, Segments]], seed: int) -> Pixels:
        rng = np.random.default_rng(seed)
        return segmenter.joined(segmenter.sample_pixels(backbone, *pair, rng, PIXELS) for pair in pictures)

    @functools.cache
    def real(count: int, seed: int) -> Pixels:
        chosen = [train[index].read() for index in np.random.default_rng(seed).permutation(len(train))[:count]]
        return pixels_of(chosen * -(-DRAWS // count), seed)

    @functools.cache
    def made(model: str) -> Pixels:
        return pixels_of(generated(model, scenes, out / "runs" / Path(model).name), 0)

    def miou(count: int, model: str | None, seed: int) -> float:
        name = f"{count}-real-{scenes}-scenes-{Path(model or 'none').name}-{steps}-steps-{seed}.json"
        if not (file := out / "scores" / name).exists():
            sources = ([real(count, seed)] if count else []) + ([made(model)] if model else [])
            head = segmenter.fit_head(sources, steps, seed)
            frames = (segments.confusion(labels, segmenter.predict(head, seen, labels.shape)) for seen, labels in tests)
            with staged_file(file) as staging:
                staging.write_text(json.dumps(segments.agreement(frames)))
        return 100 * json.loads(file.read_text())["miou"]

    def row(model: str | None) -> list[dict[str, float]]:
        return [{f"{count} real": miou(count, model, seed) for count in counts} for seed in range(seeds)]

    print(table("Trained on", {"Real only": row(None)} | {f"Real + {m}": row(m) for m in models}, "Real only", 1))
    alone = {model: [{"0 real": miou(0, model, seed)} for seed in range(seeds)] for model in models}
    print(table("Trained on", alone, models[0], 1))


if __name__ == "__main__":
    tyro.cli(main)
