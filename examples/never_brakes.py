"""A driver that follows the route and never brakes, to see what failures look like.

roadcast drive --policy examples/never_brakes.py:never_brakes --only cut-in pedestrian
"""

import numpy as np

from roadcast.simulation.controls import as_action, pursue


def never_brakes(observation: dict[str, np.ndarray]) -> np.ndarray:
    return as_action(pursue(observation["route"], speed=observation["ego"][0]), acceleration=0)


never_brakes.observes = ()
