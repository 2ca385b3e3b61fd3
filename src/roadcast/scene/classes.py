"""Occ3D's classes, which label voxels, pixels and tracks."""

from typing import Literal, get_args

import numpy as np

Category = Literal[
    "others",
    "barrier",
    "bicycle",
    "bus",
    "car",
    "construction_vehicle",
    "motorcycle",
    "pedestrian",
    "traffic_cone",
    "trailer",
    "truck",
]
CLASSES = (
    *get_args(Category),
    "driveable_surface",
    "other_flat",
    "sidewalk",
    "terrain",
    "manmade",
    "vegetation",
    "free",
)
VEHICLES = ("car", "truck", "bus", "construction_vehicle", "trailer", "motorcycle")
"""Those with a motor."""
OTHERS = 0
ROAD, OTHER_FLAT, SIDEWALK, TERRAIN, MANMADE, VEGETATION, FREE = range(11, 18)
"""In a picture, FREE is the sky."""

PALETTE = np.array(
    [
        (90, 90, 90),
        (235, 130, 60),
        (250, 170, 200),
        (245, 225, 60),
        (40, 130, 240),
        (60, 220, 220),
        (200, 150, 30),
        (235, 40, 50),
        (255, 240, 170),
        (140, 80, 30),
        (150, 70, 220),
        (130, 70, 130),
        (160, 150, 150),
        (230, 90, 220),
        (160, 220, 120),
        (205, 205, 220),
        (50, 150, 60),
        (150, 195, 235),
    ],
    dtype=np.uint8,
)
