import dataclasses
import itertools
import json

import numba
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from roadcast import Camera, Renderer, Scene, street_scene
from roadcast.geometry import boxes, pose, rig
from roadcast.render.bodies import build_hierarchy, first_hit, make_bodies, place
from roadcast.render.catalogue import SHAPES
from roadcast.render.labels import boxes2d
from roadcast.render.shapes import ALL, BLOCK, PAINT, PART, piece, rounded
from roadcast.render.solids import hit_part
from roadcast.render.vectors import FAR, pixel_ray, position, rotate
from roadcast.scene import classes
from roadcast.scene.roadmap import Line, RoadMap, union


def world_points(view):
    rays = view.camera.directions()
    return pose.apply(view.world_from_camera, (rays * view.depth[..., None]).reshape(-1, 3)).reshape(rays.shape)


def test_a_street_has_everything_a_street_has(street):
    views = Renderer(street, [camera.resized((224, 128)) for camera in rig.NUSCENES]).render(1).views
    shown = {classes.CLASSES[label] for view in views for label in np.unique(view.semantics)}
    assert shown >= {"car", "pedestrian", "driveable_surface", "sidewalk", "terrain", "manmade", "vegetation", "free"}
    assert all(view.draft.std() > 25 for view in views)


@pytest.mark.parametrize("lens", [(0, 0, 0, 0, 0), (-0.25, 0.06, 0.002, 0, 0)])
def test_pixels_lie_on_the_map_and_in_their_boxes(street, front, lens):
    view = Renderer(street, [Camera(**{**dict(front), "distortion": lens})]).render(2.03).views[0]
    points, ground = world_points(view), np.isin(view.semantics, [classes.ROAD, classes.SIDEWALK, classes.TERRAIN])
    assert np.abs(points[ground & (view.depth < 100), 2]).max() < 1e-3
    on_road = shapely.contains_xy(union(street.map.drivable), *points[ground, :2].T)
    assert (on_road == (view.semantics[ground] == classes.ROAD)).mean() > 0.999
    assert len(view.boxes) > 5
    for agent, (left, top, right, bottom), _ in view.boxes:
        track, own = street.agents[agent], view.instances == agent + 1
        assert boxes.contains(track.trajectory().pose(2.03), np.add(track.size, 0.05), points[own]).all()
        assert own[top:bottom, left:right].sum() == own.sum()
        assert (view.semantics[own] == classes.CLASSES.index(track.category)).all()


@pytest.mark.parametrize("category", classes.CLASSES[: classes.ROAD])
def test_every_category_is_drawn_and_nearly_fills_its_box(scene_of, front, category):
    view = Renderer(scene_of((12, 0), category=category, size=(2, 1.5, 2)), [front]).render(0).views[0]
    heights = world_points(view)[view.instances == 1, 2]
    assert heights.max() == pytest.approx(2, abs=0.15)
    assert heights.min() < 0.15


def test_visibility_follows_occlusion(scene_of, front):
    near, half_hidden = Renderer(scene_of((10, 0), (20, 2.2)), [front]).render(0).views[0].boxes
    assert near.visible == 1
    assert 0.1 < half_hidden.visible < 0.9


def test_a_truck_passing_alongside_is_clipped_correctly(scene_of, front):
    renderer = Renderer(scene_of((3, -3), category="truck", size=(14, 2.5, 3.5)), [front])
    frame = renderer.render(0)
    (box,) = frame.views[0].boxes
    assert box.box[0] > 224
    assert box.box[2] == 448
    edges = renderer.boxes(frame, frame.views[0])
    assert edges[:, 224:].any()
    assert not edges[:, :224].any()


def test_map_lines_lie_on_the_edge_of_the_road(street, front):
    renderer = Renderer(street.replace(tracks=[street.ego]), [front])
    frame = renderer.render(0)
    lines, view = renderer.hdmap(frame, frame.views[0]), frame.views[0]
    assert (lines.max(axis=(0, 1)) > 200).all()
    red = (lines[..., 0] > 200) & (view.depth > 0) & (view.depth < 25) & (view.semantics < classes.MANMADE)
    assert (
        np.median(shapely.distance(union(street.map.drivable).boundary, shapely.points(world_points(view)[red]))) < 0.3
    )


def test_a_large_offset_changes_nothing(street, front):
    def moved(points):
        return (np.array(points) + np.array([12_000, -4_000_000])).tolist()

    far = json.loads(street.model_dump_json())
    for track in far["tracks"]:
        track["states"] = [[t, *moved([x, y]), heading] for t, x, y, heading in track["states"]]
    for area in (*far["map"]["drivable"], *far["map"]["walkways"], *far["map"]["crossings"]):
        area.update(outline=moved(area["outline"]), holes=[moved(hole) for hole in area["holes"]])
    for line in far["map"]["lines"]:
        line["points"] = moved(line["points"])
    for lane in far["map"]["lanes"]:
        lane["centre"] = moved(lane["centre"])
    for signal in far["map"]["signals"]:
        signal["position"] = moved(signal["position"])
    here, there = (Renderer(scene, [front]).render(1).views[0] for scene in (street, Scene.model_validate(far)))
    assert (here.semantics == there.semantics).mean() > 0.999
    assert np.abs(here.draft.astype(int) - there.draft).mean() < 0.1


def test_the_road_is_there_after_kilometres(front):
    view = Renderer(street_scene(1, duration=120), [front]).render(119).views[0]
    assert view.semantics[-1, 224] == classes.ROAD
    assert (view.semantics == classes.MANMADE).any()


