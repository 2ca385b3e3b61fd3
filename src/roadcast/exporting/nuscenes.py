"""Runs as a nuScenes root."""

import functools
import logging
from pathlib import Path

from roadcast.errors import InputError
from roadcast.exporting.atlas import arrange
from roadcast.exporting.nuscenes_scene import Options, write_scene
from roadcast.exporting.sources import SPLITS, Export, Runs, Source, gather, staged_export, write_manifest
from roadcast.exporting.workers import each
from roadcast.formats.nuscenes.root_writer import CONTENTS, RootWriter
from roadcast.formats.nuscenes.sensors import LIDAR, RADARS
from roadcast.geometry import rig

_log = logging.getLogger(__name__)


def export_nuscenes(runs: Runs, out: Path, options: Options, overwrite: bool) -> Export:
    with staged_export(out, overwrite, CONTENTS) as root:
        sources = gather(runs, options)
        _check_cameras(sources)
        slots, canvases = arrange(sources)
        writer = RootWriter(root, canvases)
        with each(functools.partial(write_scene, root, options), slots, "Exporting") as scenes:
            for rows in scenes:
                writer.add(rows)
        counts = {"samples": writer.tables["sample"].count, "annotations": writer.tables["sample_annotation"].count}
        writer.finish(*([slot.name for slot in slots if slot.source.split == split] for split in SPLITS))
        named = {slot.name: slot.source for slot in slots}
        return Export(out, write_manifest(root, "nuscenes", options, named, counts))


def _check_cameras(sources: list[Source]) -> None:
    for source in sources:
        if taken := {sensor.channel for sensor in (LIDAR, *RADARS)} & {name.upper() for name in source.cameras}:
            raise InputError(f"{source.folder}: a camera is named {taken.pop()}, as another sensor is; rename it")
    usual = {camera.name for camera in rig.NUSCENES}
    if lacking := [source for source in sources if usual - set(source.cameras)]:
        _log.warning(
            "%d of %d runs, such as %s, lack some of nuScenes' six cameras. The devkit reads them, but most trainers' "
            "converters need all six.",
            *(len(lacking), len(sources), lacking[0].folder.name),
        )
