import itertools

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad

from roadcast import InputError, Renderer, Scene, Track
from roadcast.formats.opendrive import read_opendrive
from roadcast.scene import classes
from roadcast.scene.roadmap import union


def lane(number, kind="driving", body='<width sOffset="0" a="4"/>', extra=""):
    return f'<lane id="{number}" type="{kind}">{body}{extra}</lane>'


LEFT, RIGHT = lane(1), lane(-1)


def section(left=LEFT, right=RIGHT, s=0, centre=""):
    return f'<laneSection s="{s}"><left>{left}</left><center>{centre}</center><right>{right}</right></laneSection>'


def road(name=1, shape="<line/>", length=100, start=(0, 0, 0), lanes=None, extra="", attributes=""):
    x, y, heading = start
    geometry = f'<geometry s="0" x="{x}" y="{y}" hdg="{heading}" length="{length}">{shape}</geometry>'
    body = f"<planView>{geometry}</planView><lanes>{lanes or section()}</lanes>{extra}"
    return f'<road id="{name}" {attributes}>{body}</road>'


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("roads") / "my road.xodr"


@pytest.fixture(scope="module")
def read(file):
    def parts(*elements):
        file.write_text(f"<OpenDRIVE><header/>{''.join(elements)}</OpenDRIVE>")
        return read_opendrive(file)

    return parts


def by_id(road_map):
    return {lane.id: lane for lane in road_map.lanes}


def assert_follows(road_map, points, headings):
    """The right lane runs along a reference line, 2 m to its right, and the left one back."""
    for name, side in (("1/-1", -1), ("1/1", 1)):
        expected = (points + 2j * side * np.exp(1j * headings))[::-side]
        xy, centre = np.column_stack([expected.real, expected.imag]), by_id(road_map)[name].centre
        assert shapely.distance(shapely.LineString(centre), shapely.points(xy)).max() < 0.03
        assert np.allclose([centre[0], centre[-1]], xy[[0, -1]], atol=0.02)


curvatures = st.floats(-0.05, 0.05)
starts = st.tuples(st.floats(-5e6, 5e6), st.floats(-5e6, 5e6), st.floats(-7, 7))


@given(curvatures, curvatures, st.floats(5, 90), starts, st.sampled_from(["line", "arc", "spiral"]))
def test_lines_arcs_and_spirals_match_their_integrals(read, first, last, length, start, kind):
    first, last = {"line": (0, 0), "arc": (first, first), "spiral": (first, last)}[kind]

    def heading(s):
        return start[2] + first * s + (last - first) * s**2 / (2 * length)

    stations = np.linspace(0, length, 12)
    points = [quad(lambda s: np.exp(1j * heading(s)), 0, s, complex_func=True)[0] for s in stations]
    found = read(road(1, f'<{kind} curvature="{first}" curvStart="{first}" curvEnd="{last}"/>', length, start))
    assert_follows(found, complex(*start[:2]) + np.array(points), heading(stations))
    assert union(found.drivable).area == pytest.approx(8 * length, rel=0.01)


@given(st.floats(-0.01, 0.01), st.floats(-1e-4, 1e-4), st.floats(10, 60), starts)
def test_one_cubic_reads_the_same_in_all_three_spellings(read, c, d, reach, start):
    u = np.linspace(0, reach, 2000)
    points = u + 1j * (c * u**2 + d * u**3)
    length = np.abs(np.diff(points)).sum()
    shapes = [f'<poly3 a="0" b="0" c="{c}" d="{d}"/>']
    for name, k in (("normalized", reach), ("arcLength", reach / length)):
        shapes.append(
            f'<paramPoly3 aU="0" bU="{k}" cU="0" dU="0" aV="0" bV="0" cV="{c * k**2}" dV="{d * k**3}" pRange="{name}"/>'
        )
    for shape in shapes:
        headings = start[2] + np.arctan(2 * c * u + 3 * d * u**2)
        assert_follows(
            read(road(1, shape, length, start)), complex(*start[:2]) + points * np.exp(1j * start[2]), headings
        )


def test_offsets_widths_borders_and_lane_types(read):
    right = lane(-1, body='<width sOffset="0" a="3"/><width sOffset="50" a="3" b="0.02"/>') + lane(-2, "parking")
    left = lane(1, body='<border sOffset="0" a="4.5"/>') + lane(2, "sidewalk") + lane(3, "border")
    found = read(road(lanes='<laneOffset s="0" a="1"/>' + section(left, right)))
    assert found.lanes[0].centre == [(100, 2.75), (0, 2.75)]
    assert np.allclose(found.lanes[1].centre, [(0, -0.5), (50, -0.5), (100, -1)], rtol=0.01)
    assert union(found.drivable).bounds == pytest.approx((0, -7, 100, 4.5), abs=0.01)
    assert union(found.walkways).bounds == pytest.approx((0, 4.5, 100, 8.5), abs=0.01)
    assert found.setting == "town"


