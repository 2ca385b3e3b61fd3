"""Procedural surfaces. Each gives an albedo, how mirror-like it is, and the light that it gives off."""

import math
from typing import Any

import numpy as np

from roadcast.jit import helper, inlined
from roadcast.render import shapes
from roadcast.render.coachwork import on_body, on_cabin
from roadcast.render.ground import ON_ROAD, Ground, cover_at, farmed_at, marks_at
from roadcast.render.lamps import emission
from roadcast.render.light import Light
from roadcast.render.vectors import (
    Vector,
    along,
    clamp,
    grain,
    mix,
    modulo,
    ramp,
    rotate,
    scale,
    scramble,
    solid_noise,
    times,
    transform,
    vector,
)
from roadcast.render.voxel_looks import is_post, is_rooted, is_tall
from roadcast.render.voxels import Labels
from roadcast.scene.classes import CLASSES, MANMADE, OTHERS, PALETTE, ROAD, TERRAIN, VEGETATION

Material = tuple[Vector, float, Vector]
KERB = 0.12
_UNLIT = (0.0, 0.0, 0.0)
_GLASS = (0.012, 0.016, 0.02)
_CONCRETE = (0.29, 0.28, 0.26)
_METAL, _WHITE, _ORANGE = (0.17, 0.18, 0.19), (0.7, 0.7, 0.7), (0.8, 0.14, 0.02)
_BARRIER, _CONE = CLASSES.index("barrier"), CLASSES.index("traffic_cone")
_CLASS_COLOURS = (PALETTE / 255) ** 2 * 0.25 + 0.05
_SIGN_RED, _SIGN_WHITE = (0.55, 0.012, 0.015), (0.8, 0.8, 0.78)
_CROPS = np.array([(0.33, 0.25, 0.07), (0.07, 0.15, 0.03), (0.13, 0.085, 0.05), (0.15, 0.2, 0.04), (0.09, 0.14, 0.04)])
_STOP = np.array(
    [
        [dot == "#" for dot in row]
        for row in ("### ### ### ###", "#    #  # # # #", "###  #  # # ###", "  #  #  # # #  ", "###  #  ### #  ")
    ]
)


@inlined
def ground_material(ground: Ground, label: int, point: Vector, direction: Vector, footprint: float) -> Material:
    """`direction` is the unit line of sight, and a pixel is `footprint` metres wide across it."""
    x, y, z = point
    slant = 1 / max(abs(direction[2]), 0.01)
    blur = footprint * math.sqrt(slant)
    smear = direction[0] * footprint * slant, direction[1] * footprint * slant
    white, yellow, edge = marks_at(ground, x, y, footprint, smear)
    patches = grain(x, y, 6.0, blur) + 0.6 * grain(y, x, 1.1, blur)
    speckle = 0.6 * grain(x + z, y - z, 0.17, blur) + grain(y + z, x + z, 0.035, blur)  # z, for voxels' sides
    if label == ROAD:
        shade = (1 + 0.26 * patches + 0.3 * speckle) * (0.72 + 0.28 * ramp(0.0, 0.6, edge))
        wear = clamp(0.85 + 0.5 * speckle + 0.2 * patches)
        albedo = mix(scale((0.088, 0.088, 0.09), shade), (0.62, 0.62, 0.6), white * wear)
        return mix(albedo, (0.62, 0.43, 0.06), yellow * wear), 0.0, _UNLIT
    farmland = len(ground.farmed) > 0 and label == TERRAIN
    if farmland and edge < 0.45 + 0.2 * patches:
        return scale((0.2, 0.18, 0.14), 1 + 0.9 * speckle), 0.0, _UNLIT
    if edge < 0.6 and not farmland:
        before = along(point, direction, -KERB * slant)
        if cover_at(ground, before[0], before[1]) & ON_ROAD:  # the ray was still over the road at kerb height
            return scale(_CONCRETE, 0.55 + 0.2 * speckle), 0.0, _UNLIT
    if edge < 0.28:
        return scale(_CONCRETE, 1.25 + 0.3 * speckle), 0.0, _UNLIT
    if label == TERRAIN:
        grass = mix((0.06, 0.11, 0.028), (0.15, 0.15, 0.055), clamp(0.4 + patches))
        if farmland:
            grass = mix(grass, scale(_field(x, y, blur), 1 + 0.3 * patches), farmed_at(ground, x, y))
        return scale(grass, 1 + 0.7 * speckle), 0.0, _UNLIT
    joint = clamp(1.5 - min(modulo(x, 0.9), modulo(y, 0.9)) / max(blur, 0.015)) * min(1.0, 0.015 / blur)
    slab = (scramble(math.floor(x / 0.9), math.floor(y / 0.9)) - 0.5) * clamp(1 - 2 * blur)
    return scale(_CONCRETE, 0.9 + 0.15 * (patches + speckle + slab) - 0.4 * joint), 0.0, _UNLIT


