"""Turning runs into datasets."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

from roadcast.api.arguments import File, Size

if TYPE_CHECKING:
    from roadcast.exporting.sources import Export, Runs
else:
    Runs, Export = list[str], object


def export_nuscenes(
    runs: Runs,
    /,
    out: File,
    validation: float = 0.15,
    size: Size | None = None,
    key_frames_only: bool = False,
    labels: Literal["exact", "partial", "none"] = "exact",
    overwrite: bool = False,
) -> Export:
    """Write runs as a nuScenes root, with lidar, the map and Occ3D labels.

    Args:
        runs: Runs, or folders of runs.
        out: The root to write. Its version is v1.0-trainval.
        validation: The share of the drives to hold out. Variations of one scene stay together.
        size: Resample the pictures, such as to the 1600x900 that many trainers assume. By default they keep their size.
        key_frames_only: Leave out the pictures and lidar sweeps between the key frames, which are most of the bytes.
        labels: The worst labels to take, as each run's report rates them.
        overwrite: Replace an earlier export in the same folder.
    """
    from roadcast.exporting import nuscenes
    from roadcast.formats.files import validating

    fields = {"validation": validation, "size": size, "key_frames_only": key_frames_only, "labels": labels}
    with validating(""):
        options = nuscenes.Options.model_validate(fields)
    return nuscenes.export_nuscenes(runs, Path(out), options, overwrite)


def export_coco(
    runs: Runs,
    /,
    out: File,
    validation: float = 0.15,
    fps: float = 2,
    labels: Literal["exact", "partial", "none"] = "exact",
    overwrite: bool = False,
) -> Export:
    """Write runs as a COCO dataset of boxes and instance masks.

    Args:
        runs: Runs, or folders of runs.
        out: The folder to write.
        validation: The share of the drives to hold out. Variations of one scene stay together.
        fps: Pictures to take each second from each camera. A run with fewer gives all that it has.
        labels: The worst labels to take, as each run's report rates them.
        overwrite: Replace an earlier export in the same folder.
    """
    from roadcast.exporting import coco
    from roadcast.formats.files import validating

    with validating(""):
        options = coco.Options(validation=validation, fps=fps, labels=labels)
    return coco.export_coco(runs, Path(out), options, overwrite)


def describe_export(export: Export) -> str:
    report = export.report
    counts = ", ".join(f"{count:,} {kind}" for kind, count in report["counts"].items())
    splits = [run["split"] for run in report["runs"]]
    terms = f" The models' licences: {', '.join(report['licences'])}." if report["licences"] else ""
    return (
        f"Wrote {export.folder}: {counts}. Runs: {splits.count('train')} in train, {splits.count('val')} in val.{terms}"
    )
