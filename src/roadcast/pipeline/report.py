"""A run's report: its settings, how far its labels can be trusted, and notes for the user."""

import importlib.metadata
from typing import Any, get_args

import numpy as np

from roadcast.formats import run
from roadcast.pipeline.forecasting import forecaster_of
from roadcast.pipeline.request import Request
from roadcast.pipeline.video_models.base import Labels, Plan, VideoModel
from roadcast.traffic.checks import check_scene

_MOSTLY_INVENTED = 0.25
_LISTED = 50  # faults of each kind


def report_of(request: Request, plan: Plan, model: VideoModel, seen: list[float], untracked: bool) -> dict[str, Any]:
    """`seen` is each frame's share that photos show, and `untracked` whether a thing without a track was drawn."""
    scene, notes = plan.scene, list(plan.notes)
    labels = "partial" if untracked else "exact"
    if scene.photos:
        labels = "partial" if scene.agents or scene.occupancy or scene.map.drivable else "none"
        if (invented := np.flatnonzero(np.less(seen, _MOSTLY_INVENTED))).size and model.labels != "none":
            notes.append(
                f"{invented.size} of {len(seen)} frames are mostly filled in: the photos show under a quarter."
            )
        if (scene.weather, scene.time_of_day) != ("clear", "day"):
            notes.append("The photos decide the weather and the light; the scene's own settings do not change them.")
    physical = {
        name: "not checked: the scene has no map" if faults is None else [str(fault) for fault in faults[:_LISTED]]
        for name, faults in check_scene(scene, (0, plan.times[-1])).items()
    }
    if not scene.photos and (
        found := [fault for faults in physical.values() if isinstance(faults, list) for fault in faults]
    ):
        notes.append(f"The scene does not pass its checks: {found[0]}. report.json lists the faults.")
    return {
        "format": run.FORMAT,
        "roadcast": importlib.metadata.version("roadcast"),
        "settings": {
            "cameras": [camera.name for camera in plan.cameras],
            "size": plan.cameras[0].size,
            "frames": len(plan.times),
            "fps": plan.fps,
            "start": request.start,
            "trajectory": request.preset or ("given" if request.trajectory is not None else None),
            "photos": len(scene.photos),
        },
        "seed": scene.seed,
        "model": model.description,
        "labels": min(labels, model.labels, key=get_args(Labels).index),
        "road": scene.story.road if scene.story else "the scene's own" if scene.map.drivable else None,
        "story": scene.story and scene.story.model_dump(exclude={"script", "road"}),
        "checks": {
            **physical,
            "share_seen_in_photos": np.round(seen, 3).tolist(),
            "things_without_tracks": untracked or bool(scene.photos),
        },
        "notes": notes,
    } | ({"forecaster": forecaster} if (forecaster := forecaster_of(scene)) else {})
