"""The text that tells a video model of a scene's look, the same in training and in generating."""

from roadcast.scene.scene import Scene

_WEATHER = {"clear": "", "rain": " in the rain", "fog": " in fog", "snow": " in the snow"}
_TIME_OF_DAY = {"day": "", "dusk": " at dusk", "night": " at night"}


def scene_prompt(scene: Scene) -> str:
    return f"a realistic driving scene{_WEATHER[scene.weather]}{_TIME_OF_DAY[scene.time_of_day]}"
