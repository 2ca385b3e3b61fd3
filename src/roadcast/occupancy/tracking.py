"""The objects of a grid sequence as tracks: boxes of one plausible size each, which move smoothly or stand still."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import scipy
from jaxtyping import Complex, Float

from roadcast.geometry import grid, pose
from roadcast.occupancy.coasting import prolonged
from roadcast.occupancy.detections import BUILDS, axis_of, bounds, detect, places_of
from roadcast.occupancy.ground import floor_of
from roadcast.occupancy.objects import UNSEEN, Objects, follow
from roadcast.occupancy.sequence import HISTORY, INTERVAL, GridSequence, Poses
from roadcast.scene.classes import CLASSES
from roadcast.scene.tracks import Track

_LONGEST_GAP = 3  # steps over which a lost object is found again
_STIFFNESS = 2.0
_STANDING = 0.7  # metres within which a standing object's sightings lie
_CREEPING = 0.35  # metres in a step, below which the direction of travel is noise
_SWERVE = 1.8  # metres sideways in a step
_SET_BACK = 0.12  # metres
_VAN = 5.3  # metres


class _Sighting(NamedTuple):
    """Places are x + iy in the world frame."""

    step: int
    label: int
    footprint: Complex[np.ndarray, "columns"]
    ground: float
    """The world's z under it."""
    height: float
    roof: complex
    """The middle of its upper part."""
    cut: bool


def fit_tracks(sequence: GridSequence) -> list[Track]:
    """Vehicles and people, named car-1, car-2 and so on. The first grid is at time 0. Specks stay voxels."""
    poses, frames, sightings = sequence.world_from_ego, [], []
    for step, labels in enumerate(sequence.grids):
        frames.append(detect(labels))
        sightings.append(_sightings(step, frames[-1], floor_of(labels).height_at(frames[-1].centres[:, :2]), poses))
    tracks, counts = [], Counter[str]()
    chains = _mended(_chains(frames, sightings, poses))
    for chain in (part for whole in chains for part in _credible(whole)):
        name = CLASSES[chain[0].label]
        length, width, height = BUILDS[name].least
        columns = [len(one.footprint) for one in chain]
        if sum(columns) * grid.VOXEL**2 > length * width / 8 and max(one.height for one in chain) > height / 3:
            counts[name] += 1
            tracks.append(_track(f"{name}-{counts[name]}", chain, poses))
    return prolonged(tracks, poses)


def _sightings(step: int, objects: Objects, grounds: Float[np.ndarray, "n"], poses: Poses) -> list[_Sighting]:
    found = []
    for number, ground in enumerate(grounds):
        voxels = objects.voxels[objects.owners == number]
        columns = np.unique(places_of(voxels))
        points = pose.apply(poses[step], np.c_[columns.real, columns.imag, np.full(len(columns), ground)])
        centres = grid.centres(voxels)
        height = centres[:, 2].max() - ground
        roof = pose.apply(poses[step], centres[voxels[:, 2] == voxels[:, 2].max()])[:, :2].mean(axis=0) @ [1, 1j]
        footprint = points[:, :2] @ [1, 1j]
        label, cut = int(objects.labels[number]), bool(objects.cut[number])
        found.append(_Sighting(step, label, footprint, points[:, 2].mean(), height, roof, cut))
    return found


def _chains(frames: list[Objects], sightings: list[list[_Sighting]], poses: Poses) -> list[list[_Sighting]]:
    chains = [[one] for one in sightings[0]]
    latest = dict(enumerate(chains))
    for step in range(1, len(frames)):
        if step > 1:
            window = slice(max(0, step + 1 - HISTORY), step + 1)
            before = dict(enumerate(follow(frames[window], poses[window])[:, -2].tolist()))
        else:  # only later grids can bear out the first pairing
            after = follow(frames[:HISTORY][::-1], poses[:HISTORY][::-1])[:, -2].tolist()
            before = {number: earlier for earlier, number in enumerate(after)}
        latest = {number: latest.get(before.get(number, UNSEEN), []) for number in range(len(sightings[step]))}
        chains += [chain for chain in latest.values() if not chain]
        for number, chain in latest.items():
            chain.append(sightings[step][number])
    return chains


def _mended(chains: list[list[_Sighting]]) -> list[list[_Sighting]]:
    """Join a chain to one that was lost shortly before, where either's motion leads to the other."""

    def stride(part: list[_Sighting]) -> complex:
        return (part[-1].footprint.mean() - part[0].footprint.mean()) / max(part[-1].step - part[0].step, 1)

    def miss(old: list[_Sighting], new: list[_Sighting]) -> float:
        gap, jump = new[0].step - old[-1].step, new[0].footprint.mean() - old[-1].footprint.mean()
        slack = min(3.0, 0.5 + BUILDS[CLASSES[new[0].label]].least[0] / 2)
        return min(abs(jump - gap * stride(part)) for part in (old[-3:], new[:3])) / slack

    mended: list[list[_Sighting]] = []
    for chain in chains:
        lost = [old for old in mended if 0 < chain[0].step - old[-1].step <= _LONGEST_GAP]
        best = min(
            (old for old in lost if old[0].label == chain[0].label), key=lambda old: miss(old, chain), default=[]
        )
        if best and miss(best, chain) < 1:
            best += chain
        else:
            mended.append(chain)
    return mended


