"""OpenDRIVE road networks, seen from above. Inside this package a point is the complex number x + iy."""

from roadcast.formats.opendrive.reader import read_opendrive

__all__ = ["read_opendrive"]