def test_left_hand_traffic_speeds_marks_and_setting(read):
    types = '<type s="0" type="rural"><speed max="50" unit="mph"/></type>'
    types += '<type s="60" type="town"><speed max="36" unit="km/h"/></type>'
    marks = '<roadMark sOffset="0" type="broken"/><roadMark sOffset="70" type="solid solid" color="yellow"/>'
    lanes = section(
        right=lane(-1, extra='<speed sOffset="0" max="8"/><roadMark type="solid"/>'), centre=lane(0, extra=marks)
    )
    found = read(road(lanes=lanes, extra=types, attributes='rule="LHT"'))
    assert (found.keep, found.setting) == ("left", "country")
    assert [(lane.centre, lane.speed_limit, lane.successors) for lane in found.lanes] == [
        ([(0, 2), (60, 2)], 22.352, ["1/1/2"]),
        ([(60, 2), (100, 2)], 10, []),
        ([(100, -2), (0, -2)], 8, []),
    ]
    assert [(line.kind, line.pattern, line.colour, line.points) for line in found.lines] == [
        ("divider", "dashed", "white", [(0, 0), (70, 0)]),
        ("divider", "double", "yellow", [(70, 0), (100, 0)]),
        ("edge", "solid", "white", [(0, -4), (100, -4)]),
    ]


@pytest.mark.parametrize("how", ["road", "connectingRoad", "linkedRoad", "unlinked"])
@pytest.mark.parametrize("contact", ["start", "end"])
def test_links_follow_the_direction_of_travel_and_their_ends_meet(read, how, contact):
    sign, gap = 1 if contact == "start" else -1, 0.1 if how == "unlinked" else 1
    onward = road(2, start=(100, gap, 0) if contact == "start" else (200, gap, np.pi))
    if how == "road":
        lanes = section(*(lane(n, extra=f'<link><successor id="{n * sign}"/></link>') for n in (1, -1)))
        first = road(
            lanes=lanes, extra=f'<link><successor elementType="road" elementId="2" contactPoint="{contact}"/></link>'
        )
    else:
        links = "".join(f'<laneLink from="{n}" to="{n * sign}"/>' for n in (1, -1))
        first = (
            road()
            + f'<junction id="9"><connection incomingRoad="1" {how}="2" contactPoint="{contact}">'
            + f"{links}</connection></junction>"
        )
    lanes = by_id(read(first, onward))
    joins = {(name, after) for name, lane in lanes.items() for after in lane.successors}
    assert joins == {("1/-1", f"2/{-sign}"), (f"2/{sign}", "1/1")}
    assert all(lanes[name].centre[-1] == lanes[after].centre[0] for name, after in joins)


def test_a_lane_that_opens_and_closes_branches_from_its_neighbour(read):
    def piece(s, width):
        onwards = '<link><successor id="{}"/></link>'
        return section(
            "", lane(-1, extra=onwards.format(-1)) + (width and lane(-2, body=width, extra=onwards.format(-2))), s
        )

    widths = {0: "", 20: '<width a="0" b="0.2"/>', 40: '<width a="4"/>', 60: '<width a="4" b="-0.2"/>', 80: ""}
    lanes = by_id(read(road(lanes="".join(itertools.starmap(piece, widths.items())))))
    assert lanes["1/-2"].centre == [(20, -2), *lanes["1/-2"].centre[1:-1], (80, -2)]
    assert shapely.LineString(lanes["1/-2"].centre).distance(shapely.Point(50, -6)) < 0.02
    assert lanes["1/-1"].successors == ["1/-1/2", "1/-2"]
    assert lanes["1/-2"].successors == lanes["1/-1/2"].successors == ["1/-1/3"]


def test_a_single_track_road_runs_both_ways(read):
    assert [lane.centre for lane in read(road(lanes=section("", lane(-1, "bidirectional")))).lanes] == [
        [(0, -2), (100, -2)],
        [(100, -2), (0, -2)],
    ]


def test_signals_hold_their_lanes_at_the_stop_line(read):
    signals = """<signals>
        <signal id="a" type="1000001" s="55" t="-2" orientation="+"/><signal type="294" s="50" t="0" orientation="+"/>
        <signal id="b" type="205" s="55" t="-6" orientation="+"/><signal id="c" type="206" s="3" t="5" orientation="-"/>
        <signal id="d" type="205" s="98" t="-6" orientation="+"><validity fromLane="0" toLane="0"/></signal>
    </signals>"""
    inside = '<signals><signalReference id="d" s="1" t="0" orientation="+"/></signals>'
    found = read(road(extra=signals), road(2, start=(100, 0, 0), extra=inside, attributes='junction="7"'))
    ends = [
        (s.kind, s.position, round(s.heading, 2), [by_id(found)[n].centre[-1] for n in s.lanes]) for s in found.signals
    ]
    assert ends == [
        ("stop", (3, 5), 3.14, [(0, 2)]),
        ("light", (55, -4.5), 0, [(50, -2)]),
        ("yield", (98, -6), 0, [(100, -2)]),
    ]
    assert [(line.kind, line.points) for line in found.lines] == [("stop", [(50, -4), (50, 0)])]


