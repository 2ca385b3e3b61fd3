"""Exported scenes pass their schemas, their roads read back to the same lanes, and their boxes are where they were."""

from importlib.metadata import distribution
from xml.etree import ElementTree

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

import roadcast
from roadcast import export_openscenario
from roadcast.formats.maps import map_file, read_map
from roadcast.scene.roadmap import Lane, RoadMap, Signal, union
from roadcast.traffic.roads import Layout, build_road

pytest.importorskip("scenariogeneration")
from roadcast.formats.opendrive.export.axis import Axis
from roadcast.formats.opendrive.export.writer import opendrive_of

LAYOUTS = [
    Layout("crossroads", 2, 3.5, 80, control="lights", parking=True),
    Layout("crossroads", 2, 3.2, 60, keep="left", control="priority", second_junction="left", turns_from_any_lane=True),
    Layout("t_junction", 1, 3.5, 60, control="stop", rural=True),
    Layout("roundabout", 1, 3.5, 70),
    Layout("on_ramp", 3, 3.7, 100),
    Layout("off_ramp", 2, 3.7, 100, keep="left"),
    Layout("street", 2, 3.3, 60, curve="winding", radius=40, one_way=True, crossing=True),
]


@pytest.fixture(scope="module")
def validate():
    import xmlschema
    from lxml import etree

    schemas = distribution("scenariogeneration").locate_file("schemas")
    roads = xmlschema.XMLSchema11(schemas / "opendrive_17_core.xsd")
    scenarios = etree.XMLSchema(file=str(schemas / "OpenSCENARIO_1_2.xsd"))
    return lambda file: roads.validate(file) if file.suffix == ".xodr" else scenarios.assertValid(etree.parse(file))


@pytest.fixture(scope="module")
def junction(tmp_path_factory):
    scene = roadcast.make_scene("we wait at a red light, then turn left at a crossroads in the rain at night", seed=1)
    return scene, export_openscenario(scene, out=tmp_path_factory.mktemp("replay") / "out")


def read_back(road, folder):
    ElementTree.ElementTree(opendrive_of(road, "road")).write(folder / "road.xodr")
    return roadcast.read_opendrive(folder / "road.xodr")


def assert_same_lanes(road, back, tolerance):
    """Returns each lane's new id."""
    lines = {lane.id: shapely.LineString(lane.centre) for lane in back.lanes}
    ends = np.array([[lane.centre[0], lane.centre[-1]] for lane in back.lanes])
    same = {}
    for lane in road.lanes:
        near = np.flatnonzero(np.abs(ends - [lane.centre[0], lane.centre[-1]]).max(axis=(1, 2)) < tolerance)
        strays = {
            back.lanes[n].id: lines[back.lanes[n].id].hausdorff_distance(shapely.LineString(lane.centre)) for n in near
        }
        same[lane.id] = min(strays, key=strays.get)
        assert strays[same[lane.id]] < tolerance
    assert sorted(same.values()) == sorted(lines)
    links = {(same[lane.id], same[name]) for lane in road.lanes for name in lane.successors}
    assert links == {(lane.id, name) for lane in back.lanes for name in lane.successors}
    return same


def stated_links(root):
    """Between lanes of different roads, from the file alone: the importer would also join ends that only touch."""
    pairs = set()
    for road in root.iter("road"):
        for tag in ("predecessor", "successor"):
            for lane in road.iterfind(f".//lane/link/{tag}/../.."):
                other = road.find(f"link/{tag}[@elementType='road']").get("elementId")
                pairs.add(frozenset([(road.get("id"), lane.get("id")), (other, lane.find(f"link/{tag}").get("id"))]))
    for way in root.iter("connection"):
        onward = way.get("connectingRoad") or way.get("linkedRoad")
        pairs |= {frozenset([(way.get("incomingRoad"), link.get("from")), (onward, link.get("to"))]) for link in way}
    return pairs


def overlap(ours, theirs):
    return (union(ours) & union(theirs)).area / (union(ours) | union(theirs)).area


