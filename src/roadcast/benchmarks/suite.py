"""The parts of `roadcast bench`. Those without torch go first, since its idle threads would disturb them."""

from collections.abc import Collection
from pathlib import Path

from roadcast.benchmarks import scaling, scenes, starting
from roadcast.benchmarks.timing import Timing, median_times
from roadcast.formats.occ3d import read_occupancy
from roadcast.occupancy.sequence import HISTORY, drive_at
from roadcast.pipeline.forecasters import load_forecaster
from roadcast.progress import quiet
from roadcast.render.voxelise import voxelise, voxelise_scene
from roadcast.render.world import World
from roadcast.traffic.samples import street_scene

_SLOW_ROUNDS = 3  # at most, where the peer takes many seconds


@quiet("roadcast.pipeline")  # or every scene would be described
def run_parts(
    parts: Collection[str],
    rows: Collection[str],
    rounds: int,
    occupancy: Path | None,
    device: str,
    memory: float | None,
) -> list:
    results: list = []
    rows = scaling.chosen(rows)
    given = read_occupancy(occupancy) if occupancy else None
    if "scenes" in parts:
        results += scenes.measure(rounds)
    if "casting" in parts:
        from roadcast.benchmarks.occupancy import compare

        labels = voxelise(World(street_scene(), []).at(0)) if given is None else given
        results += compare(labels, "the given grid" if occupancy else "the built-in street's grid", rounds)
    if "scaling" in parts:
        results += [scaling.HEADER, *scaling.measure(rows, rounds)]
    if "starting" in parts:
        results += [*starting.compare_help(rounds), *starting.compare_first_runs()]
    if "driving" in parts:
        from roadcast.benchmarks import driving

        results += [*driving.measure(None, rounds), *driving.measure("draft", rounds), *driving.measure_growth()]
        results += driving.measure("small", rounds)
    if "attention" in parts:
        from roadcast.benchmarks import attention

        results += attention.compare(rounds)
    if "forecasting" in parts:
        from roadcast.benchmarks import forecasting

        drive, shipped = drive_at(voxelise_scene(street_scene(0, 5)), HISTORY - 1, 6), load_forecaster("occupancy")
        results.append(
            Timing("Our forecaster, 4 grids in and 6 out", *median_times(rounds, lambda: shipped.forecaster(drive)))
        )
        results += forecasting.compare(min(rounds, _SLOW_ROUNDS))
    if "full-size" in parts:
        from roadcast.benchmarks import full_size
        from roadcast.sampling.hardware import pick_device

        results += full_size.measure(pick_device(device), memory)
    return results
