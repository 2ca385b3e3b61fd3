"""From a sentence or a script to a checked scene, on a built, drawn or imported road."""

import functools
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from roadcast.errors import InputError
from roadcast.formats.files import PathLike, validating
from roadcast.formats.maps import map_file, read_map
from roadcast.formats.script_file import load_script
from roadcast.geometry.camera import Record
from roadcast.language.describing import describe
from roadcast.language.reading import Reading
from roadcast.scene.roadmap import RoadMap
from roadcast.scene.scene import Scene
from roadcast.traffic.calls import MAX_SECONDS
from roadcast.traffic.director import direct
from roadcast.traffic.network import Network
from roadcast.traffic.script import Script
from roadcast.traffic.siting import ignored_settings

BUILT, DIFFUSION, BUILT_IN_READER = "built", "diffusion", "builtin"
_log = logging.getLogger(__name__)


class Brief(Record):
    """`roadcast.make_scene` describes the fields."""

    text: str | None = None
    script: Any = None
    seed: Annotated[int, Field(ge=0, lt=2**63)] | None = None
    road: Any = BUILT
    road_model: str | Path = "roads"
    reader: str | Path = BUILT_IN_READER
    reader_model: str | None = None
    device: str = "auto"


def author(brief: Brief, seconds: float | None = None) -> Scene:
    """A scene that lasts until its script has ended, and `seconds` at least."""
    if seconds is not None and seconds > MAX_SECONDS:
        raise InputError(f"a scripted scene lasts at most {MAX_SECONDS} seconds")
    script, unused = script_of(brief)
    if seconds is not None and seconds > (script.duration or 0.5):
        script = script.model_copy(update={"duration": seconds})
    seed = brief.seed or 0
    if brief.road == DIFFUSION:
        from roadcast.pipeline.redrawing import on_drawn_road

        scene = on_drawn_road(script, seed, brief.road_model, brief.device)
    else:
        scene = direct(script, seed, *network_of(brief.road))
    assert scene.story
    unused = unused + ignored_settings(script, built=brief.road in (BUILT, DIFFUSION))
    reader = None if brief.text is None else _reader_name(brief)
    story = scene.story.model_copy(update={"sentence": brief.text, "reader": reader, "unused": unused})
    if _log.isEnabledFor(logging.INFO):
        _log.info(describe(script, scene))
    if unused:
        warn_of(unused)
    elif brief.text is not None and brief.reader == BUILT_IN_READER:
        _log.info("Every part of the sentence had an effect.")
    elif brief.text is not None:
        _log.info("The model names no part of the sentence as unused.")
    return scene.model_copy(update={"story": story})


def warn_of(unused: list[str]) -> None:
    _log.warning("These parts had no effect: %s.", ", ".join(f'"{part}"' for part in unused))


def script_of(brief: Brief) -> Reading:
    if (brief.text is None) == (brief.script is None):
        raise InputError('give either a sentence, such as "a truck cuts in and we brake", or a --script')
    if brief.text is not None:
        return open_reader(str(brief.reader), brief.reader_model, brief.device)(brief.text)
    if brief.reader != BUILT_IN_READER:
        raise InputError("a reader applies only to a sentence")
    if isinstance(brief.script, str | os.PathLike):
        return Reading(load_script(brief.script), [])
    with validating("the script"):
        return Reading(Script.model_validate(brief.script), [])


@functools.lru_cache(maxsize=1)
def open_reader(reader: str, model: str | None, device: str) -> Callable[[str], Reading]:
    if reader != BUILT_IN_READER:
        from roadcast.language.models import model_reader

        return model_reader(reader, model, device)
    if model is not None:
        raise InputError("a reader model applies only to an endpoint; to use a local model, give it as the --reader")
    from roadcast.language.builtin import read

    return read


def _reader_name(brief: Brief) -> str:
    """An endpoint's address may hold a secret, and scenes get shared."""
    is_endpoint = "://" in str(brief.reader)
    return f"endpoint: {brief.reader_model or 'its default model'}" if is_endpoint else Path(brief.reader).name


def network_of(road: RoadMap | PathLike) -> tuple[Network | None, str]:
    """A given map's network, or None for a road that is to be built, and where it came from."""
    if isinstance(road, RoadMap):
        return _network(road, "the given map"), "given"
    if road == BUILT:
        return None, BUILT
    file = map_file(Path(road))
    return _read_network(file.absolute(), file.stat().st_mtime_ns), file.name


def _network(road: RoadMap, source: object) -> Network:
    if not road.lanes or not road.drivable:
        raise InputError(f"{source}: has no lanes and drivable area to place a script on")
    return Network(road)


@functools.lru_cache(maxsize=2)
def _read_network(file: Path, modified: int) -> Network:
    return _network(read_map(file), file)
