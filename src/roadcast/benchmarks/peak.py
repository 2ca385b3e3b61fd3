"""The most memory that this process has held."""

import resource
import sys

from roadcast.sampling.hardware import GIGABYTE


def peak_gigabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / GIGABYTE, 3)
