"""Occ3D's labels in a nuScenes root."""

from pathlib import Path

from roadcast.errors import InputError

LICENCE = "CC-BY-NC-SA-4.0"
"""That of nuScenes, which passes to whatever learns from it."""


def occ3d_scenes(root: Path) -> list[str]:
    """The names of the scenes that have labels."""
    if names := sorted(folder.name for folder in (root / "gts").glob("scene-*")):
        return names
    raise InputError(f"{root}: has no Occ3D labels; put or link Occ3D's gts folder beside the v1.0-* tables")
