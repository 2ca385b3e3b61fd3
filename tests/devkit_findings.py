"""Run by the Python that has nuscenes-devkit: `devkit_findings.py ROOT OUT`.

It reads an export with the devkit alone, and leaves its pictures and findings.json in OUT.
"""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from nuscenes import NuScenes
from nuscenes.can_bus.can_bus_api import NuScenesCanBus
from nuscenes.eval.common.config import config_factory
from nuscenes.eval.common.loaders import load_gt
from nuscenes.eval.detection.data_classes import DetectionBox
from nuscenes.eval.detection.evaluate import DetectionEval
from nuscenes.map_expansion import arcline_path_utils
from nuscenes.map_expansion.map_api import NuScenesMap
from nuscenes.utils import splits
from nuscenes.utils.data_classes import LidarPointCloud, RadarPointCloud
from nuscenes.utils.geometry_utils import points_in_box, view_points


def save(file, content):
    file.write_text(json.dumps(content, default=lambda array: array.tolist()))


def detection(nusc, split, out):
    """The scores of the labels themselves, for each class that has a box within its range."""
    labels = load_gt(nusc, split, DetectionBox)
    results = {
        sample: [box.serialize() | {"detection_score": 0.9} for box in labels[sample]]
        for sample in labels.sample_tokens
    }
    save(out / "results.json", {"meta": {}, "results": results})
    config = config_factory("detection_cvpr_2019")
    evaluation = DetectionEval(nusc, config, str(out / "results.json"), split, str(out), verbose=False)
    metrics, _ = evaluation.evaluate()
    return {name: metrics.mean_dist_aps[name] for name in {box.detection_name for box in evaluation.gt_boxes.all}}


def sample_findings(nusc, sample, can, maps):
    scene = nusc.get("scene", sample["scene_token"])
    log, lidar = nusc.get("log", scene["log_token"]), nusc.get("sample_data", sample["data"]["LIDAR_TOP"])
    ego, road = nusc.get("ego_pose", lidar["ego_pose_token"]), maps[log["location"]]
    x, y, _ = ego["translation"]
    file, boxes, _ = nusc.get_sample_data(lidar["token"])
    points = LidarPointCloud.from_file(file).points[:3]
    lane = road.get_arcline_path(road.get_closest_lane(x, y))
    (*on_lane, _), _ = arcline_path_utils.project_pose_to_lane((x, y, 0), lane)
    _, shown, intrinsic = nusc.get_sample_data(sample["data"]["CAM_FRONT"])
    pixels, depths, _ = nusc.explorer.map_pointcloud_to_image(lidar["token"], sample["data"]["CAM_FRONT"])
    message = min(can.get_messages(scene["name"], "pose"), key=lambda row: abs(row["utime"] - sample["timestamp"]))
    return {
        "split": [name for name in ("train", "val") if scene["name"] in getattr(splits, name)],
        "points": [
            (int(points_in_box(box, points).sum()), nusc.get("sample_annotation", box.token)["num_lidar_pts"])
            for box in boxes
        ],
        "corners": {
            nusc.get("sample_annotation", box.token)["instance_token"]: view_points(box.corners(), intrinsic, True)[:2]
            for box in shown
        },
        "lidar": np.vstack([pixels[:2], depths]),
        "radar": RadarPointCloud.from_file_multisweep(nusc, sample, "RADAR_FRONT", "LIDAR_TOP")[0].nbr_points(),
        "on_mask": nusc.get("map", log["map_token"])["mask"].is_on_mask(x, y)[0],
        "on_road": [bool(road.layers_on_point(x, y)[layer]) for layer in ("drivable_area", "road_segment")],
        "off_lane": np.hypot(*np.subtract(on_lane, (x, y))),
        "off_can": np.linalg.norm(np.subtract(message["pos"], ego["translation"])),
    }


def draw(nusc, maps, out):
    scene = nusc.scene[0]
    sample, road = scene["last_sample_token"], maps[nusc.get("log", scene["log_token"])["location"]]
    plt.rcParams["savefig.dpi"] = plt.rcParams["figure.dpi"] = 60
    nusc.render_sample(sample, nsweeps=5, out_path=str(out / "sample.png"), verbose=False)
    nusc.render_pointcloud_in_image(sample, show_lidarseg=True, out_path=str(out / "lidar.png"), verbose=False)
    x, y, _ = nusc.get("ego_pose", nusc.get("sample", sample)["data"]["LIDAR_TOP"])["translation"]
    layers = [name for name in road.non_geometric_layers if name != "traffic_light"]
    masks = road.get_map_mask((x, y, 100, 100), 0, layers, (400, 400))  # render_map_patch fails under Shapely 2
    plt.imsave(out / "map.png", np.block([list(masks[:5]), list(masks[5:])]), origin="lower", cmap="gray")
    return dict(zip(layers, masks.mean(axis=(1, 2)), strict=True))


def main(root, out):
    nusc = NuScenes("v1.0-trainval", str(root), verbose=False)
    maps = {name: NuScenesMap(str(root), name) for name in {log["location"] for log in nusc.log}}
    findings = {
        "samples": [sample_findings(nusc, sample, NuScenesCanBus(str(root)), maps) for sample in nusc.sample],
        "precision": {split: detection(nusc, split, out) for split in ("train", "val")},
        "layers": draw(nusc, maps, out),
    }
    save(out / "findings.json", findings)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