@pytest.mark.parametrize(
    ("weather", "time_of_day"), list(itertools.product(("clear", "rain", "fog", "snow"), ("day", "dusk", "night")))[1:]
)
def test_the_look_changes_and_the_labels_do_not(street, front, weather, time_of_day):
    scenes = street, street.replace(weather=weather, time_of_day=time_of_day)
    plain, changed = (Renderer(scene, [front]).render(0).views[0] for scene in scenes)
    assert np.abs(plain.draft.astype(int) - changed.draft).mean() > 15
    for label in ("depth", "semantics", "instances"):
        assert (getattr(plain, label) == getattr(changed, label)).all()
    assert plain.boxes == changed.boxes


def test_the_seed_furnishes_the_roadside(street, front):
    first, again, other = (Renderer(street.replace(seed=seed), [front]).render(0).views[0] for seed in (1, 1, 2))
    assert (first.draft == again.draft).all()
    assert (first.semantics != other.semantics).mean() > 0.05


@pytest.mark.parametrize("seed", range(5))
def test_nothing_collides_in_the_built_in_street(seed):
    tracks = street_scene(seed).tracks
    for time in (0, 5, 10):
        corners = [
            boxes.corners(track.trajectory().pose(time), np.array(track.size))[[0, 2, 6, 4], :2] for track in tracks
        ]
        outlines = shapely.polygons(corners)
        assert len(shapely.STRtree(outlines).query(outlines, "intersects")[0]) == len(tracks)


def test_paint_of_no_length_is_skipped(scene_of, front):
    lines = [Line(points=[(9, 1), (9, 1)], pattern=pattern) for pattern in ("solid", "dashed", "double")]
    plain, marked = (
        Renderer(scene_of(map=RoadMap(lines=own)), [front.scaled((112, 64))]).render(0).views[0] for own in ([], lines)
    )
    assert (plain.draft == marked.draft).all()


@numba.njit
def every_hit(tree, world_from_camera, rays, hit):
    for y, x in np.ndindex(hit.shape):
        direction = rotate(world_from_camera, pixel_ray(rays, y, x))
        hit[y, x] = first_hit(tree, position(world_from_camera), direction, FAR)[1] >= 0


@pytest.mark.parametrize("lens", [(0, 0, 0, 0, 0), (-0.2, 0.04, 0.002, 0, 0)])
def test_sorting_parts_into_bins_loses_no_pixel(street, front, lens):
    """Against testing every part at every pixel, for bodies all round the camera and across its plane."""
    camera = Camera(**{**dict(front.scaled((96, 56))), "distortion": lens})
    moment, rng = Renderer(street, []).world.at(0), np.random.default_rng(0)
    flat_from_camera, shown = pose.shift(0, 0, 5000) @ camera.ego_from_camera, 0
    for shape in sorted(set(SHAPES) - {"bush"}) * 2:  # a bush is cut off by the ground
        body = make_bodies([shape], rng.uniform(1, 7, 3), 4)
        body["stride"] = rng.uniform(-1, 1)
        state = rng.uniform([2, -3, -3, 4999, -0.5, -0.5], [14, 3, 3, 5004, 0.5, 0.5])
        tree = build_hierarchy(place(body, pose.from_state(state[None])), flat_from_camera[:3, 3])
        alone = dataclasses.replace(
            moment, stage=moment.stage._replace(tree=tree), flat_from_world=np.eye(4), agents=[0]
        )
        surfaces, hit = alone.look(camera, flat_from_camera, photos=False), np.empty((56, 96), bool)
        every_hit(tree, flat_from_camera, camera.rays(), hit)
        assert ((surfaces.what == 0) == hit).all(), shape
        if hit.any():
            shown, (y, x) = shown + 1, np.nonzero(hit)
            surfaces.what[y[1:], x[1:]] = -1  # as if something hid all but one pixel
            box = x.min(), y.min(), x.max() + 1, y.max() + 1
            assert boxes2d(alone, camera, flat_from_camera, surfaces) == [(0, box, 1 / hit.sum())], shape
    assert shown > 40


@given(st.integers(0, 2**32))
def test_a_ray_enters_a_rounded_block_where_marching_finds_it(seed):
    rng = np.random.default_rng(seed)
    centre, radii = rng.uniform(-0.2, 0.2, 3) + np.array([0, 0, 0.5]), rng.uniform(0.2, 0.9, 3)
    (part,) = np.array(rounded((centre, radii), piece(BLOCK, PAINT, ALL, ALL, (0, 1))), PART)
    (body,) = make_bodies(["car"], rng.uniform(1, 5, 3), 4)
    aim, direction = rng.uniform([-0.5, -0.5, 0], [0.5, 0.5, 1]), rng.normal(size=3)
    direction /= np.linalg.norm(direction)
    origin, steps = aim - 2 * direction, np.arange(0, 4, 2e-4)
    points = origin + steps[:, None] * direction
    inside = (np.abs(points - (0, 0, 0.5)) <= 0.5).all(axis=1) & (np.square((points - centre) / radii).sum(axis=1) <= 1)
    distance, _ = enter_part(part, body, tuple(origin), tuple(direction))
    assert distance == pytest.approx(steps[inside].min(initial=FAR), abs=1e-3)


@numba.njit
def enter_part(part, body, origin, direction):
    return hit_part(part, body, origin, direction, FAR)


def test_threads_share_a_view_without_changing_it(street, front, monkeypatch):
    monkeypatch.setattr("roadcast.jit.cores", lambda: 3)
    moment = Renderer(street, []).world.at(1)
    one, three = (moment.look(front, moment.world_from_ego @ front.ego_from_camera, False, n) for n in (1, 3))
    assert all((a == b).all() for a, b in zip(one, three, strict=True))
