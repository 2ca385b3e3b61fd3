"""A batch's folder. A run is done if its folder is there, and its report says what it was made from."""

import contextlib
import json
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, NotRequired

from filelock import FileLock, Timeout
from typing_extensions import TypedDict

from roadcast.errors import InputError
from roadcast.formats.batch_list import MAX_RUNS
from roadcast.formats.files import about, read_json, write_json
from roadcast.formats.run import Run
from roadcast.pipeline.batch.inputs import difference
from roadcast.pipeline.batch.names import INDEX
from roadcast.scene.items import Items

FORMAT = 1
_LOCK, _SCRATCH = ".batch-lock", ".batch-partial"
Recipes = Mapping[str, dict[str, Any]]


class _Row(TypedDict):
    name: str
    settings: dict[str, Any]
    error: NotRequired[str]


class _Index(TypedDict):
    format: Literal[1]
    kind: Literal["batch"]
    runs: Items[_Row]


@contextlib.contextmanager
def claim(folder: Path, name: str, timeout: float = -1) -> Iterator[Path]:
    """Waits for the sole right to an entry, and yields an empty scratch folder. A lock dies with its process."""
    scratch, lock = folder / f".{name}{_SCRATCH}", folder / f".{name}{_LOCK}"
    with FileLock(lock, timeout):
        try:
            shutil.rmtree(scratch, ignore_errors=True)
            scratch.mkdir()
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
            with contextlib.suppress(OSError):  # Windows refuses, and removes it on release
                lock.unlink()


def sweep(folder: Path) -> None:
    """Removes what killed processes left, and spares what living ones hold."""
    for entry in [*folder.glob(f".*{_LOCK}"), *folder.glob(f".*{_SCRATCH}")]:
        with contextlib.suppress(Timeout), claim(folder, entry.stem[1:], timeout=0):
            pass


def deliver(run: Run, recipe: dict[str, Any], out: Path) -> None:
    write_json(run.folder / "report.json", run.report | {"batch": recipe})
    run.folder.rename(out)


def _summary(out: Path) -> dict[str, Any] | None:
    """What the index says of a run, or None if no batch made it."""
    try:
        report = (run := Run(out)).report
        unused = [f'"{part}" had no effect.' for part in (report["story"] or {}).get("unused", ())]
        return {
            "batch": report["batch"],
            **{key: report["settings"][key] for key in ("cameras", "frames")},
            "labels": report["labels"],
            "licences": run.licences,
            "notes": report["notes"] + unused,
        }
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _conflict(name: str, summary: dict[str, Any], recipes: Recipes) -> str | None:
    if name not in recipes:
        return "is not in the list"
    return (changed := difference(summary["batch"], recipes[name])) and f"was made with {changed}"


def survey(folder: Path, recipes: Recipes, overwrite: bool) -> tuple[dict[str, dict[str, Any]], list[str]]:
    """The runs that are done, and those that other settings made, which are refused unless they may be replaced."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: exists and is not a folder")
    _earlier_rows(folder)
    done, stale = {}, {}
    for out in sorted(folder.glob("[!.]*")):
        if (summary := _summary(out)) is None:
            if out.name in recipes and out.exists():
                raise InputError(f"{out}: is not a whole run of a batch, so it is not ours to replace; move it away")
        elif conflict := _conflict(out.name, summary, recipes):
            stale[out.name] = conflict
        else:
            done[out.name] = summary
    if stale and not overwrite:
        name, conflict = next(iter(stale.items()))
        raise InputError(
            f"{folder / name}: {conflict}. A batch does not mix settings: choose another --out, or pass --overwrite "
            f"to delete the {len(stale)} run{'s' * (len(stale) > 1)} that the list would not make"
        )
    return done, list(stale)


def discard(folder: Path, name: str, recipes: Recipes) -> None:
    with claim(folder, name) as scratch:
        if (summary := _summary(folder / name)) and _conflict(name, summary, recipes):  # or another shard was first
            (folder / name).rename(scratch / "stale")


def _earlier_rows(folder: Path) -> list[_Row]:
    if not (file := folder / INDEX).exists():
        return []
    with about(f"{folder}: holds no batch that this roadcast can resume, so choose another folder"):
        return read_json(file, _Index, 1024, values=100 * MAX_RUNS)["runs"]


def write_index(folder: Path, recipes: Recipes, outcomes: Mapping[str, str | None]) -> list[dict[str, Any]]:
    """`outcomes` has an error or None for each job of this shard. Other shards' errors are kept."""
    with claim(folder, INDEX) as scratch:
        done = survey(folder, recipes, overwrite=True)[0]
        earlier = {row["name"]: dict(row) for row in _earlier_rows(folder) if "error" in row}
        rows = []
        for name, recipe in recipes.items():
            row = {"name": name, "status": "pending", "settings": recipe["settings"]}
            last = earlier.get(name, {})
            if name in done:
                row |= {"status": "done"} | {key: value for key, value in done[name].items() if key != "batch"}
            elif error := outcomes.get(name, last["error"] if last.get("settings") == row["settings"] else None):
                row |= {"status": "failed", "error": error}
            rows.append(row)
        lines = ",\n".join(map(json.dumps, rows))
        (scratch / INDEX).write_text(f'{{"format": {FORMAT}, "kind": "batch", "runs": [\n{lines}\n]}}\n')
        (scratch / INDEX).replace(folder / INDEX)
    return rows
