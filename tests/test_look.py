"""Weather, lamps, signals, the countryside and the bird's-eye view."""

import numpy as np
import pytest
import shapely

import roadcast
from roadcast import Renderer, Track
from roadcast.formats.video import read_video
from roadcast.render import birdseye
from roadcast.render.precipitation import Precipitation
from roadcast.scene import classes
from roadcast.scene.roadmap import Lane, RoadMap, Signal, areas_of

ROAD = RoadMap(drivable=areas_of(shapely.box(-300, -2, 300, 6)), lanes=[Lane(id="a", centre=[(-300, 0), (28, 0)])])
COUNTRY = ROAD.model_copy(update={"setting": "country"})


@pytest.fixture
def see(front):
    return lambda scene, time=0.0: Renderer(scene, [front]).render(time).views[0]


def patch(view, point, radius=1):
    """The mean colour around a point of the world."""
    x, y = view.camera.project((np.linalg.inv(view.world_from_camera) @ [*point, 1])[:3]).round().astype(int)
    return view.draft[y - radius : y + radius + 1, x - radius : x + radius + 1].mean(axis=(0, 1))


def with_agent(scene, states, category="car", size=(4.5, 1.9, 1.5), **fields):
    return scene.replace(tracks=[scene.ego, Track(id="x", category=category, size=size, states=states, **fields)])


def with_signal(scene, **fields):
    return scene.replace(map=ROAD.model_copy(update={"signals": [Signal(position=(31.7, -2.6), **fields)]}))


def red_pixels(view, where):
    red, green, blue = view.draft[where].astype(int).T
    return int(((red > 200) & (red - green > 80) & (red - blue > 80)).sum())


@pytest.mark.parametrize("weather", ["rain", "snow"])
def test_rain_and_snow_fall_repeatably_before_a_standing_camera(see, scene_of, weather):
    scene = scene_of(map=ROAD, weather=weather)
    first, again, later = (see(scene, time).draft.astype(int) for time in (1, 1, 1.1))
    assert (first == again).all()
    assert 0.02 < (np.abs(first - later).max(axis=-1) > 12).mean() < 0.3
    assert (see(scene.replace(weather="fog"), 1).draft == see(scene.replace(weather="fog"), 1.1).draft).all()


def test_flakes_drift_down_from_frame_to_frame():
    snow = Precipitation("snow", 4)
    step = snow.places(2.1) - snow.places(2.0)
    assert (step[:, 2] < 0).all()
    assert np.linalg.norm(step, axis=1).max() < 0.25


def test_headlights_light_the_road_and_a_wet_one_mirrors_them(see, scene_of):
    night = scene_of(map=COUNTRY, time_of_day="night")
    crossing = with_agent(night, [[0, 45, 14, -np.pi / 2], [1, 45, 9, -np.pi / 2]])
    assert patch(see(crossing), (45, 4, 0), 0).mean() > patch(see(night), (45, 4, 0), 0).mean() + 20
    oncoming = [[0, 25, 3.5, np.pi], [1, 15, 3.5, np.pi]]
    gains = []
    for scene in (night, night.replace(weather="rain")):
        mirror_image = (22.75, 3.5 - 0.66, -0.75)
        gains.append((patch(see(with_agent(scene, oncoming)), mirror_image) - patch(see(scene), mirror_image)).mean())
    assert gains[1] > gains[0] + 40


def test_street_lamps_make_pools(scene_of, front):
    renderer = Renderer(scene_of(map=ROAD, time_of_day="night"), [front.model_copy(update={"translation": (0, 0, 6)})])
    pools = renderer.render(0).moment.stage.pools
    kerb = pools.cells[40:-40, round((-2 - renderer.world.origin[1] - pools.corner[1]) / 0.75), 0]
    assert kerb.max() > 4 * kerb.min() > 0


def test_a_hidden_lamp_does_not_glow(see, scene_of):
    wall = scene_of((10, 0), category="others", size=(1, 8, 5), map=COUNTRY, weather="fog", time_of_day="night")
    behind = Track(id="x", category="car", size=(4.5, 1.9, 1.5), states=[[0, 14, 0, 0], [5, 40, 0, 0]])
    alone, hiding = see(wall), see(wall.replace(tracks=[*wall.tracks, behind]))
    assert (patch(alone, (11.75, 0, 0.75), 25) == patch(hiding, (11.75, 0, 0.75), 25)).all()


@pytest.mark.parametrize("time_of_day", ["day", "night"])
def test_brake_lights_show_while_braking_and_standing(see, scene_of, time_of_day):
    times = np.arange(0, 5, 0.1)
    slowing = np.clip(times - 1, 0, 2)
    states = np.column_stack([times, 10 + 4 * np.minimum(times, 3) - slowing**2, 0 * times, 0 * times])
    scene = with_agent(scene_of(map=ROAD, time_of_day=time_of_day), states.tolist(), colour=(20, 20, 20))
    views = [see(scene, time) for time in (0.5, 2, 4.5)]
    cruising, braking, standing = (((view.draft[..., 0] > 245) & (view.instances == 1)).sum() for view in views)
    assert min(braking, standing) > 20 + 3 * cruising


def test_lights_stay_off_when_parked_and_at_the_end_of_a_track(see, scene_of):
    night = scene_of(map=ROAD, time_of_day="night")
    waiting, parked = (see(with_agent(night, [[0, 15, y, 0]], colour=(20, 20, 20))) for y in (0, 4))
    assert red_pixels(waiting, waiting.instances == 1) > 20
    assert red_pixels(parked, parked.instances == 1) == 0
    agents = Renderer(scene_of((10, 0, 9)), []).world.agents
    assert not any(agents.at(time, [0])[0]["braking"][0] for time in (0, 4.9, 5))


