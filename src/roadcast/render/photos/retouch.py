"""Painting an edit into a photo, so that whatever starts from the photo starts from the edited scene."""

import dataclasses

import cv2
import numpy as np
from jaxtyping import Bool, UInt8, UInt16

from roadcast.geometry import boxes, pose
from roadcast.geometry.camera import Camera
from roadcast.occupancy.owners import Box
from roadcast.render import labels
from roadcast.render.bodies import make_bodies
from roadcast.render.light import matched_to
from roadcast.render.photos.plates import fill_rows, with_shadows
from roadcast.render.photos.shot import Shot
from roadcast.render.tracer import Surfaces
from roadcast.render.world import Changes, World

Mask = Bool[np.ndarray, "height width"]
_RIM, _SHADOW = 0.1, 0.25  # of an outline's height: how far around it, and below it, is painted over
_KNOWN = 0.7  # the share of an agent's new outline that the photo must show for its looks to be kept


def retouch(shot: Shot, before: World, after: World, changed: Changes) -> Shot | None:
    """Paint these agents out where they were, and in where they are. None if the photo does not change."""
    gone = [name for name, (old, _) in changed.items() if _in_view(shot, old)]
    come = [name for name, (_, new) in changed.items() if _in_view(shot, new)]
    if not gone and not come:
        return None
    image, touched = shot.image.copy(), np.zeros(shot.image.shape[:2], bool)
    was = _survey(before, shot, shot.small_camera, hulls=True)[0] if gone else np.empty((0, 0), np.uint16)
    if gone:
        touched = _paint_out(image, shot, was, [before.agents.ids[name] + 1 for name in gone])
    after.light = matched_to(before.light, shot.small_image.reshape(-1, 1, 3))
    for name in come:
        number, (old, new) = after.agents.ids[name] + 1, changed[name]
        if old and new and name in gone:
            instances, surfaces = _survey(after, shot, shot.camera, hulls=True)
            mask, source = instances == number, was == before.agents.ids[name] + 1
            old_from_new = _from_unit(shot, old) @ np.linalg.inv(_from_unit(shot, new))
            if _carry(image, shot, mask, surfaces, old_from_new, source):
                touched |= mask
                continue
        instances, surfaces = _survey(after, shot, shot.camera, hulls=False)
        image[instances == number] = surfaces.colour[instances == number]
        touched |= instances == number
    depth = shot.depth
    if depth is not None:
        depth = depth * (cv2.resize(touched.astype(np.uint8), depth.shape[::-1]) == 0)
    return dataclasses.replace(shot, image=image, depth=depth)


def _from_unit(shot: Shot, box: Box) -> np.ndarray:
    """Takes the unit cube to the box, in the camera's frame."""
    return pose.invert(shot.world_from_camera) @ box.pose @ np.diag([*box.size, 1])


def _in_view(shot: Shot, box: Box | None) -> bool:
    if box is None:
        return False
    corners = pose.apply(_from_unit(shot, box), boxes.UNIT_CORNERS)
    return bool(boxes.project_segments(shot.small_camera, corners[boxes.EDGES])[1].any())


def _survey(
    world: World, shot: Shot, camera: Camera, hulls: bool
) -> tuple[UInt16[np.ndarray, "height width"], Surfaces]:
    moment = world.at(shot.time + shot.delay, make_bodies([], 0, 0), world.present(shot.time), hulls)
    surfaces = moment.look(camera, shot.world_from_camera, photos=True)
    return labels.instances(moment, surfaces), surfaces


def _paint_out(
    image: UInt8[np.ndarray, "height width 3"], shot: Shot, instances: np.ndarray, numbers: list[int]
) -> Mask:
    """Fill outlines, with their rims and the shadows under them, from their surroundings."""
    others, hole = (instances > 0) & ~np.isin(instances, numbers), with_shadows(instances, numbers, _RIM, _SHADOW)
    hole[others] = 0
    behind = cv2.resize(fill_rows(shot.small_image, (hole == 0) & ~others), shot.camera.size)
    share = cv2.resize(np.minimum(2 * cv2.blur(hole.astype(np.float32), (5, 5)), 1), shot.camera.size)[..., None]
    image[:] = share * behind + (1 - share) * image + 0.5
    return share[..., 0] > 0.5


def _carry(
    image: UInt8[np.ndarray, "height width 3"],
    shot: Shot,
    mask: Mask,
    surfaces: Surfaces,
    old_from_new: np.ndarray,
    source: Mask,
) -> bool:
    """Colour the mask from where its points lay before, if enough of them lay in `source`, a small picture."""
    rays = shot.camera.directions()[mask]
    points = pose.apply(old_from_new, rays * surfaces.depth[mask][:, None])
    if not len(points) or points[:, 2].min() < boxes.NEAR:
        return False
    pixels = shot.camera.project(points).round().astype(int)
    inside = ((pixels >= 0) & (pixels < shot.camera.size)).all(axis=1)
    x, y = pixels.clip(0, np.subtract(shot.camera.size, 1)).T
    if (inside & (cv2.resize(source.astype(np.uint8), shot.camera.size)[y, x] > 0)).mean() < _KNOWN:
        return False
    image[mask] = shot.image[y, x]
    return True