@pytest.mark.parametrize(("orientation", "last"), [("+", -1), ("-", -1), ("+", 1)], ids=["standard", "carla", "wide"])
def test_a_signals_lanes_outrank_an_orientation_that_contradicts_them(read, orientation, last):
    signals = f"""<signals>
        <signal id="a" type="1000001" s="55" t="-6" orientation="-"><validity fromLane="0" toLane="0"/></signal>
        <signalReference id="a" s="50" t="0" orientation="{orientation}"><validity fromLane="-1" toLane="{last}"/>
    </signalReference></signals>"""
    found = read(road(extra=signals))
    assert [[by_id(found)[name].centre[-1] for name in signal.lanes] for signal in found.signals] == [[(50, -2)]]


@pytest.mark.parametrize(
    "shape",
    [
        'length="8" width="3">',
        "><outline>"
        + "".join(f'<cornerLocal u="{u}" v="{v}"/>' for u, v in ((4, 1.5), (4, -1.5), (-4, -1.5), (-4, 1.5))),
        "><outline>"
        + "".join(f'<cornerRoad s="{s}" t="{t}"/>' for s, t in ((28.5, 4), (31.5, 4), (31.5, -4), (28.5, -4))),
    ],
    ids=["size", "local", "road"],
)
def test_crosswalks(read, shape):
    shape += "</outline>" * ("outline" in shape)
    found = read(road(extra=f'<objects><object type="crosswalk" s="30" t="0" hdg="1.5708" {shape}</object></objects>'))
    assert union(found.crossings).bounds == pytest.approx((28.5, -4, 31.5, 4), abs=0.01)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no lane to drive in"),
        ("<road", "not well-formed XML"),
        (road(length="nan"), 'road 1: <geometry length="nan">'),
        (road(length="1,5"), "is not a number"),
        (road(length=1e9), "limit of 500 km"),
        (road(length=-5), "negative length"),
        (road(start=(1e10, 0, 0)), "less than or equal to"),
        (road(shape="<nurbs/>"), "is none of line"),
        (road(shape="<arc/>"), "has no curvature"),
        (road(shape='<paramPoly3 aU="0" bU="1" cU="0" dU="0" aV="0" bV="0" cV="0" dV="0"/>'), "check its pRange"),
        (road(lanes=section(lane(1, body='<width a="3" d="5"/>'))), "more than 500 m"),
        (road(lanes=section(lane(-1))), "wrong side"),
        (road(extra='<type s="0"><speed max="5" unit="knots"/></type>'), "speed unit 'knots'"),
        (road(lanes=section() * 1001), "limit of 2,000 lanes"),
        (road() * 2, "same id"),
        ("<a/>" * 1_000_001, "1,000,000 tags"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_files_are_refused_by_name(read, file, content, message):
    with pytest.raises(InputError) as refusal:
        read(content)
    assert str(refusal.value).startswith(f"{file}: ")
    assert message in str(refusal.value)


def test_entities_other_formats_and_huge_files_are_refused(file):
    for content, message in (
        ('<!DOCTYPE a [<!ENTITY b "c">]><OpenDRIVE>&b;</OpenDRIVE>', "entities"),
        ("<OpenSCENARIO/>", "not OpenDRIVE"),
    ):
        file.write_text(content)
        with pytest.raises(InputError, match=message):
            read_opendrive(file)
    with file.open("wb") as sparse:
        sparse.truncate(65 * 2**20)
    with pytest.raises(InputError, match="64 MB"):
        read_opendrive(file)


def test_every_real_network_is_drivable_and_renders(data, front):
    dead_ends = {}
    for path in sorted((data / "roads").rglob("*.xodr")):
        found = read_opendrive(path)
        lanes, paved = by_id(found), union(found.drivable).buffer(0.05)
        shapely.prepare(paved)
        for lane in found.lanes:
            assert paved.contains(shapely.LineString(lane.centre)), (path, lane.id)
            for after in map(lanes.get, lane.successors):
                assert after.centre[0] == lane.centre[-1]
                (arriving,), (leaving,) = (
                    np.diff(ends, axis=0) @ [1, 1j] for ends in (lane.centre[-2:], after.centre[:2])
                )
                assert abs(np.angle(leaving / arriving)) < 0.1
        assert all(shapely.Polygon(hole).area > 4 for area in found.drivable for hole in area.holes)
        dead_ends[path.stem] = sum(not lane.successors for lane in found.lanes)
        (x, y), ahead = max(found.lanes, key=lambda lane: shapely.LineString(lane.centre).length).centre[:2]
        ego = Track(
            id="ego", category="car", size=(4, 2, 1.5), states=[[0, x, y, np.arctan2(ahead[1] - y, ahead[0] - x)]]
        )
        view = Renderer(Scene(map=found, tracks=[ego]), [front.scaled((112, 64))]).render(0).views[0]
        assert view.semantics[-1, 56] == classes.ROAD
    assert dead_ends.items() >= {"Town01": 0, "Town03": 2, "fabriksgatan": 4, "multi_intersections": 1}.items()
