"""Sun, sky and air for each weather and time of day. Colours are linear."""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import UInt8

from roadcast.jit import inlined
from roadcast.render.vectors import Vector, along, clamp, dot, mix, noise, ramp, scale
from roadcast.scene.scene import TimeOfDay, Weather


class Light(NamedTuple):
    to_sun: Vector
    sun: Vector
    ambient: Vector
    zenith: Vector
    horizon: Vector
    cloud: Vector
    cloudiness: float
    haze: float
    """Per metre."""
    wetness: float
    snow: float
    darkness: float
    """How strongly lamps and windows stand out."""
    gloom: float
    """How strongly vehicles' lights do, which are also on in bad weather."""


_ELEVATIONS = {"day": (0.6, 1.1), "dusk": (0.1, 0.2), "night": (0.6, 1.1)}  # the sun's lowest and highest
_DARKNESS = {"day": 0, "dusk": 0.5, "night": 1}
_COLOURS = {  # sun, ambient, zenith, horizon, cloud
    "day": ((1.55, 1.42, 1.2), (0.6, 0.68, 0.82), (0.13, 0.3, 0.72), (0.62, 0.73, 0.86), (0.95, 0.95, 0.96)),
    "dusk": ((1.3, 0.6, 0.25), (0.26, 0.25, 0.33), (0.07, 0.1, 0.26), (0.8, 0.42, 0.24), (0.55, 0.3, 0.28)),
    "night": ((0, 0, 0), (0.045, 0.052, 0.085), (0.003, 0.005, 0.016), (0.016, 0.02, 0.038), (0.016, 0.018, 0.028)),
}
_OVERCAST = {"rain": (0.5, 0.008), "fog": (0.85, 0.035), "snow": (0.95, 0.009)}  # brightness, haze


def make_light(weather: Weather, time_of_day: TimeOfDay, seed: int) -> Light:
    rng = np.random.default_rng([seed, 2])
    darkness = _DARKNESS[time_of_day]
    sun, ambient, zenith, horizon, cloud = np.array(_COLOURS[time_of_day], dtype=float)
    elevation, azimuth = rng.uniform(*_ELEVATIONS[time_of_day]), rng.uniform(0, 2 * np.pi)
    to_sun = np.array([np.cos(azimuth), np.sin(azimuth), np.tan(elevation)]) * np.cos(elevation)
    cloudiness, haze = rng.uniform(0.3, 0.55), 0.0016
    if weather in _OVERCAST:
        brightness, haze = _OVERCAST[weather]
        tint = 0.2 + 0.5 * darkness**2  # clouds hide the blue of day, but not the colours of dusk or night
        glow = 1 + 60 * haze * (darkness == 1)  # thick air spreads the light of lamps
        horizon = cloud = brightness * glow * (tint * horizon + (1 - tint) * horizon.mean())
        sun, zenith, cloudiness = 0 * sun, 0.8 * horizon, 0.7
        ambient = (0.5 + brightness) * ((tint + 0.1) * ambient + (0.9 - tint) * ambient.mean())
    vectors = [(float(x), float(y), float(z)) for x, y, z in (to_sun, sun, ambient, zenith, horizon, cloud)]
    gloom = min(1.0, 1.5 * darkness + 0.5 * (weather in _OVERCAST))
    levels = (weather == "rain", weather == "snow", darkness, gloom)
    return Light._make([*vectors, cloudiness, haze, *map(float, levels)])


def matched_to(light: Light, photo: UInt8[np.ndarray, "height width 3"]) -> Light:
    """Soft light as bright as a photo, for agents that are drawn into it."""
    mean = ((photo / 255) ** 2).mean(axis=(0, 1))
    red, green, blue = (float(value) for value in (mean + mean.mean()) / 2)
    grey, ambient = (red, green, blue), (2.4 * red, 2.4 * green, 2.4 * blue)
    return light._replace(sun=grey, ambient=ambient, zenith=grey, horizon=grey, haze=0.006, snow=0.0)


@inlined
def clear_sky(light: Light, direction: Vector) -> Vector:
    return mix(light.zenith, light.horizon, (1 - clamp(direction[2])) ** 4)


@inlined
def sky(light: Light, direction: Vector) -> Vector:
    """The colour in a unit direction."""
    colour = along(clear_sky(light, direction), light.sun, 0.3 * clamp(dot(direction, light.to_sun)) ** 32)
    height = abs(direction[2]) + 0.12
    x, y = 1.3 * direction[0] / height + 9 * light.to_sun[0], 1.3 * direction[1] / height
    density = light.cloudiness + noise(x, y) + 0.5 * noise(2.3 * y, 2.3 * x)
    density += 0.25 * noise(5.1 * x, 5.1 * y) + 0.12 * noise(11.7 * y, 11.7 * x)
    cloud = scale(light.cloud, 1 - 0.3 * ramp(0.7, 1.2, density))
    colour = mix(colour, cloud, ramp(0.5, 0.8, density) * ramp(0.0, 0.15, direction[2]))
    return mix(light.horizon, colour, math.exp(-light.haze * 8 / height))
