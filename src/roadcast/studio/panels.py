"""The page's pieces of HTML. Whatever a user typed passes through `escape`."""

import base64
from collections.abc import Sequence
from html import escape
from pathlib import Path
from urllib.parse import quote

import cv2

from roadcast.render.birdseye import EGO_COLOUR, PATH_COLOUR, Colour, PlanView
from roadcast.scene.classes import CLASSES, PALETTE

FILES = "/gradio_api/file="


def _address(file: Path) -> str:
    return FILES + quote(file.as_posix())


def empty(words: str) -> str:
    return f'<div class="screen empty">{escape(words)}</div>'


def plan(view: PlanView, time: float, marks: Sequence[tuple[float, float]]) -> str:
    picture, scene = view.draw(time, marks), view.world.scene
    data = base64.b64encode(cv2.imencode(".jpg", picture[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 95])[1]).decode()
    keys: dict[str, Colour] = {f"our car, {view.speedometer(time)}": EGO_COLOUR, "its path": PATH_COLOUR}
    keys |= {track.category: PALETTE[CLASSES.index(track.category)].tolist() for track in scene.agents}
    legend = "".join(
        f'<span><i style="background: rgb{tuple(colour)}"></i>{name.replace("_", " ")}</span>'
        for name, colour in keys.items()
    )
    image = f'<img src="data:image/jpeg;base64,{data}" alt="The scene from above" draggable="false">'
    return f'<div class="screen">{image}<div class="legend">{legend}<span>{view.metres:.0f} m across</span></div></div>'


def screen(video: Path | None, still: Path | None, otherwise: str) -> str:
    if video:
        return f'<video class="screen" src="{_address(video)}" autoplay loop muted playsinline controls></video>'
    return f'<img class="screen" src="{_address(still)}" alt="The first frame">' if still else empty(otherwise)


def heading(title: str, detail: str, share: float | None = None) -> str:
    bar = "" if share is None else f'<progress value="{share:.2f}"></progress>'
    return f'<div class="heading"><b>{title}</b><span>{escape(detail)}</span>{bar}</div>'


def message(text: str, kind: str) -> str:
    sentence = text[:1].upper() + text[1:].removesuffix(".") + "."
    return f'<p class="message {kind}" role="{"alert" if kind == "mistake" else "status"}">{escape(sentence)}</p>'


def reading(text: str) -> str:
    return f"<b>How it was understood</b><pre>{escape(text)}</pre>"
