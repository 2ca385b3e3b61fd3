"""Pictures of a staged moment: one ray a pixel for the labels, and more where the colour has an edge."""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int, UInt8

from roadcast.geometry import pose
from roadcast.geometry.camera import Camera
from roadcast.jit import helper, in_parallel, inlined, lean_kernel
from roadcast.render.bins import Bins, camera_bins, hit_in_bins, sun_bins
from roadcast.render.bodies import Hierarchy, build_hierarchy, open_sky
from roadcast.render.ground import ON_ROAD, ON_WALKWAY, Ground, cover_at
from roadcast.render.lamps import Pools, lamplight
from roadcast.render.light import Light, clear_sky, sky
from roadcast.render.materials import body_material, ground_material, voxel_material
from roadcast.render.vectors import (
    FAR,
    Vector,
    along,
    clamp,
    dot,
    mix,
    noise,
    position,
    ramp,
    rotate,
    rotate_back,
    scale,
    times,
    transform,
    unit,
    vector,
)
from roadcast.render.voxel_looks import blurred, count_around, is_ground
from roadcast.render.voxels import Labels, walk
from roadcast.scene.classes import FREE, ROAD, SIDEWALK, TERRAIN, VEGETATION

SKY, GROUND, VOXEL = -1, -2, -3
"""What a ray hit, where that is not the index of a body."""
_EDGE = 60  # summed difference of 8-bit colours from a neighbour that earns a pixel more rays
_SUBPIXELS = np.array([(0, 0), (-0.12, -0.37), (0.37, -0.12), (0.12, 0.37), (-0.37, 0.12)])
_UP = (0.0, 0.0, 1.0)
_WORTH_A_THREAD = 7000  # pixels

Hit = tuple[float, int, int, int, Vector]  # distance, what, label, part, normal


class Stage(NamedTuple):
    """One moment of a scene, in a frame whose ground is z = 0."""

    tree: Hierarchy
    ground: Ground
    light: Light
    pools: Pools
    voxels: Labels
    index_from_world: pose.Pose
    ego_from_world: pose.Pose


class Surfaces(NamedTuple):
    """What each pixel of one view shows."""

    depth: Float[np.ndarray, "height width"]
    what: Int[np.ndarray, "height width"]
    semantics: UInt8[np.ndarray, "height width"]
    colour: UInt8[np.ndarray, "height width 3"]
    shaded: Bool[np.ndarray, "height width"]
    """False where the colour is left to photos."""


class Shadows(NamedTuple):
    """What keeps light from a stage's surfaces. All its views share this."""

    bins: Bins
    sun_from_world: pose.Pose
    agents: Hierarchy
    """They hide the sky from the ground under them."""


class _View(NamedTuple):
    """A stage as one camera sees it."""

    world_from_camera: pose.Pose
    rays: Float[np.ndarray, "height width 2"]
    pixel: float
    """A pixel's width at unit depth."""
    photos: bool
    bins: Bins
    shadows: Shadows


@inlined
def ground_label(ground: Ground, point: Vector) -> int:
    cover = cover_at(ground, point[0], point[1])
    return ROAD if cover & ON_ROAD else SIDEWALK if cover & ON_WALKWAY else TERRAIN


@inlined
def _trace(
    stage: Stage, view: _View, ray: tuple[float, float], origin: Vector, direction: Vector, voxel: tuple[float, int]
) -> Hit:
    """A voxel that the ray meets overrules the ground plane and guessed walls, wherever they lie."""
    limit, what, label, photos = voxel[0], VOXEL, voxel[1], view.photos
    if label == FREE:
        limit, what = (-origin[2] / direction[2], GROUND) if direction[2] < -1e-4 and origin[2] > 0 else (FAR, SKY)
    sunken = photos and what == GROUND  # a real road may lie below the plane, and its cars with it
    at = ray[0], ray[1], FAR if sunken else limit
    distance, body, part, normal = hit_in_bins(stage.tree, view.bins, at, origin, direction, False)
    if body >= 0:
        guessed_wall = photos and stage.tree.bodies[body]["instance"] == 0
        if not guessed_wall or (what != VOXEL and distance < limit):
            return distance, body, stage.tree.bodies[body]["label"], part, normal
    point = along(origin, direction, limit)
    if what == GROUND:
        label = ground_label(stage.ground, point)
    if what != VOXEL:
        return limit, what, label, -1, _UP
    x, y, z = transform(stage.index_from_world, point)
    if is_ground(label):  # its steps are lit as level ground, and the map may smooth its edges by up to a voxel
        mapped = label if photos else ground_label(stage.ground, point)
        agrees = mapped != label and count_around(stage.voxels, (x, y, z), mapped, 1, 2) > 0
        return limit, what, mapped if agrees else label, -1, _UP
    x, y, z = abs(x - round(x)), abs(y - round(y)), abs(z - round(z))
    face = _UP if z <= min(x, y) else (1.0, 0.0, 0.0) if x < y else (0.0, 1.0, 0.0)
    normal = unit(rotate_back(stage.index_from_world, face))
    normal = _UP if face[2] > 0 else (normal[0], normal[1], 0.0)
    return limit, what, label, -1, scale(normal, -1.0 if dot(normal, direction) > 0 else 1.0)