@helper
def _field(x: float, y: float, blur: float) -> Vector:
    across, lengthwise = 0.9 * x + 0.44 * y, 0.9 * y - 0.44 * x
    strip = math.floor(across / 55)
    crop = int(scramble(strip, math.floor(lengthwise / 90 + 0.37 * strip)) * len(_CROPS))
    return scale(vector(_CROPS[crop]), 1 + 0.7 * (abs(modulo(across, 1.2) - 0.6) - 0.3) * clamp(1 - 1.5 * blur))


@helper
def _cargo(body: Any, part: Any, metres: Vector, facing: Vector, footprint: float, light: Light) -> Material:
    """A lorry's box: doors behind, ribs and a stripe along it, and the tape and markers that outline it at night."""
    size, paint = vector(body["size"]), vector(body["colour"])
    colour = paint if body["painted"] else mix((0.66, 0.66, 0.64), paint, 0.15)
    if abs(facing[2]) > 0.5 or facing[0] > 0.5:
        return colour, 0.0, _UNLIT
    above, below = metres[2] - part["low"][2] * size[2], size[2] - metres[2]
    lit = light.gloom * body["running"]
    if facing[0] < -0.5:
        aside = abs(metres[1])
        inside = min(size[1] / 2 - aside, above, below)
        if below < 0.16 and aside > size[1] / 2 - 0.22:
            return _SIGN_RED, 0.0, scale((1.0, 0.02, 0.01), 1.2 * lit)
        if inside < 0.07:
            return _SIGN_RED, 0.0, scale(_SIGN_RED, 0.55 * light.darkness)
        hinge = inside < 0.3 and modulo(above + 0.3, 0.75) < 0.07
        return scale(colour, 0.3 if aside < 0.02 else 0.55 if hinge or abs(aside - 0.3) < 0.02 else 1.0), 0.0, _UNLIT
    if above < 0.12 and modulo(metres[0], 1.8) < 0.25:
        return (0.7, 0.3, 0.02), 0.0, scale((1.0, 0.35, 0.02), 2.5 * lit)
    if 0.14 < above < 0.21 or below < 0.06:
        return (0.7, 0.55, 0.1), 0.0, scale((0.22, 0.16, 0.03), light.darkness)
    if 0.45 < above < 0.85:
        colour = (0.7, 0.7, 0.68) if body["painted"] else scale(paint, 0.7)
    return scale(colour, 1 - 0.25 * (modulo(metres[0], 1.2) < 0.06) * clamp(2 - 20 * footprint)), 0.0, _UNLIT


@helper
def _sign(material: int, left: float, down: float, footprint: float, darkness: float) -> Material:
    """The face of a sign, in metres from the middle of its top. It throws headlights back."""
    if material == shapes.STOP_SIGN:
        column, row = math.floor((left + 0.4) / 0.8 * _STOP.shape[1]), math.floor((down - 0.33) / 0.34 * len(_STOP))
        white = 1.0 * (max(abs(left), abs(down - 0.5), (abs(left) + abs(down - 0.5)) * 0.707) > 0.47)
        if 0 <= row < len(_STOP) and 0 <= column < _STOP.shape[1]:
            white = 0.5 + (_STOP[row, column] - 0.5) * ramp(0.12, 0.04, footprint)  # far letters blur into a band
    else:
        white = 1.0 * (down > 0.16 and 0.866 * abs(left) + 0.5 * down < 0.36)
    colour = mix(_SIGN_RED, _SIGN_WHITE, white)
    return colour, 0.0, scale(colour, 0.1 + 0.4 * darkness)


