"""The `roadcast` command: a thin shell over the calls in `roadcast.api`."""

import json
import logging
import os
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import tyro

import roadcast
from roadcast.api.driving import describe_trials
from roadcast.api.editing import describe_objects
from roadcast.api.exporting import describe_export
from roadcast.api.video_scores import describe_scores
from roadcast.errors import InputError
from roadcast.studio import serve


def _describe_run(run: Any) -> str:
    settings, views = run.report["settings"], len(run.cameras)
    return (
        f"Wrote {run.folder / 'video.mp4'}: {settings['frames']} frames of {views} camera{'s' * (views > 1)} at "
        f"{'x'.join(map(str, settings['size']))}. Labels: {run.report['labels']}."
    ) + _licences(model=run.report["model"], forecaster=run.report.get("forecaster") or {})


def _licences(**models: dict[str, Any]) -> str:
    named = {role: model.get("licence") for role, model in models.items()}
    return "".join(f" The {role}'s licence is {licence}." for role, licence in named.items() if licence)


def _describe_scene(scene: Any) -> str:
    return (
        f"The scene has {len(scene.tracks)} tracks. Draw {scene.story.draws} passed the checks for collisions, "
        "leaving the road, wrong-way driving and impossible dynamics."
    ) + (f" The road model's licence is {scene.story.licence}." if scene.story.licence else "")


def _describe_forecast(forecast: Any) -> str:
    wrote = f"Wrote {len(forecast.grids)} grids to {forecast.folder}; occupancy.png and occupancy.mp4 show them."
    return wrote + _licences(model=forecast.report["model"])


def _as_json(scores: Any) -> str:
    return json.dumps(scores, indent=2)


def _wrote(result: Path | str) -> str:
    """A dry run gives its findings in place of a path."""
    return result if isinstance(result, str) else f"Wrote {result}"


# Each command's call, and how its result is printed.
COMMANDS: dict[str, tuple[Callable[..., Any], Callable[[Any], str]]] = {
    "generate": (roadcast.generate, _describe_run),
    "batch": (roadcast.batch, str),
    "studio": (serve, str),
    "forecast": (roadcast.forecast, _describe_forecast),
    "scene": (roadcast.make_scene, _describe_scene),
    "objects": (roadcast.list_objects, describe_objects),
    "edit": (roadcast.edit, _wrote),
    "plan": (roadcast.draw_plan, _wrote),
    "overlay": (roadcast.overlay, _wrote),
    "import nuscenes": (roadcast.import_nuscenes, _wrote),
    "import argoverse2": (roadcast.import_argoverse2, _wrote),
    "import occupancy": (roadcast.import_occupancy, _wrote),
    "import lidar": (roadcast.import_lidar, _wrote),
    "export nuscenes": (roadcast.export_nuscenes, describe_export),
    "export coco": (roadcast.export_coco, describe_export),
    "export openscenario": (roadcast.export_openscenario, _wrote),
    "convert vista": (roadcast.convert_vista, _wrote),
    "convert geniedrive-occupancy": (roadcast.convert_geniedrive_occupancy, _wrote),
    "convert geniedrive-video": (roadcast.convert_geniedrive_video, _wrote),
    "train video": (roadcast.train_video, _wrote),
    "train painter": (roadcast.train_painter, _wrote),
    "train restorer": (roadcast.train_restorer, _wrote),
    "train language": (roadcast.train_language, _wrote),
    "train roads": (roadcast.train_roads, _wrote),
    "train occupancy": (roadcast.train_occupancy, _wrote),
    "train genscene": (roadcast.train_genscene, _wrote),
    "train drivedreamer2": (roadcast.train_drivedreamer2, _wrote),
    "train geniedrive-video": (roadcast.train_geniedrive_video, _wrote),
    "train distill": (roadcast.train_distill, _wrote),
    "evaluate video": (roadcast.evaluate_video, describe_scores),
    "evaluate prediction": (roadcast.evaluate_prediction, _as_json),
    "evaluate language": (roadcast.evaluate_language, _as_json),
    "evaluate roads": (roadcast.evaluate_roads, _as_json),
    "evaluate occupancy": (roadcast.evaluate_occupancy, _as_json),
    "drive": (roadcast.drive, describe_trials),
    "bench": (roadcast.bench, lambda rows: "\n".join(map(str, rows))),
}


def _usage(names: Sequence[str]) -> str:
    rows = [f"  {name:<30}{(COMMANDS[name][0].__doc__ or '').splitlines()[0]}" for name in names]
    return "\n".join(["usage: roadcast COMMAND [--help]", "", *rows])


def _dispatch(arguments: list[str]) -> tuple[str, bool]:
    """What to print, and whether a part of the job failed."""
    for name, (call, describe) in COMMANDS.items():
        words = name.split()
        if arguments[: len(words)] == words:
            markers = (tyro.conf.FlagCreatePairsOff, tyro.conf.DisallowNone)
            result = tyro.cli(call, prog=f"roadcast {name}", args=arguments[len(words) :], config=markers)
            return describe(result), name == "batch" and bool(getattr(result, "failed", None))
    if arguments == ["--version"]:
        from importlib.metadata import version

        return version("roadcast"), False
    related = [name for name in COMMANDS if name.split()[:1] == arguments[:1]] or list(COMMANDS)
    if not arguments or arguments[-1] in ("-h", "--help"):
        return _usage(related), False
    raise InputError(f"unknown command {' '.join(arguments[:2])!r}; choose from: {', '.join(related)}")


def main(arguments: Sequence[str] | None = None) -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("roadcast").setLevel(logging.INFO)
    understanding = logging.getLogger("roadcast.pipeline.authoring")  # a result, so it goes to standard output
    understanding.handlers, understanding.propagate = [logging.StreamHandler(sys.stdout)], False
    warnings.filterwarnings("ignore", module="PIL")  # what matters about a picture is said in our own message
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwinds, which removes unfinished output
    try:
        text, failed = _dispatch(list(sys.argv[1:] if arguments is None else arguments))
        print(text)
        if failed:
            sys.exit(1)
    except BrokenPipeError:  # the reader has had enough, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (InputError, OSError, FloatingPointError) as error:
        print(f"roadcast: {error}", file=sys.stderr)
        sys.exit(1 if isinstance(error, FloatingPointError) else 2)
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        understanding.handlers, understanding.propagate = [], True
