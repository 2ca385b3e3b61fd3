"""Every camera frame of nuScenes, at 12 Hz, and the official split of its scenes."""

import functools
from collections import defaultdict
from pathlib import Path

from roadcast.formats.nuscenes.index import Row, open_tables

_VALIDATION = (
    (3, 3), (12, 18), (35, 36), (38, 39), (92, 110), (221, 221), (268, 278), (329, 332), (344, 346), (519, 524),
    (552, 565), (625, 627), (629, 630), (632, 638), (770, 771), (775, 775), (777, 778), (780, 784), (794, 800),
    (802, 802), (904, 917), (919, 931), (962, 963), (966, 969), (971, 972), (1059, 1073),
)  # fmt: skip
_TRAINING = (  # without 161 to 176, for which the devkit refuses to read a CAN bus
    (1, 2), (4, 11), (19, 34), (41, 76), (120, 135), (138, 139), (149, 152), (154, 155), (157, 160), (177, 185),
    (187, 188), (190, 196), (199, 200), (202, 204), (206, 214), (218, 220), (222, 222), (224, 264), (283, 306),
    (315, 318), (321, 321), (323, 324), (328, 328), (347, 386), (388, 403), (405, 408), (410, 459), (461, 465),
    (467, 469), (471, 472), (474, 480), (499, 502), (504, 515), (517, 518), (525, 539), (541, 546), (566, 566),
    (568, 568), (570, 578), (580, 580), (582, 600), (639, 679), (681, 681), (683, 689), (695, 698), (700, 701),
    (703, 719), (726, 728), (730, 731), (733, 741), (744, 744), (746, 747), (749, 752), (757, 765), (767, 769),
    (786, 787), (789, 792), (803, 806), (808, 813), (815, 817), (819, 822), (847, 856), (858, 858), (860, 866),
    (868, 873), (875, 878), (880, 880), (882, 903), (945, 945), (947, 947), (949, 949), (952, 953), (955, 961),
    (975, 984), (988, 992), (994, 1025), (1044, 1058), (1074, 1102), (1104, 1110),
)  # fmt: skip
_UNUSED = ((1111, 9999),)
VALIDATION_SCENES, TRAINING_SCENES, UNUSED_SCENES = (
    frozenset(f"scene-{number:04d}" for first, last in spans for number in range(first, last + 1))
    for spans in (_VALIDATION, _TRAINING, _UNUSED)
)


def read_sweeps(root: Path, version: Path, scene: Row) -> dict[str, dict[float, str]]:
    """For each camera, the names of its downloaded frames by their times, on the clock of `read_nuscenes`."""
    frames: dict[str, dict[float, str]] = defaultdict(dict)
    with open_tables(version) as tables:

        @functools.cache
        def sensor(mount: str) -> Row:
            return tables.row("sensor", tables.row("calibrated_sensor", mount)["sensor_token"])

        samples = tables.rows("sample", scene["token"])
        start = min((sample["timestamp"] for sample in samples), default=0)
        records = (record for sample in samples for record in tables.rows("sample_data", sample["token"]))
        for record in sorted(records, key=lambda record: record["timestamp"]):
            source = sensor(record["calibrated_sensor_token"])
            if source["modality"] == "camera" and (root / record["filename"]).is_file():
                frames[source["channel"]][(record["timestamp"] - start) / 1e6] = record["filename"]
    return dict(frames)
