"""The `roadcast` command: a thin shell over the calls in `roadcast.api`."""

import atexit
import functools
import gc
import json
import logging
import os
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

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


@functools.wraps(roadcast.make_scene)
def _make_scene(*arguments: Any, **options: Any) -> tuple[Any, str | None]:
    return roadcast.make_scene(*arguments, **options), options.get("out")


def _describe_scene(result: tuple[Any, str | None]) -> str:
    scene, out = result
    return (
        (f"Wrote {out}. " if out else "Nothing was written, as there is no --out. ")
        + (
            f"The scene has {len(scene.tracks)} tracks. Draw {scene.story.draws} passed the checks for collisions, "
            "leaving the road, wrong-way driving and impossible dynamics."
        )
        + (f" The road model's licence is {scene.story.licence}." if scene.story.licence else "")
    )


def _describe_forecast(forecast: Any) -> str:
    wrote = f"Wrote {len(forecast.grids)} grids to {forecast.folder}; occupancy.png and occupancy.mp4 show them."
    return wrote + _licences(model=forecast.report["model"])


def _as_json(scores: Any) -> str:
    return json.dumps(scores, indent=2)


def _wrote(result: Path | str) -> str:
    """A dry run gives its findings in place of a path."""
    return result if isinstance(result, str) else f"Wrote {result}"


class Command(NamedTuple):
    call: Callable[..., Any]
    describe: Callable[[Any], str] = _wrote
    failures: Callable[[Any], object] = lambda result: None
    """The parts of the job that failed. If there are any, the exit status is 1."""


COMMANDS = {
    "generate": Command(roadcast.generate, _describe_run),
    "batch": Command(roadcast.batch, str, failures=lambda batch: batch.failed),
    "studio": Command(serve, str),
    "forecast": Command(roadcast.forecast, _describe_forecast),
    "scene": Command(_make_scene, _describe_scene),
    "objects": Command(roadcast.list_objects, describe_objects),
    "edit": Command(roadcast.edit),
    "plan": Command(roadcast.draw_plan),
    "overlay": Command(roadcast.overlay),
    "import nuscenes": Command(roadcast.import_nuscenes),
    "import argoverse2": Command(roadcast.import_argoverse2),
    "import occupancy": Command(roadcast.import_occupancy),
    "import lidar": Command(roadcast.import_lidar),
    "export nuscenes": Command(roadcast.export_nuscenes, describe_export),
    "export coco": Command(roadcast.export_coco, describe_export),
    "export openscenario": Command(roadcast.export_openscenario),
    "convert vista": Command(roadcast.convert_vista),
    "convert geniedrive-occupancy": Command(roadcast.convert_geniedrive_occupancy),
    "convert geniedrive-video": Command(roadcast.convert_geniedrive_video),
    "train video": Command(roadcast.train_video),
    "train painter": Command(roadcast.train_painter),
    "train restorer": Command(roadcast.train_restorer),
    "train language": Command(roadcast.train_language),
    "train roads": Command(roadcast.train_roads),
    "train occupancy": Command(roadcast.train_occupancy),
    "train genscene": Command(roadcast.train_genscene),
    "train drivedreamer2": Command(roadcast.train_drivedreamer2),
    "train geniedrive-video": Command(roadcast.train_geniedrive_video),
    "train distill": Command(roadcast.train_distill),
    "evaluate video": Command(roadcast.evaluate_video, describe_scores),
    "evaluate prediction": Command(roadcast.evaluate_prediction, _as_json),
    "evaluate language": Command(roadcast.evaluate_language, _as_json),
    "evaluate roads": Command(roadcast.evaluate_roads, _as_json),
    "evaluate occupancy": Command(roadcast.evaluate_occupancy, _as_json),
    "drive": Command(roadcast.drive, describe_trials),
    "bench": Command(roadcast.bench, lambda rows: "\n".join(map(str, rows))),
}


def _usage(names: Sequence[str]) -> str:
    rows = [f"  {name:<30}{(COMMANDS[name].call.__doc__ or '').splitlines()[0]}" for name in names]
    return "\n".join(["usage: roadcast COMMAND [--help]", "", *rows])


def _dispatch(arguments: list[str]) -> tuple[str, bool]:
    """What to print, and whether a part of the job failed."""
    for name, (call, describe, failures) in COMMANDS.items():
        words = name.split()
        if arguments[: len(words)] == words:
            markers = (tyro.conf.FlagCreatePairsOff, tyro.conf.DisallowNone)
            result = tyro.cli(call, prog=f"roadcast {name}", args=arguments[len(words) :], config=markers)
            return describe(result), bool(failures(result))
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
    if arguments is None:
        arguments = sys.argv[1:]
        atexit.register(gc.freeze)  # or Python spends up to a second searching torch and numba for garbage as it ends
    try:
        text, failed = _dispatch(list(arguments))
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