@inlined
def _foliage(colour: Vector, point: Vector, footprint: float) -> Material:
    leaves = solid_noise(point, 7.0) * clamp(1.5 - 5 * footprint)
    return scale(colour, max(0.15, 0.9 + 1.1 * solid_noise(point, 1.7) + 1.7 * leaves)), 0.0, _UNLIT


@inlined
def _facade(colour: Vector, variety: float, across: float, up: float, footprint: float, darkness: float) -> Material:
    """A wall with shop fronts below and rows of windows above, at a point measured in metres."""
    bay, storey = 2.2 + 1.2 * modulo(variety * 7, 1), 3.2
    column, floor = math.floor(across / bay + 0.5), math.floor(up / storey)
    aside, above = abs(across - column * bay), up - floor * storey
    chance = scramble(column + int(variety * 9973), floor)
    half_width, sill = bay * (0.2 + 0.2 * variety), 1.0
    if floor == 0 and variety > 0.35:
        half_width, sill = bay * 0.42, 0.1 if chance < 0.25 else 0.55
        if 2.7 < above < 3.1:
            return (0.02 + 0.25 * modulo(variety * 31, 1) ** 2, 0.03 + 0.1 * modulo(variety * 57, 1), 0.07), 0.0, _UNLIT
    outside = max(aside - half_width, sill - above, above - 2.55)
    if outside < 0 and aside > 0.03:
        glow = scale((1.0, 0.7, 0.35), darkness * max(chance - 0.55, 0.0) * 1.6)
        blind = 0.2 if above > 2.55 - 2.5 * (modulo(chance * 13, 1) - 0.65) else 0.0
        return along(_GLASS, (1.0, 0.95, 0.85), blind), (0.1 + 0.2 * chance) * ramp(2.55, 2.3, above), glow
    if outside < 0.08:
        return mix(colour, (0.6, 0.6, 0.57), 0.75), 0.0, _UNLIT
    shade = 1 + 0.16 * grain(across, 0.3 * up, 1.4, footprint) + 0.3 * grain(0.4 * across, up, 0.07, footprint)
    return scale(colour, shade * (0.78 if above < 0.14 or up < 0.5 else 1.0)), 0.0, _UNLIT


@helper
def _bark(point: Vector) -> Material:
    return scale((0.09, 0.065, 0.05), 1 + 0.6 * solid_noise(point, 3.0)), 0.0, _UNLIT


@helper
def voxel_material(
    voxels: Labels, cell: Vector, label: int, point: Vector, normal: Vector, footprint: float, darkness: float
) -> Material:
    """`cell` is the point in the grid's indices."""
    if label == VEGETATION:
        trunk = point[2] < 2.6 and is_post(voxels, cell, label) and is_rooted(voxels, cell, label)
        return _bark(point) if trunk else _foliage((0.09, 0.16, 0.04), point, footprint)
    weathering = 1 + 0.3 * solid_noise(point, 1.5)
    if label == MANMADE and is_post(voxels, cell, label):
        return scale(_METAL, weathering), 0.0, _UNLIT
    if label == MANMADE and normal[2] == 0 and point[2] > 0.9 and is_tall(voxels, cell, label):
        return _facade((0.45, 0.4, 0.33), 0.2, point[0] + point[1], point[2], footprint, darkness)
    if label in (MANMADE, OTHERS):
        return scale(_CONCRETE, weathering), 0.0, _UNLIT
    if label in (_BARRIER, _CONE):
        return scale(_WHITE if 0.6 < point[2] < 0.8 else _ORANGE, 0.7 * weathering), 0.0, _UNLIT
    return vector(_CLASS_COLOURS[label]), 0.05, _UNLIT


