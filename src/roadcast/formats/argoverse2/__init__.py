"""Argoverse 2: sensor logs, forecasting scenarios and their vector maps."""

from roadcast.formats.argoverse2.maps import read_argoverse2_map
from roadcast.formats.argoverse2.reader import read_argoverse2

__all__ = ["read_argoverse2", "read_argoverse2_map"]
