"""scores.json, and the same as one HTML page that needs no other file and runs no script."""

import base64
import html
import importlib.metadata
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import cv2

from roadcast.evaluation.video.verdict import Verdict
from roadcast.evaluation.video.videos import Video
from roadcast.formats.images import Picture
from roadcast.geometry.camera import fit

CONTENTS = ("scores.json", "report.html")
_WIDEST = 1344
_TITLES = {
    "look": "Look",
    "dinov2": "DINOv2 kernel distance",
    "vit": "ViT kernel distance",
    "fid": "FID",
    "fvd": "FVD",
    "future": "Against the real future",
    "flicker": "Flicker",
    "overlap": "Agreement between cameras",
    "trajectory": "Trajectory following",
    "segments": "Agreement with a segmenter",
    "labels": "Label agreement",
    "drift": "Drift",
}
_HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Video scores</title>
<style>
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif }
body { max-width: 1344px; margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere }
h2 { margin-top: 1.8em } table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25em .8em; text-align: right; border-bottom: 1px solid #8885 } th:first-child { text-align: left }
figure { margin: 1em 0 } img { max-width: 100% } figcaption, ul { font-size: .9em; opacity: .75 }
</style>
<h1>Video scores</h1>
"""


def describe(videos: Sequence[Video]) -> list[dict[str, Any]]:
    return [
        {
            "path": str(video.path),
            "views": len(video.views),
            "size": "{}x{}".format(*video.front.size),
            "frames": len(video.front.times),
            "given": len(video.front.times) - len(video.front.scored),
        }
        | ({"model": video.run.report["model"]} if video.run else {})
        for video in videos
    ]


def write_report(folder: Path, inputs: dict[str, Any], verdicts: Mapping[str, Verdict | str]) -> dict[str, Any]:
    """Gives the content of scores.json."""
    judges = {
        name: {"not_measured": found}
        if isinstance(found, str)
        else {"protocol": found.protocol, "scores": found.scores}
        for name, found in verdicts.items()
    }
    content = {"format": 1, "roadcast": importlib.metadata.version("roadcast"), **inputs, "judges": judges}
    text = json.dumps(content, indent=2, allow_nan=False)
    (folder / CONTENTS[0]).write_text(text + "\n", encoding="utf-8")
    parts = [_HEAD, *(_section(name, verdict) for name, verdict in verdicts.items()), "<h2>Inputs</h2>"]
    for role in ("videos", "real", "futures"):
        rows = [(row["path"], {key: row[key] for key in ("views", "size", "frames", "given")}) for row in inputs[role]]
        parts.append(_table(rows, role) if rows else "")
    parts += [_list(inputs["settings"]), "</html>\n"]
    (folder / CONTENTS[1]).write_text("\n".join(parts), encoding="utf-8", errors="replace")
    return json.loads(text)


def summary(scores: Mapping[str, Any]) -> str:
    """The scores as lines for a terminal."""
    lines = []
    for name, judge in scores["judges"].items():
        lines.append(_TITLES[name] + (f": not measured: {judge['not_measured']}" if "not_measured" in judge else ""))
        for row, values in judge.get("scores", {}).items():
            lines.append(f"  {row}: " + ", ".join(f"{key} {_plain(value)}" for key, value in values.items()))
    return "\n".join(lines)


def _plain(value: object) -> str:
    return "-" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)


def _tag(name: str, value: object) -> str:
    return f"<{name}>{html.escape(_plain(value))}</{name}>"


def _list(items: Mapping[str, Any]) -> str:
    return "<ul>" + "".join(_tag("li", f"{key}: {_plain(value)}") for key, value in items.items()) + "</ul>"


def _table(rows: Iterable[tuple[str, Mapping[str, Any]]], corner: str = "") -> str:
    rows = list(rows)
    columns = list(dict.fromkeys(key for _, row in rows for key in row))
    lines = ["".join(_tag("th", column.replace("_", " ")) for column in [corner, *columns])]
    lines += [_tag("th", name) + "".join(_tag("td", row.get(key)) for key in columns) for name, row in rows]
    return "<table>" + "".join(f"<tr>{line}</tr>" for line in lines) + "</table>"


def _figure(caption: str, picture: Picture) -> str:
    height, width = picture.shape[:2]
    if width > _WIDEST:
        picture = fit(picture, (_WIDEST, max(1, round(height * _WIDEST / width))))
    data = base64.b64encode(cv2.imencode(".jpg", picture[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 90])[1]).decode()
    return f'<figure><img alt="" src="data:image/jpeg;base64,{data}">{_tag("figcaption", caption)}</figure>'


def _section(name: str, verdict: Verdict | str) -> str:
    if isinstance(verdict, str):
        return _tag("h2", _TITLES[name]) + _tag("p", f"Not measured: {verdict}")
    figures = "".join(_figure(*figure) for figure in verdict.figures.items())
    return _tag("h2", _TITLES[name]) + _table(verdict.scores.items()) + _list(verdict.protocol) + figures