@inlined
def body_material(body: Any, part: Any, point: Vector, normal: Vector, footprint: float, light: Light) -> Material:
    material, colour, variety, size = part["material"], vector(body["colour"]), body["variety"], vector(body["size"])
    local = transform(body["unit_from_world"], point)
    metres = times(local, size)
    facing = times(rotate(body["unit_from_world"], normal), size)
    end_on = abs(facing[0]) > abs(facing[1])
    if material == shapes.FOLIAGE:
        return _foliage(colour, along(metres, (1.0, 1.0, 1.0), 40 * variety), footprint)
    if material == shapes.FACADE:
        across, width = (metres[1], size[1]) if end_on else (metres[0], size[0])
        if abs(across) > 0.47 * width - 0.4 or metres[2] > np.floor((part["high"][2] * size[2] + 0.5) / 3.2) * 3.2:
            return scale(colour, 1 + 0.16 * grain(across, metres[2], 1.4, footprint)), 0.0, _UNLIT
        return _facade(colour, variety, across, metres[2], footprint, light.darkness)
    if material == shapes.COACHWORK:
        pillar = abs(local[1]) > 0.44 if end_on else modulo(metres[0], 1.4) < 0.12
        glazed = (0.36 if facing[0] > 0.5 else 0.48) < local[2] < 0.84 and not pillar
        material = shapes.GLASS if glazed else shapes.PAINT
    shade = 1.0
    if material == shapes.BODYWORK:
        material, shade = on_body(local, variety, footprint)
    elif material == shapes.CABIN:
        material = on_cabin(part, local, size)
    if material == shapes.PAINT:
        return scale(colour, shade * (0.7 + 0.3 * ramp(0.1, 0.5, local[2]))), 0.07 if size[1] > 1.2 else 0.0, _UNLIT
    if material == shapes.GLASS:
        return _GLASS, 0.12, _UNLIT
    if material == shapes.TYRE:
        low, high = part["low"], part["high"]
        x, z = (local[0] - low[0]) / (high[0] - low[0]) - 0.5, (local[2] - low[2]) / (high[2] - low[2]) - 0.5
        if x * x + z * z < 0.1:
            spoke = math.cos(5 * math.atan2(z, x)) > -0.3 or x * x + z * z > 0.075
            return ((0.4, 0.41, 0.43) if spoke else (0.04, 0.04, 0.04)), 0.0, _UNLIT
        return (0.014, 0.014, 0.015), 0.0, _UNLIT
    if material == shapes.HEADLIGHT or material == shapes.LAMP:
        return (0.32, 0.34, 0.37), 0.2, emission(material, body, light)
    if material == shapes.TAIL_LIGHT or material == shapes.BRAKE_LIGHT:
        glow = along(emission(material, body, light), (0.0, 0.16, 0.07), 1.0 * body["braking"])
        return (0.16, 0.006, 0.006), 0.04, glow
    if shapes.RED <= material <= shapes.GREEN:
        glow = along(emission(material, body, light), (1.0, 1.0, 1.0), 0.05 * (body["shows"] == material))
        return (0.04, 0.04, 0.04), 0.0, glow
    if material == shapes.CARGO:
        return _cargo(body, part, metres, facing, footprint, light)
    if material == shapes.STOP_SIGN or material == shapes.YIELD_SIGN:
        if facing[0] > 0.5:
            return _sign(material, metres[1], size[2] - metres[2], footprint, light.darkness)
        material = shapes.METAL
    if material == shapes.PANEL:
        return scale(mix((0.66, 0.66, 0.64), colour, 0.15), shade), 0.0, _UNLIT
    if material == shapes.SKIN:
        return mix((0.58, 0.36, 0.26), (0.13, 0.07, 0.04), modulo(variety * 17, 1)), 0.0, _UNLIT
    if material == shapes.TROUSERS:
        return mix((0.02, 0.035, 0.08), (0.17, 0.14, 0.1), modulo(variety * 29, 1) ** 3), 0.0, _UNLIT
    if material == shapes.STRIPED:
        return (_WHITE if 0.5 < local[2] < 0.72 else _ORANGE), 0.0, _UNLIT
    if material == shapes.BARK:
        return _bark(metres)
    return (_METAL if material == shapes.METAL else (0.02, 0.02, 0.022)), 0.0, _UNLIT
