import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roadcast import Camera, Renderer
from roadcast.evaluation.pixels import psnr
from roadcast.geometry import rig
from roadcast.geometry.camera import fit
from roadcast.geometry.trajectory import Trajectory
from roadcast.render.photos.exposure import adaptation, exposed, exposures
from roadcast.render.photos.shot import Shot
from roadcast.render.voxelise import voxelise
from roadcast.render.world import Grid
from roadcast.scene.classes import FREE, ROAD
from roadcast.scene.roadmap import RoadMap


def photograph(scene, cameras, with_depth=False):
    views = Renderer(scene, [camera.scaled((896, 512)) for camera in cameras]).render(0).views
    return [
        Shot(view.draft, view.camera, 0, view.world_from_camera, view.depth if with_depth else None) for view in views
    ]


def unknown(scene):
    return scene.replace(tracks=[scene.ego], map=RoadMap())


@pytest.mark.parametrize("lens", [(0, 0, 0, 0, 0), (-0.25, 0.06, 0, 0, 0)])
def test_the_first_draft_is_the_photo(street, front, lens):
    camera = Camera(**{**dict(front), "distortion": lens})
    shots = photograph(street, [camera])
    view = Renderer(unknown(street), [camera], shots).render(0).views[0]
    assert psnr(view.draft, fit(shots[0].image, camera.size)) > 32
    assert view.seen.mean() > 0.95


@given(st.floats(0.6, 1.6))
def test_an_exposure_keeps_black_white_and_the_order_of_levels(gain):
    levels = exposed(np.arange(256, dtype=np.uint8).reshape(1, -1, 1).repeat(3, axis=2), gain)[0, :, 0].astype(int)
    assert (np.diff(levels) >= 0).all()
    assert (levels[0], levels[100], levels[255]) == (0, pytest.approx(100 * gain, abs=0.51), 255)


@pytest.mark.parametrize(("before", "now", "gain"), [(120, 100, 1.2), (120, 150, 0.8), (120, 0, 1.5), (30, 15, 1)])
def test_a_camera_adapts_within_its_means(before, now, gain):
    assert adaptation(*(np.full((4, 4, 3), level, np.uint8) for level in (before, now))) == pytest.approx(gain, 0.01)


def test_exposure_is_reckoned_from_a_cameras_own_latest_photo(street, front):
    """Each photo is brighter in its middle, which grows as the car drives on. The output shows only the middle rows."""
    scene, camera = unknown(street), front.resized((448, 128))
    image = np.full((256, 448, 3), 100, np.uint8)
    image[:40], image[64:192, 150:300] = 20, 220
    poses = scene.ego_trajectory().pose(np.array([0, 2.0])) @ front.ego_from_camera
    shots = [Shot(image, front, 0, poses[0]), Shot(image // 4 * 3, front, 2, poses[1])]
    renderer = Renderer(scene, [camera, rig.NUSCENES[4].resized((64, 32))], shots)
    gains = [[view.exposure for view in renderer.render(time).views] for time in (0, 1.5, 2)]
    assert [gains[0][0], gains[2][0]] == pytest.approx([1, 1], abs=0.03)
    assert gains[1][0] < 0.95
    assert {other for _, other in gains} == {1}


def test_better_geometry_gives_a_better_draft(street, front):
    empty = street.replace(tracks=[street.ego])
    truth = Renderer(empty, [front]).render(0.6).views[0]
    shots, bare = photograph(empty, [front]), unknown(empty)
    labels = voxelise(Renderer(empty, []).world.at(0))
    renderers = {
        "estimate": Renderer(bare, [front], shots),
        "depth": Renderer(bare, [front], photograph(empty, [front], with_depth=True)),
        "grid": Renderer(bare, [front], shots, [Grid(0, bare.ego_trajectory().pose(0), lambda: labels)]),
    }
    views = {name: renderer.render(0.6).views[0] for name, renderer in renderers.items()}
    scores = {name: psnr(view.draft, truth.draft) for name, view in views.items()}
    assert scores["depth"] > scores["estimate"] + 2
    assert scores["estimate"] > psnr(fit(shots[0].image, front.size), truth.draft) + 1
    upright = (truth.semantics > ROAD + 3) & (truth.semantics != FREE) & (views["grid"].semantics == truth.semantics)
    errors = {name: np.median(np.abs(view.depth - truth.depth)[upright]) for name, view in views.items()}
    assert errors["depth"] < errors["grid"] < errors["estimate"] / 2


def test_a_photographed_car_moves_with_its_track_and_leaves_no_ghost(scene_of, front):
    scene = scene_of((12, 2.5, 8.0))
    (shot,) = photograph(scene, [front])
    before, after = (Renderer(scene, [front]).render(time).views[0].instances == 1 for time in (0, 1.5))
    shot.image[(before.repeat(2, axis=0).repeat(2, axis=1))] = (255, 0, 255)
    draft = Renderer(scene, [front], [shot]).render(1.5).views[0].draft.astype(int)
    magenta = (draft[..., 0] - draft[..., 1] > 150) & (draft[..., 2] - draft[..., 1] > 150)
    assert magenta[after].mean() > 0.8
    assert magenta[before & ~after].mean() < 0.05


@pytest.mark.parametrize(("speed", "stays"), [(0.0, True), (8.0, False)])
def test_only_a_standing_car_keeps_its_shadow_on_the_road(scene_of, front, speed, stays):
    scene = scene_of((12, 0, speed))
    (shot,) = photograph(scene, [front])
    rows, columns = np.nonzero(Renderer(scene, [front], [shot]).render(0).views[0].instances == 1)
    below, middle = rows.max() + 4, int(columns.mean())
    shot.image[2 * below - 4 : 2 * below + 2, 2 * middle - 20 : 2 * middle + 20] = (255, 0, 255)
    red, green, _ = Renderer(scene, [front], [shot]).render(1.5).views[0].draft[below, middle].astype(int)
    assert (red - green > 60) == stays


def test_what_leaves_the_photo_is_filled_and_marked(street, front):
    scene = unknown(street).steered(Trajectory.preset("left", 6, 8))
    cameras = [camera.resized((224, 128)) for camera in rig.NUSCENES]
    for renderer in (Renderer(scene, chosen, photograph(street, [front])) for chosen in (cameras, cameras[1:2])):
        views = renderer.render(6).views
        assert all((view.draft.max(axis=-1) < 8).mean() < 0.001 and view.draft.std() > 10 for view in views)
        assert views[0].seen.mean() < 0.3


def test_exposure_is_read_from_the_overlaps(street):
    shots = photograph(street, rig.NUSCENES)
    shots[1].image[:] = shots[1].image * 0.7
    found = exposures(shots)
    assert found["CAM_FRONT"] / found["CAM_FRONT_LEFT"] == pytest.approx(0.7, abs=0.08)


def test_sky_is_found(street, front):
    (shot,) = photograph(street, [front])
    sky = Renderer(street, [shot.small_camera]).render(0).views[0].semantics == FREE
    assert (shot.sky & sky).sum() / (shot.sky | sky).sum() > 0.6