@inlined
def _walk(stage: Stage, origin: Vector, direction: Vector) -> tuple[float, int]:
    if stage.voxels.size == 0:
        return FAR, FREE
    return walk(stage.voxels, transform(stage.index_from_world, origin), rotate(stage.index_from_world, direction))


@inlined
def _shade(stage: Stage, view: _View, origin: Vector, direction: Vector, hit: Hit) -> Vector:
    """The colour of a hit, from 0 to 255."""
    depth, what, label, part, normal = hit
    light, sight = stage.light, unit(direction)
    if what == SKY:
        return _encode(sky(light, sight))
    point, footprint = along(origin, direction, depth), depth * view.pixel
    unshaded = 1.0
    if what >= 0:
        body = stage.tree.bodies[what]
        albedo, gloss, glow = body_material(body, stage.tree.parts[part], point, normal, footprint, light)
    elif is_ground(label):
        albedo, gloss, glow = ground_material(stage.ground, label, point, sight, footprint)
        unshaded = open_sky(view.shadows.agents, point)
        albedo = scale(albedo, 1 - 0.45 * light.wetness)
    else:
        cell = transform(stage.index_from_world, along(point, sight, 1e-3))
        albedo, gloss, glow = voxel_material(stage.voxels, cell, label, point, normal, footprint, light.darkness)
        density, slope = blurred(stage.voxels, cell)
        unshaded = 1 - 1.3 * max(density - 0.45, 0.0)
        if label == VEGETATION:
            normal = unit(along(scale(normal, 0.03), rotate_back(stage.index_from_world, slope), 0.4))
    if light.snow > 0 and not (what >= 0 and stage.tree.bodies[what]["running"]):
        lying = 0.16 + 0.25 * noise(point[0], point[1]) if label == ROAD else 0.9
        albedo = mix(albedo, (0.75, 0.77, 0.8), lying * ramp(0.4, 0.8, normal[2]))

    received = scale(light.ambient, unshaded * (0.72 + 0.28 * normal[2]))
    facing, sunny = dot(normal, light.to_sun), False
    if facing > 0 and light.sun[0] > 0:
        start = along(point, normal, 0.3 if what == VOXEL and label == VEGETATION else 0.02)
        at = transform(view.shadows.sun_from_world, start)
        lit = view.photos or hit_in_bins(stage.tree, view.shadows.bins, at, start, light.to_sun, True)[1] < 0
        shadow = _walk(stage, start, light.to_sun)[1] if lit else FREE
        sunny = lit and (shadow == FREE or is_ground(shadow))
        received = along(received, light.sun, facing * sunny)
    if light.darkness > 0:
        lamps = lamplight(stage.pools, stage.ego_from_world, light, point, normal)
        received = along(received, lamps, unshaded * (1 - 0.55 * light.snow))
    colour = along(times(albedo, received), glow, 1.0)
    if gloss > 0:
        incidence = -dot(normal, sight)
        mirrored = along(sight, normal, 2 * incidence)
        skyline = 0.12 + 0.45 * noise(5 * mirrored[0], 5 * mirrored[1])  # of a made-up street
        above = along(clear_sky(light, mirrored), light.sun, 6 * ramp(0.97, 1.0, dot(mirrored, light.to_sun)) * sunny)
        surroundings = mix(scale(light.ambient, 0.15), above, ramp(-0.08, 0.08, mirrored[2] - skyline))
        colour = mix(colour, surroundings, min(gloss * (1 + 5 * (1 - clamp(incidence)) ** 4), 0.6))
    return _encode(mix(light.horizon, colour, math.exp(-light.haze * depth * math.sqrt(dot(direction, direction)))))


