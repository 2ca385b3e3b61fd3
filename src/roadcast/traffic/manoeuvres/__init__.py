"""The manoeuvres: generators that work an `Actor`'s controls step by step, and that build on one another.

Each takes the actor, its call from the script, and the side to which that step moves it.
"""

from collections.abc import Callable
from typing import Any

from roadcast.scene.roadmap import Side
from roadcast.traffic.actor import Act, Actor
from roadcast.traffic.calls import CALLS
from roadcast.traffic.manoeuvres import encounters, lanes, on_foot, pace

_FUNCTIONS = {
    name: function for module in (pace, lanes, encounters, on_foot) for name, function in vars(module).items()
}
MANOEUVRES: dict[str, Callable[[Actor, Any, Side], Act]] = {
    name: _FUNCTIONS["give_way" if name == "yield" else "take_exit" if name == "exit" else name] for name in CALLS
}
