"""The weather and the time of day, in numbers that are typical of their names."""

from scenariogeneration import xosc

from roadcast.scene.scene import Scene

# Cloud, visibility in metres, precipitation, the road's wetness and its friction against a dry road's.
_WEATHERS = {
    "clear": ("zeroOktas", 100_000, "dry", "dry", 1.0),
    "rain": ("eightOktas", 2000, "rain", "wetWithPuddles", 0.7),
    "fog": ("eightOktas", 100, "dry", "moist", 0.9),
    "snow": ("eightOktas", 500, "snow", "moist", 0.4),
}
# The hour at an equinox, the sun's lux, and its azimuth and elevation in radians.
_TIMES = {"day": (12, 100_000, 3.14, 0.9), "dusk": (18, 400, 4.71, 0.03), "night": (0, 0, 0, -0.9)}
_MILLIMETRES_AN_HOUR = 5


def environment_of(scene: Scene) -> xosc.Environment:
    cloud, visibility, falling, wetness, friction = _WEATHERS[scene.weather]
    hour, lux, azimuth, elevation = _TIMES[scene.time_of_day]
    weather = xosc.Weather(
        getattr(xosc.FractionalCloudCover, cloud),
        sun=xosc.Sun(lux if scene.weather == "clear" else lux / 10, azimuth, elevation),
        fog=xosc.Fog(visibility),
        precipitation=xosc.Precipitation(falling, _MILLIMETRES_AN_HOUR * (falling != "dry")),
    )
    clock, road = xosc.TimeOfDay(False, 2024, 3, 20, hour, 0, 0), xosc.RoadCondition(friction, wetness=wetness)
    return xosc.Environment(f"{scene.weather} {scene.time_of_day}", clock, weather, road)