@inlined
def _encode(colour: Vector) -> Vector:
    return _encode_channel(colour[0]), _encode_channel(colour[1]), _encode_channel(colour[2])


@helper
def _encode_channel(value: float) -> float:
    """A camera's response: a square root, with highlights rolled off."""
    return 255 * math.sqrt(clamp(1.25 * value / (1 + 0.32 * value)))


@inlined
def _is_edge(colour: UInt8[np.ndarray, "height width 3"], y: int, x: int) -> bool:
    height, width, most = colour.shape[0], colour.shape[1], np.int64(0)
    above, below, left, right = max(y - 1, 0), min(y + 1, height - 1), max(x - 1, 0), min(x + 1, width - 1)
    for row, column in ((above, x), (below, x), (y, left), (y, right)):
        total = np.int64(0)
        for channel in range(3):
            total += abs(np.int64(colour[y, x, channel]) - np.int64(colour[row, column, channel]))
        most = max(most, total)
    return bool(most > _EDGE)


@lean_kernel
def _trace_rows(
    stage: Stage, view: _View, first: int, stride: int, rough: UInt8[np.ndarray, "rows width 3"], out: Surfaces
) -> None:
    """Send a ray through each pixel of some rows; or, given the `rough` colours that these gave, four more on edges."""
    height, width = out.depth.shape
    origin, refining = position(view.world_from_camera), len(rough) > 0
    for y in range(first, height, stride):
        for x in range(width):
            if refining and not _is_edge(rough, y, x):
                continue
            total, count = (vector(rough[y, x]), 5) if refining else ((0.0, 0.0, 0.0), 1)
            for sample in range(int(refining), count):
                u, v = _SUBPIXELS[sample, 0] * view.pixel, _SUBPIXELS[sample, 1] * view.pixel
                u, v = u + view.rays[y, x, 0], v + view.rays[y, x, 1]
                direction = rotate(view.world_from_camera, (u, v, 1.0))
                voxel = np.float64(out.depth[y, x]), out.semantics[y, x] + 0
                hit = _trace(
                    stage, view, (u, v), origin, direction, _walk(stage, origin, direction) if refining else voxel
                )
                if not refining:
                    out.depth[y, x], out.what[y, x], out.semantics[y, x] = hit[:3]
                    out.shaded[y, x] = not view.photos or (hit[1] >= 0 and not stage.tree.bodies[hit[1]]["from_photo"])
                if out.shaded[y, x]:
                    total = along(total, _shade(stage, view, origin, direction, hit), 1.0)
            for channel in range(3):
                out.colour[y, x, channel] = total[channel] / count + 0.5


def shadows_of(stage: Stage) -> Shadows:
    tree, eye = stage.tree, pose.invert(stage.ego_from_world)[:3, 3]
    casting = tree if stage.light.sun[0] > 0 else tree._replace(bodies=tree.bodies[:0])
    agents = build_hierarchy(tree.bodies[tree.bodies["instance"] > 0], eye)
    return Shadows(*sun_bins(casting, stage.light.to_sun, eye), agents)


def trace_view(
    stage: Stage,
    shadows: Shadows,
    camera: Camera,
    world_from_camera: pose.Pose,
    photos: bool,
    threads: int,
    out: Surfaces,
) -> None:
    """Fill `out`, whose depth and semantics arrive holding the view's voxels. The threads take rows in turn.

    With `photos`, only bodies that no photo shows are shaded.
    """
    bins = camera_bins(stage.tree, camera, world_from_camera)
    view = _View(world_from_camera, camera.rays(), 1 / camera.intrinsics[0], photos, bins, shadows)
    threads = min(threads, max(out.depth.size // _WORTH_A_THREAD, 1))

    def trace(rough: UInt8[np.ndarray, "rows width 3"]) -> None:
        in_parallel(lambda first: _trace_rows(stage, view, first, threads, rough, out), range(threads))

    trace(out.colour[:0])
    if not photos:
        trace(out.colour.copy())
