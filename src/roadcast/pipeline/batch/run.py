"""A whole batch, or one shard of it: check, make what is missing, and write the index."""

import contextlib
import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from roadcast.errors import InputError
from roadcast.formats.run import Run
from roadcast.geometry.camera import Record
from roadcast.pipeline.batch import cluster, folder, inputs
from roadcast.pipeline.batch.jobs import Job, share_of
from roadcast.pipeline.batch.names import INDEX
from roadcast.pipeline.batch.pool import make_all
from roadcast.progress import track

_SHOWN = 10
_log = logging.getLogger(__name__)


class Execution(Record):
    """How a batch is carried out, which changes none of its runs. `roadcast.batch` describes the fields."""

    workers: Annotated[int, Field(ge=1, le=1024)] | None
    device: Literal["auto", "cpu", "cuda"]
    shard: str | None
    timeout: Annotated[float, Field(gt=0, le=1e6)] | None
    dry_run: bool
    overwrite: bool


@dataclass(frozen=True, repr=False)
class Batch:
    """What became of this shard's runs, by name. Iterating gives those that are done, as `Run`s."""

    folder: Path
    done: list[str]
    failed: dict[str, str]
    """With the cause of each."""
    pending: list[str]
    """After a dry run, those that would be made."""
    summary: str

    def __iter__(self) -> Iterator[Run]:
        return (Run(self.folder / name) for name in self.done)

    def __repr__(self) -> str:
        return self.summary


def run_batch(jobs: list[Job], out: Path, how: Execution) -> Batch:
    own = share_of(jobs, *cluster.find_shard(how.shard))
    models = inputs.open_models(jobs)
    recipes = inputs.recipes_of(jobs, models)
    kept, stale = folder.survey(out, recipes, how.overwrite)
    failed = inputs.find_faults([job for job in own if job.name not in kept])
    if len(failed) == len(jobs):
        raise InputError("no run can be made: {}: {}".format(*next(iter(failed.items()))))
    done = [job.name for job in own if job.name in kept]
    todo = [job for job in own if job.name not in kept and job.name not in failed]
    slots = cluster.find_slots(models.values(), how.device, how.workers, len(todo))
    plan = f"{_count(todo, 'run')} with {_count(slots, 'worker')}; {len(done)} done already."
    if how.dry_run:
        deleted = [f"Would delete {_count(stale, 'run')}:", *_some(stale)] if stale else []
        names = [job.name for job in todo]
        lines = [*deleted, f"Would make {plan}", *_some(names), *_failures(failed, "cannot be made")]
        return Batch(out, done, failed, names, "\n".join(lines))

    _log.info("Making %s", plan)
    if failed:
        _log.warning("\n".join(_failures(failed, "cannot be made")))
    out.mkdir(parents=True, exist_ok=True)
    for name in stale:
        folder.discard(out, name, recipes)
    folder.sweep(out)
    outcomes: dict[str, str | None] = {job.name: failed.get(job.name) for job in own}
    folder.write_index(out, recipes, outcomes)
    try:
        with contextlib.closing(make_all(todo, recipes, slots, out.absolute(), how.device, how.timeout)) as results:
            for name, error in track(results, "Runs", len(todo)):
                outcomes[name] = error
                if error:
                    _log.warning("%s failed: %s", name, error)
    finally:
        folder.sweep(out)
        rows = folder.write_index(out, recipes, outcomes)
    if how.shard is None:
        cluster.wait_for_ranks()
    folder.survey(out, recipes, overwrite=False)  # another shard may have had other settings
    return _result(out, rows, outcomes, len(done))


def _result(out: Path, rows: list[dict], own: dict[str, str | None], kept: int) -> Batch:
    done = [row for row in rows if row["name"] in own and row["status"] == "done"]
    failed = {row["name"]: row["error"] for row in rows if row["name"] in own and row["status"] == "failed"}
    lines = [f"{len(done)} of {_count(own, 'run')} done in {out}" + f", {kept} of them earlier" * (kept > 0) + "."]
    if len(own) < len(rows):
        lines.append(f"All shards have done {sum(row['status'] == 'done' for row in rows)} of {len(rows)} so far.")
    if noted := sum(bool(row["notes"]) for row in done):
        lines.append(f"{out / INDEX} has notes on {noted} of them.")
    licences = sorted({pair for row in done for pair in row["licences"].items()})
    lines += [f"The {role}'s licence is {name}." for role, name in licences]
    lines += _failures(failed, "failed, which the same command tries again")
    return Batch(out, [row["name"] for row in done], failed, [], "\n".join(lines))


def _count(items: list | dict, noun: str) -> str:
    return f"{len(items)} {noun}{'s' * (len(items) != 1)}"


def _some(lines: list[str]) -> list[str]:
    return [f"  {line}" for line in lines[:_SHOWN]] + [f"  and {len(lines) - _SHOWN} more"] * (len(lines) > _SHOWN)


def _failures(failed: dict[str, str], verdict: str) -> list[str]:
    alike = defaultdict(list)
    for name, cause in failed.items():
        alike[cause].append(name)
    causes = [f"{first}{f' and {len(rest)} more' * bool(rest)}: {cause}" for cause, (first, *rest) in alike.items()]
    return [f"{_count(failed, 'run')} {verdict}:", *_some(causes)] if failed else []
