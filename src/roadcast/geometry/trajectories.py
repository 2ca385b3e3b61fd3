"""Many trajectories, read at once."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

from roadcast.geometry.trajectory import Trajectory

Numbers = Int[np.ndarray, "*batch"]


class Trajectories:
    """Their states lie in one table. Each call takes trajectories' numbers, and times that broadcast against those."""

    def __init__(self, paths: Sequence[Trajectory]) -> None:
        self._paths, counts = paths, np.array([len(path.times) for path in paths], int)
        self._starts = counts.cumsum() - counts
        self.firsts, self.lasts = np.array([path.times[[0, -1]] for path in paths]).reshape(-1, 2).T
        times = np.hstack([[], *(path.times for path in paths)])
        self._keys = np.repeat(np.arange(len(paths)), counts) + 1j * times  # these sort by number, then by time
        self._lines = np.vstack([np.empty((0, 3)), *(np.c_[path.states[:, :2], path.distances] for path in paths)])
        self._cubics = np.zeros((len(times), 4, 6))
        self._fitted = np.zeros(len(paths), bool)

    def _locate(
        self, numbers: Numbers, times: ArrayLike
    ) -> tuple[Int[np.ndarray, "*batch"], Float[np.ndarray, "*batch 1"]]:
        """The row of the latest state, and the seconds since."""
        held = np.clip(times, self.firsts[numbers], self.lasts[numbers])
        rows = np.searchsorted(self._keys, numbers + 1j * held, "right") - 1
        return rows, (held - self._keys.imag[rows])[..., None]

    def progress(self, numbers: Numbers, times: ArrayLike) -> Float[np.ndarray, "*batch 3"]:
        """x, y and the distance travelled, along straight lines between the states."""
        rows, seconds = self._locate(numbers, times)
        following = rows + (seconds[..., 0] > 0)
        interval = np.where(seconds > 0, (self._keys.imag[following] - self._keys.imag[rows])[..., None], 1)
        return (self._lines[following] - self._lines[rows]) / interval * seconds + self._lines[rows]

    def state(self, numbers: Numbers, times: ArrayLike) -> Float[np.ndarray, "*batch 6"]:
        """As `Trajectory.state`. A curve is fitted when it is first needed."""
        for number in np.unique(numbers[~self._fitted[numbers]]):
            path, cubics = self._paths[number], self._cubics[self._starts[number] :]
            cubics[len(path.times) - 1, -1] = path.states[-1]
            if path.curve:
                cubics[: len(path.times) - 1] = path.curve.c.swapaxes(0, 1)
            self._fitted[number] = True
        rows, seconds = self._locate(numbers, times)
        cubic, square, linear, constant = np.moveaxis(self._cubics[rows], -2, 0)
        return constant + linear * seconds + square * seconds**2 + cubic * (seconds**2 * seconds)