def _credible(chain: list[_Sighting]) -> list[list[_Sighting]]:
    """Slivers on the grid's edge are easily mistaken for one another: part those that nothing bears out."""
    if len(chain) <= 3 and all(one.cut for one in chain):
        return [[one] for one in chain]
    for end, inner, rest in ((chain[0], chain[:2][-1], chain[1:]), (chain[-1], chain[-2:][0], chain[:-1])):
        if end.cut and not inner.cut and BUILDS[CLASSES[end.label]].least[1] > 1:
            jump = (end.footprint.mean() - inner.footprint.mean()) * np.exp(-1j * axis_of([inner.footprint]))
            if abs(jump.imag) > _SWERVE:
                return [[end], *_credible(rest)]
    return [chain]


def _smooth(steps: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A value for every step from the first to the last, near these and with little acceleration."""
    count = steps[-1] - steps[0] + 1
    if count < 3:
        return values
    bend = scipy.sparse.diags([1.0, -2.0, 1.0], [0, 1, 2], (count - 2, count))
    pick = scipy.sparse.eye(count, format="csr")[steps - steps[0]]
    system = pick.T @ scipy.sparse.diags(weights) @ pick + _STIFFNESS * bend.T @ bend
    return scipy.sparse.linalg.spsolve(system.tocsc().astype(values.dtype), pick.T @ (weights * values))


def _boxes(
    chain: list[_Sighting], headings: Float[np.ndarray, "n"], poses: Poses
) -> tuple[Float[np.ndarray, "2"], Complex[np.ndarray, "n"], Float[np.ndarray, "n"]]:
    """Length and width, each sighting's centre, and how far to trust it. What is unseen lies on the far side."""
    low, high = np.stack([bounds(one.footprint, heading) for one, heading in zip(chain, headings, strict=True)], axis=1)
    least, most = BUILDS[CLASSES[chain[0].label]]
    size = np.clip(np.quantile(high - low, 0.75, axis=0), least[:2], most[:2])
    eyes = poses[[one.step for one in chain], :2, 3] @ [1, 1j] * np.exp(-1j * headings)
    eyes = np.c_[eyes.real, eyes.imag]
    unseen = (size - (high - low) - grid.VOXEL).clip(0)
    centres = (low + high) / 2 + unseen / 2 * ((eyes < low) * 1 - (eyes > high))
    return size, centres @ [1, 1j] * np.exp(1j * headings), 1 / (1 + (unseen**2).sum(axis=1))


def _facing(chain: list[_Sighting], poses: Poses) -> float:
    """The heading that its shape suggests. A vehicle's roof lies behind its middle; else it faces the ego's way."""
    least, most = BUILDS[CLASSES[chain[0].label]]
    fullest = sorted(chain, key=lambda one: -len(one.footprint))[:8]
    axis, own = axis_of([one.footprint for one in fullest]), np.angle(poses[fullest[0].step, :2, 0] @ [1, 1j])
    low, high = bounds(fullest[0].footprint, axis)
    if high[0] - low[0] <= most[1] + grid.VOXEL:  # only its end shows, so the rest lies beyond
        bearing = np.angle(fullest[0].footprint.mean() - poses[fullest[0].step, :2, 3] @ [1, 1j])
        axis += np.pi / 2 * (np.cos(2 * (axis - bearing)) < 0)
    axis = own + (axis - own + np.pi / 2) % np.pi - np.pi / 2
    spans = np.array([bounds(one.footprint, axis) for one in fullest])[..., 0]
    forward = (np.array([one.roof for one in fullest]) * np.exp(-1j * axis)).real - spans.mean(axis=1)
    return axis + np.pi * (np.ptp(spans[0]) > 0.9 * least[0] and np.median(forward) > _SET_BACK)


def _track(name: str, chain: list[_Sighting], poses: Poses) -> Track:
    category, steps = CLASSES[chain[0].label], np.array([one.step for one in chain])
    least, most = BUILDS[category]
    axis = _facing(chain, poses)
    size, centres, trust = _boxes(chain, np.full(len(chain), axis), poses)
    middle = np.average(centres, weights=trust)
    standing = np.quantile(np.abs(centres - middle) * np.sqrt(trust), 0.8) < min(_STANDING, size[0] * 0.6)
    path, headings = np.full(np.ptp(steps) + 1, middle), np.full(np.ptp(steps) + 1, axis)
    if not standing:
        path = _smooth(steps, centres, trust)
        size, centres, trust = _boxes(chain, _headings(path, axis)[steps - steps[0]], poses)
        path = _smooth(steps, centres, trust)
        headings = _headings(path, axis)
    height = float(np.clip(np.quantile([one.height for one in chain], 0.75), least[2], most[2]))
    if category == "car" and size[0] < _VAN:  # voxels swell a car, but only a van is that wide and tall
        size[1], height = min(size[1], 1.9), min(height, 1.7)
    grounds = np.array([one.ground for one in chain])
    grounds = np.full(len(path), np.median(grounds)) if standing else _smooth(steps, grounds, trust)
    rows = np.c_[INTERVAL * np.arange(steps[0], steps[-1] + 1), path.real, path.imag, headings, grounds + height / 2]
    sides, states = np.append(size, height).round(2).tolist(), rows.round(3).tolist()
    return Track.model_validate({"id": name, "category": category, "size": sides, "states": states})


def _headings(path: Complex[np.ndarray, "n"], axis: float) -> Float[np.ndarray, "n"]:
    """Along the path, and held while it creeps or stands."""
    strides = np.gradient(path)
    moving = np.flatnonzero(np.abs(strides) > _CREEPING)
    if not moving.size:
        return np.full(len(path), axis + np.pi * (np.cos(np.angle(path[-1] - path[0]) - axis) < 0))
    return np.interp(np.arange(len(path)), moving, np.unwrap(np.angle(strides[moving]), period=np.pi))
