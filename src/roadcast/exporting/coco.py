"""Runs as a COCO dataset of boxes and instance masks."""

import functools
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from pydantic import PositiveFloat

from roadcast.exporting.pictures import write_frames
from roadcast.exporting.sources import SPLITS, Export, Runs, Selection, Source, gather, staged_export, write_manifest
from roadcast.exporting.workers import each
from roadcast.formats.coco import CATEGORY_IDS, Instances, Row, describe_mask
from roadcast.formats.run import Run
from roadcast.geometry.camera import Camera

Video = list[tuple[Row, list[Row]]]


class Options(Selection):
    fps: PositiveFloat


def export_coco(runs: Runs, out: Path, options: Options, overwrite: bool) -> Export:
    with staged_export(out, overwrite, ("annotations", *SPLITS)) as folder:
        sources = {f"{number:05d}": source for number, source in enumerate(gather(runs, options), 1)}
        files = {split: Instances(folder) for split in SPLITS}
        work = functools.partial(_write_run, folder, options.fps)
        with each(work, list(sources.items()), "Exporting") as written:
            for videos, (name, source) in zip(written, sources.items(), strict=True):
                licence = " AND ".join(sorted(set(source.licences.values())))
                for camera, video in videos.items():
                    files[source.split].add_video(f"{name}_{camera}", video, licence)
        counts = {kind: sum(file.counts[kind] for file in files.values()) for kind in ("images", "annotations")}
        for split, file in files.items():
            (folder / split).mkdir(exist_ok=True)
            file.write(folder / "annotations" / f"instances_{split}.json")
        return Export(out, write_manifest(folder, "coco", options, sources, counts))


def _write_run(folder: Path, fps: float, named: tuple[str, Source], threads: int) -> dict[str, Video]:
    name, source = named
    run, frames = Run(source.folder), source.frames_at(fps).tolist()
    numbers = {track: int(number) for number, track in run.labels("instances").items()}
    boxes = defaultdict(list)
    for box in run.labels("boxes2d"):
        boxes[box["camera"], box["frame"]].append(box)

    def annotations(camera: str, frame: int) -> list[Row]:
        instances = run.instances(camera, frame)
        drawn = np.bincount(instances.ravel()).nonzero()[0].tolist()
        fits = {numbers[box["track"]] for box in boxes[camera, frame]}.issubset(drawn)
        run.require(fits, f"labels/instances/{camera}", f"frame {frame} lacks a track that boxes2d.json has")
        return [
            {
                "category_id": CATEGORY_IDS[box["category"]],
                **describe_mask(instances == numbers[box["track"]]),
                "amodal_bbox": [*box["box"][:2], box["box"][2] - box["box"][0], box["box"][3] - box["box"][1]],
                "visible": box["visible"],
                "instance_id": numbers[box["track"]],
                "track": box["track"],
            }
            for box in boxes[camera, frame]
        ]

    def video(camera: Camera) -> Video:
        files = {frame: folder / source.split / f"{name}_{camera.name}_{frame:06d}.jpg" for frame in frames}
        write_frames(run, camera.name, files)
        shape = {"width": camera.width, "height": camera.height}
        return [({"file_name": file.name, **shape}, annotations(camera.name, frame)) for frame, file in files.items()]

    with ThreadPoolExecutor(threads) as pool:
        return dict(zip(source.cameras, pool.map(video, run.rig), strict=True))
