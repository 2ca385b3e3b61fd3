"""Every camera frame of nuScenes, at 12 Hz."""

import functools
from collections import defaultdict
from pathlib import Path

from roadcast.formats.nuscenes.index import Row, open_tables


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