@pytest.mark.parametrize("setting", [ROAD, COUNTRY], ids=["town", "country"])
@pytest.mark.parametrize("place", [(18, 0), (33, 0), (18, 3.5), (33, 3.5)])
def test_a_truck_stands_out_on_a_rainy_night(see, scene_of, setting, place):
    scene = scene_of(
        (*place, 10), category="truck", size=(15, 2.5, 3.9), map=setting, weather="rain", time_of_day="night"
    )
    view = see(scene)
    assert view.draft[view.instances == 1].mean() > view.draft[view.semantics == classes.FREE].mean() + 20
    assert red_pixels(view, view.instances == 1) > 10


def test_a_traffic_light_shows_its_state_only_to_the_traffic_it_faces(see, scene_of):
    states = [(0, "red"), (1, "green"), (2, "amber")]
    facing, away = (with_signal(scene_of(), kind="light", heading=heading, states=states) for heading in (0, np.pi))
    red, green, amber = (patch(see(facing, time), (31.6, -2.6, z)) for time, z in ((0, 3.92), (1, 3.0), (2, 3.47)))
    assert red[0] > 200 > 130 > red[1]
    assert green[1] > 200 > 110 > green[0]
    assert amber[0] > 220 > amber[1] > 140 > amber[2]
    assert (see(facing, 0).depth == see(facing, 1).depth).all()
    assert (see(away, 0).draft == see(away, 1).draft).all()


@pytest.mark.parametrize("kind", ["stop", "yield"])
def test_nothing_hides_a_sign_at_30_metres(see, scene_of, kind):
    for seed in range(6):
        view = see(with_signal(scene_of(seed=seed), kind=kind, heading=0))
        sign = (np.abs(view.depth - 30) < 0.2) & (view.semantics == classes.MANMADE)
        red, green, _ = view.draft[sign].astype(int).T
        assert (red > green + 60).sum() > 35


def test_a_track_has_the_colour_that_it_asks_for(see, scene_of):
    for category, size in (("car", (4.5, 1.9, 1.5)), ("truck", (7, 2.4, 3)), ("truck", (14, 2.5, 4))):
        for colour in np.eye(3, dtype=int) * 200:
            view = see(with_agent(scene_of(), [[0, 20, 0, 1.5]], category, size, colour=tuple(colour.tolist())))
            assert view.draft[view.instances == 1].mean(axis=0).argmax() == colour.argmax()


def test_a_van_is_boxier_than_a_car_and_long_trucks_fill_their_boxes(see, scene_of):
    def outline(category, size):
        view = see(with_agent(scene_of(map=COUNTRY), [[0, 25, 0, np.pi / 2]], category, size))
        left, top, right, bottom = view.boxes[0].box
        return (view.instances[top:bottom, left:right] == 1).mean(), (right - left) / view.camera.intrinsics[0]

    assert outline("car", (5.1, 2, 2))[0] > outline("car", (4.9, 2, 2))[0] + 0.02
    for length in (10, 12, 16):
        assert outline("truck", (length, 2.5, 4))[1] == pytest.approx(length / 22.05, rel=0.03)


def test_the_country_has_fields_and_trees(see, scene_of):
    town, country = (np.bincount(see(scene_of(map=road)).semantics.ravel(), minlength=18) for road in (ROAD, COUNTRY))
    assert country[classes.SIDEWALK] == 0 < town[classes.SIDEWALK]
    assert country[classes.MANMADE] < town[classes.MANMADE] / 20
    assert country[classes.VEGETATION] > 500


@pytest.mark.parametrize("heading", [0, 2.2])
def test_the_birds_eye_view_follows_the_ego(heading):
    def at(ahead, left):
        place = (9000 + 4e6j) + complex(ahead, left) * np.exp(1j * heading)
        return place.real, place.imag

    def pixel(ahead, left):
        return tuple(picture[round(0.68 * 400 - 5 * (ahead - 198.7) - 0.5), round(149.5 - 5 * left)])

    outline = shapely.Polygon([at(-50, -3), at(900, -3), at(900, 9), at(-50, 9)])
    light = Signal(kind="light", position=at(230, -5), heading=heading, states=[(0, "red"), (19, "green")])
    tracks = [
        Track(id="ego", category="car", size=(4.1, 1.8, 1.5), states=[[t, *at(10 * t, 0), heading] for t in (0, 30)]),
        Track(id="lorry", category="truck", size=(12, 2.5, 3.5), states=[[0, *at(220, 5), heading]]),
    ]
    scene = roadcast.Scene(tracks=tracks, map=RoadMap(drivable=areas_of(outline), signals=[light]))
    view = birdseye.BirdsEye(Renderer(scene, []).world, (300, 400), metres=80)
    view.draw(0)
    picture = view.draw(20)
    assert pixel(199, 0) == birdseye.EGO_COLOUR
    assert pixel(215, 0) == birdseye.PATH_COLOUR
    assert pixel(230, -5) == birdseye.ASPECT_COLOURS["green"]
    assert pixel(216, 5) == tuple(classes.PALETTE[classes.CLASSES.index("truck")])
    assert max(pixel(224.2, 5)) < 40  # the arrow at its front
    assert len({pixel(190, 5), pixel(190, -5), pixel(190, -20)}) == 3


@pytest.mark.parametrize(("cars", "size", "shape"), [([], (64, 48), (48, 64)), ([(9, 0)], (65, 49), (48, 100))])
def test_the_overview_has_a_birds_eye_view_if_there_is_something_to_show(tmp_path, scene_of, cars, size, shape):
    run = roadcast.generate(
        scene=scene_of(*cars), out=tmp_path / "run", model="draft", rig="front", size=size, frames=2
    )
    assert next(read_video(run.folder / "video.mp4"))[1]().shape[:2] == shape
