"""Each camera of a rig sets its own exposure. Their overlaps tell by how much they differ."""

import itertools

import numpy as np

from roadcast.render.photos.shot import Shot


def exposures(shots: list[Shot]) -> dict[str, float]:
    """How bright each camera makes the same thing, relative to the others, from one shot of each."""
    equations, differences = [0.05 * np.eye(len(shots))], [np.zeros(len(shots))]
    for (a, first), (b, second) in itertools.permutations(enumerate(shots), 2):
        directions = first.directions[::4, ::4].reshape(-1, 3) @ second.camera.ego_from_camera[:3, :3]
        left, right, top, bottom = second.camera.bounds()
        x, y, z = directions.T
        shared = (x > left * z) & (x < right * z) & (y > top * z) & (y < bottom * z)
        if shared.sum() > 50:
            last = np.subtract(second.small_camera.size, 1)
            columns, rows = second.small_camera.project(directions[shared]).clip(0, last).round().astype(int).T
            here, there = first.small_image[::4, ::4].reshape(-1, 3)[shared], second.small_image[rows, columns]
            equations.append(np.eye(len(shots))[a] - np.eye(len(shots))[b])
            differences.append(np.log((here.mean() + 1) / (there.mean() + 1)))
    logs = np.linalg.lstsq(np.vstack(equations), np.hstack(differences))[0]
    return {shot.camera.name: float(np.exp(log)) for shot, log in zip(shots, logs, strict=True)}