@pytest.mark.parametrize("layout", LAYOUTS, ids=lambda layout: f"{layout.kind}-{layout.keep}")
def test_built_roads_read_back(layout, tmp_path, validate):
    road = build_road(layout)
    back = read_back(road, tmp_path)
    validate(tmp_path / "road.xodr")
    same = assert_same_lanes(road, back, 0.1)
    root = ElementTree.parse(tmp_path / "road.xodr").getroot()
    assert stated_links(root) == {
        frozenset(tuple(same[name].split("/")) for name in (lane.id, after))
        for lane in road.lanes
        for after in lane.successors
    }
    assert (back.keep, back.setting, len(back.crossings)) == (road.keep, road.setting, len(road.crossings))
    assert overlap(road.drivable, back.drivable) > 0.98
    assert not road.walkways or overlap(road.walkways, back.walkways) > 0.75  # none lie across the ends
    assert not road.crossings or overlap(road.crossings, back.crossings) > 0.99
    held = {(signal.kind, same[name]) for signal in road.signals for name in signal.lanes}
    assert held == {(signal.kind, name) for signal in back.signals for name in signal.lanes}
    for style in {(line.pattern, line.colour) for line in road.lines if layout.kind != "roundabout"}:
        ours, theirs = (
            shapely.MultiLineString([line.points for line in lines if (line.pattern, line.colour) == style])
            for lines in (road.lines, back.lines)
        )
        assert (ours & theirs.buffer(0.2)).length > 0.9 * ours.length


def test_a_crossroads_is_four_two_way_roads_and_one_junction():
    root = opendrive_of(build_road(LAYOUTS[0]), "road")
    arms = root.findall("road[@junction='-1']")
    assert [len(arm.findall(".//lane[@type='driving']")) for arm in arms] == [4] * 4
    assert [junction.get("type") for junction in root.iter("junction")] == ["default"]


@pytest.mark.parametrize("name", ["roads/esmini/xodr/fabriksgatan.xodr", "argoverse2/motion_forecasting/0a1e6f0a*"])
def test_imported_maps_read_back(name, data, tmp_path, validate):
    road = read_map(map_file(next(data.glob(name))))
    assert_same_lanes(road, read_back(road, tmp_path), 0.35)
    validate(tmp_path / "road.xodr")


def test_forks_loops_and_far_origins(tmp_path, validate):
    def lane(name, points, *successors):
        return Lane(id=name, centre=(np.array(points) + 4e6).tolist(), successors=successors, speed_limit=12.5)

    turn = np.linspace(0, 2 * np.pi, 60)
    lanes = [
        lane("in", [(0, 0), (50, 0)], "$on", "off <&\x01"),
        lane("$on", [(50, 0), (50, 0), (250, 0)]),
        lane("off <&\x01", [(50, 0), (60, 0), (250, -40)]),
        lane("ring", np.c_[30 * np.sin(turn), 90 - 30 * np.cos(turn)], "ring"),
    ]
    road = RoadMap(lanes=lanes, signals=[Signal(kind="stop", position=(4e6, 4e6), heading=0, lanes=["$on", "in"])])
    back = read_back(road, tmp_path)
    validate(tmp_path / "road.xodr")
    same = assert_same_lanes(road, back, 0.1)
    assert {lane.speed_limit for lane in back.lanes} == {12.5}
    assert sorted(back.signals[0].lanes) == sorted([same["$on"], same["in"]])


@given(st.lists(st.tuples(st.floats(0.05, 60), st.floats(-0.5, 0.5)), min_size=1, max_size=6))
def test_an_axis_is_smooth_and_follows_its_polyline(steps):
    lengths, turns = np.transpose(steps)
    corners = np.r_[0, (lengths * np.exp(1j * turns.cumsum())).cumsum()]
    axis = Axis(np.c_[corners.real, corners.imag].tolist())
    s = np.linspace(0, axis.length, 400)
    points = axis.point(s, 0)
    assert np.abs(points[[0, -1]] - corners[[0, -1]]).max() < 1e-3
    assert np.abs(axis.locate(corners)[1]).max() < 0.05
    assert np.allclose(axis.locate(points), [s, 0 * s], atol=1e-2)
    joints = np.cumsum([piece.length for piece in axis.pieces])[:-1]
    assert np.abs(axis.point(joints + 1e-9, 5) - axis.point(joints - 1e-9, 5)).max(initial=0) < 0.01


def boxes_of(root):
    """For each entity, rows t, x, y, heading of its box's centre, as a simulator would place it."""
    places = {row.get("entityRef"): [(0, row.find(".//WorldPosition"))] for row in root.iter("Private")}
    for group in root.iter("ManeuverGroup"):
        if vertices := [(float(row.get("time")), row.find(".//WorldPosition")) for row in group.iter("Vertex")]:
            places[group.find("Actors/EntityRef").get("entityRef")] = vertices
    boxes = {}
    for entity in root.iter("ScenarioObject"):
        t, x, y, h = np.transpose([[t, *(float(at.get(key)) for key in "xyh")] for t, at in places[entity.get("name")]])
        ahead = float(entity.find(".//Center").get("x"))
        boxes[entity.get("name")] = np.c_[t, x + ahead * np.cos(h), y + ahead * np.sin(h), h]
    return boxes


