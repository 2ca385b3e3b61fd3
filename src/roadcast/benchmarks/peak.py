"""The most memory that this process, or any that it has waited for, has held."""

import resource
import sys


def peak_bytes() -> int:
    peak = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return peak if sys.platform == "darwin" else 1024 * peak


def peak_gigabytes() -> float:
    return round(peak_bytes() / 2**30, 3)