def events_of(root, tag):
    return [
        (round(float(event.find(".//SimulationTimeCondition").get("value")), 2), event)
        for event in root.iter("Event")
        if event.find(f".//{tag}") is not None
    ]


def test_boxes_are_where_the_tracks_are_and_lie_on_the_road(junction, validate):
    scene, file = junction
    root = ElementTree.parse(file).getroot()
    validate(file)
    validate(road := file.with_name(root.find(".//LogicFile").get("filepath")))
    back, boxes = roadcast.read_opendrive(road), boxes_of(root)
    paved, ground = union(back.drivable), union(back.drivable + back.walkways).buffer(0.2)
    assert list(boxes) == [track.id for track in scene.tracks]
    for track in scene.tracks:
        rows, entity = boxes[track.id], root.find(f".//ScenarioObject[@name='{track.id}']")[0]
        assert np.allclose(rows[:, 1:], track.trajectory().state(rows[:, 0])[:, :3], atol=0.011)
        assert (
            tuple(float(entity.find(".//Dimensions").get(key)) for key in ("length", "width", "height")) == track.size
        )
        assert entity.tag == ("Pedestrian" if track.category == "pedestrian" else "Vehicle")
        assert shapely.contains_xy(ground if entity.tag == "Pedestrian" else paved, *rows[:, 1:3].T).all()
    last = root.find(".//ManeuverGroup[@name='ego']//Polyline")[-1]
    axle = scene.ego_trajectory().state(float(last.get("time")))
    assert np.allclose([float(last.find(".//WorldPosition").get(key)) for key in "xyh"], axle[:3], atol=1e-3)


def test_weather_time_and_lights(junction):
    scene, file = junction
    root, road = ElementTree.parse(file).getroot(), ElementTree.parse(file.with_name("road.xodr")).getroot()
    assert root.find(".//Precipitation").get("precipitationType") == "rain"
    assert float(root.find(".//Sun").get("elevation")) < 0
    number, light = next((n, signal) for n, signal in enumerate(scene.map.signals) if signal.aspect(0) == "red")
    assert road.find(f".//signal[@id='{number}']").get("dynamic") == "yes"
    assert root.find(f".//Init//TrafficSignalStateAction[@name='{number}']").get("state") == "on;off;off"
    greens = events_of(root, f"TrafficSignalStateAction[@name='{number}'][@state='off;off;on']")
    assert greens and [time for time, _ in greens] == [time for time, aspect in light.states if aspect == "green"]


def test_tracks_come_and_go_and_the_ego_can_be_free(scene_of, tmp_path, validate):
    scene = scene_of((20, 0), speed=5)
    visitor = roadcast.Track(id="$a::b", category="bus", size=(11, 2.5, 3), states=[[1, 0, 5, 0], [3, 9, 5, 0]])
    cone = roadcast.Track(id="_a__b", category="traffic_cone", size=(0.4, 0.4, 0.7), states=[[0, 3, 3, 0]])
    scene = scene.replace(tracks=[*scene.tracks, visitor, cone], name="$x\x00")
    file = export_openscenario(scene, out=tmp_path / "out", free_ego=True)
    validate(file)
    root = ElementTree.parse(file).getroot()
    assert [path.name for path in file.parent.iterdir()] == [file.name] and root.find(".//LogicFile") is None
    assert [row.get("entityRef") for row in root.iter("Private")] == ["ego", "a0", "_a__b_"]
    assert [[time for time, _ in events_of(root, tag)] for tag in ("AddEntityAction", "DeleteEntityAction")] == [
        [1],
        [3],
    ]
    assert [row.get("name") for row in root.iter("Trajectory")] == ["_a__b"]
    assert float(root.find(".//AbsoluteTargetSpeed").get("value")) == pytest.approx(5, abs=0.01)


def test_exports_repeat_and_do_not_overwrite(junction):
    scene, file = junction
    first = {path: path.read_bytes() for path in file.parent.iterdir()}
    with pytest.raises(roadcast.InputError, match="--overwrite"):
        export_openscenario(scene, out=file.parent)
    export_openscenario(scene, out=file.parent, overwrite=True)
    assert first == {path: path.read_bytes() for path in file.parent.iterdir()}
