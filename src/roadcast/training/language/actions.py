"""Ways to say each manoeuvre, in the notation of `templates`. `<target>` names the agent that it is aimed at."""

from typing import Any, NamedTuple


class Action(NamedTuple):
    call: str
    words: str
    arguments: dict[str, Any] = {}  # noqa: RUF012


_JUNCTION = "{junction|intersection}"
_KERB = "{kerb|curb|roadside|side of the road|shoulder}"
_ROAD = "the {road|street}"
_FROM = "{from|from|from|coming from} {the|the|our} <side>"
_WARY = "[suddenly|suddenly|unexpectedly|abruptly]"

CRUISE = Action(
    "cruise",
    "{drive~|drive~|cruise~|travel~|move~|roll~|go~|head~} {along|straight ahead|forward|steadily|at <speed>|at <speed>"
    "|along at <speed>|at a {steady|constant} {speed|<speed>}|for <seconds>|at <speed> for <seconds>}"
    "|{keep~|hold~|maintain~} {a steady speed|a speed of <speed>|the lane}|do~ <speed>|keep~ going|drive~|cruise~",
)
BRAKE = Action(
    "brake",
    "{brake~|brake~|brake~|slow~ down|slow~ down|slow~|decelerate~|reduce~ speed|apply~ the brakes} [<force>]"
    "|{slow~|slow~ down|brake~|decelerate~|drop~|ease~ off} to <speed>|brake~",
)
SLAM = Action(
    "brake",
    "{slam~|stamp~|jam~|stand~} on the brakes|hit~ the brakes [hard]|brake~ suddenly|suddenly {brake~|slow~ down}"
    "|{do~|make~|perform~} {an emergency|a hard|a sudden} {brake|braking manoeuvre}",
    {"force": "hard"},
)
STOP = Action(
    "stop",
    "{stop~|stop~|halt~} [<force>]|{come~|brake~|slow~|roll~} [<force>] to a {stop|halt|standstill|complete stop"
    "|full stop}",
)
STOP_DEAD = Action(
    "stop",
    "{make~|do~|perform~} {an emergency|a sudden} stop|stop~ {dead|suddenly|short}|suddenly stop~|screech~ to a halt",
    {"force": "hard"},
)
ACCELERATE = Action(
    "accelerate",
    "{accelerate~|accelerate~|speed~ up|speed~ up|pick~ up speed|gain~ speed} {|||<force>|to <speed>|to <speed>|away}"
    "|go~ faster|pull~ ahead|speed~ {off|away}|step~ on the gas",
)
CHANGE_LANE = Action(
    "change_lane",
    "{change~|change~|switch~} {lane|lanes} {||to the <side>|to the <side>|<side>}"
    "|{move~|move~ over|change~|shift~|get~|switch~|merge~|pull~} {to|into} the {<side>|<side>|<side>-hand|next} lane"
    "|{make~|perform~|do~} a {lane change [to the <side>]|<side> lane change}|move~ {over|one lane} to the <side>",
)
SWERVE = Action(
    "swerve", "{swerve~|swerve~|swerve~|veer~|weave~|jink~|drift~|dodge~} {|<side>|to the <side>|<side> and back}"
)
PARK = Action(
    "park",
    f"{{park~|pull~ over|pull~ over|pull~ in|pull~ up}} {{||on the <side>|to the <side>|at the {_KERB}}} [and stop~]",
)
U_TURN = Action("u_turn", "{make~|do~|perform~|pull~} a {U-turn|u-turn|U turn}|turn~ {around|round|back}|double~ back")
REVERSE = Action(
    "reverse", "{reverse~|reverse~|back~ up|{roll~|drive~|move~} backwards} [<distance>|for <distance>|a little]"
)
WAIT = Action(
    "wait", "{wait~|wait~|pause~|stand~ still|sit~ still|stay~ put|remain~ stationary} [for <seconds>|<seconds>]"
)
START = Action(
    "start",
    "{start~|move~ off|set~ off|drive~ off|pull~ away|start~ moving|get~ going|drive~ on|carry~ on} [again"
    "|from a standstill]",
)
PULL_OUT = Action(
    "pull_out",
    f"pull~ out [from the {_KERB}|of a parking {{space|spot|bay}}|from the <side>|into traffic|into the lane]"
    f"|leave~ {{the {_KERB}|a parking {{space|spot}}}} [on the <side>]|pull~ away from the {_KERB}",
)
DRIVE = Action("drive", "{weave~|thread~} through [the] traffic|drive~ freely|change~ lanes as needed")
TURN = Action(
    "turn",
    "{turn~ <direction>|turn~ <direction>|turn~ to the <direction>|{make~|take~|hang~} a <direction> [turn]"
    "|go~ <direction>"
    f"|make~ {{a|an unprotected}} <direction> turn}} [at the {_JUNCTION}|at the next {_JUNCTION}|into a side street]",
)
STRAIGHT = Action(
    "turn",
    f"{{go~|drive~|continue~|carry~ on|head~}} straight {{through|across|over|on at|at}} the {_JUNCTION}"
    f"|cross~ the {_JUNCTION}",
    {"direction": "straight"},
)
STOP_AT_LINE = Action(
    "stop_at_line", "{stop~|stop~|wait~|halt~|come~ to a stop|pull~ up} at the {line|stop line|" + _JUNCTION + "}"
)
STOP_AT_RED = Action("stop_at_line", "{stop~|stop~|wait~|halt~|pull~ up} {at|for} {a|the} red light")
RUN_RED = Action(
    "run_red_light",
    "{run~|run~|jump~|ignore~|{blow~|go~|drive~|speed~} through} {a|the} {red light|red light|red light|red"
    "|red signal}",
)
MERGE = Action(
    "merge",
    "{merge~ onto|join~|enter~|get~ on} the {highway|motorway|freeway} [from the {ramp|on-ramp|slip road}]"
    "|{merge~|merge~ in|join~|come~ in} from {the|an} {on-ramp|entry ramp|on ramp}|merge~ from the slip road",
)
EXIT = Action(
    "exit",
    "take~ the {exit|next exit|off-ramp|exit ramp}|{leave~|exit~|get~ off|come~ off} the {highway|motorway"
    "|freeway} [by the off-ramp|at the exit]",
)

_AHEAD = "{in front of|ahead of} <target>"
CUT_IN = Action(
    "cut_in",
    f"{_WARY} {{cut~ in|cut~ in|cut~ in|cut~ in {_AHEAD}|cut~ <target> {{off|up}}|{{squeeze~|push~|swerve~|pull~"
    f"|dive~|barge~}} in {_AHEAD}"
    f"|cut~ {_AHEAD}}} {{|{_FROM}|{_FROM}|from the <side> lane}} {{|||||with a gap of <gap>}}",
)
CUT_INTO_OURS = Action(
    "cut_in",
    f"{_WARY} {{cut~|merge~|move~|swerve~|squeeze~|change~|push~}} into our lane [{_FROM}|{_FROM}"
    "|from the <side> lane]",
)
CUT_OUT = Action(
    "cut_out", f"{_WARY} {{cut~ out|cut~ out|leave~ our lane|{{dart~|swerve~|move~}} out of our lane}} [to the <side>]"
)
OVERTAKE = Action(
    "overtake",
    "{overtake~|overtake~|overtake~|pass~|pass~|{go~|get~|drive~|speed~|zoom~|fly~} past|{go~|drive~} around} <target> "
    "[on the <side>] {||||and {move~|pull~} back in|and return~ to the lane}",
)
FOLLOW = Action(
    "follow",
    "{follow~|follow~|follow~|trail~|tail~|{stay~|drive~|keep~|sit~} behind} <target> [at <gap>"
    "|at a distance of <gap>|for <seconds>]",
)
TAILGATE = Action(
    "follow", "tailgate~ <target>|follow~ <target> {closely|too closely}|drive~ right behind <target>", {"gap": 4}
)
YIELD = Action("yield", "{yield~|give~ way} to <target>|let~ <target> {pass|go first|through|go by}")
COLLIDE = Action(
    "collide",
    "{hit~|strike~|rear-end~|rear-end~|collide~ with|{crash~|run~|smash~|bump~|slam~} into [the back of]} <target>",
)
_APPROACH = (
    "{come~|drive~|head~|travel~} {towards|toward} us [in the {opposite|other|oncoming} lane]|come~ the other way"
    "|{approach~|come~} {from the opposite direction|in the oncoming lane}|{pass~|go~ by"
    "|pass~ us} in the opposite {direction|lane}"
)
ONCOMING = Action("oncoming", _APPROACH)
TURN_ACROSS = Action("turn", "turn~ <direction> {across our path|in front of us|across us}")
DRIFT_ACROSS = Action("swerve", "{drift~|swerve~|veer~|stray~} {into our lane|over the centre line}")
WRONG_WAY = Action(
    "wrong_way",
    "{drive~|go~|come~ at us|come~ towards us|head~} {the wrong way|against the traffic"
    "|on the wrong side of the road} [in our lane]"
    "|come~ {head-on|straight at us} in our lane",
)
CROSS_TRAFFIC = Action(
    "cross_traffic",
    f"{{cross~|cross~|{{drive~|go~|pass~|shoot~}} {{through|across}}|enter~}} the {_JUNCTION} {{|{_FROM}|{_FROM}"
    "|from <across>} [in front of us]"
    f"|cross~ {{our path|in front of us|ahead of us}} [{_FROM}|from <across>]|come~ out of a side {{road"
    "|street} [on the <side>]",
)
RUN_RED_FROM = Action("run_red_light", f"{{{RUN_RED.words}}} {{|{_FROM}|{_FROM}}}")
WALK_ALONG = Action(
    "walk_along",
    "{walk~|walk~|stroll~|wander~|jog~|amble~} {{along|on|down} the {pavement|sidewalk|footpath} [on the <side>"
    "|on our <side>]"
    "|{along|on} the <side> {pavement|sidewalk|side of the road}|{beside|alongside|along} the road}",
)
WALK_TOWARDS = Action(
    "walk_along",
    "{walk~|stroll~|come~} {towards|toward} us {on|along} the [<side>] {pavement|sidewalk}",
    {"towards_ego": True},
)
CROSS = Action(
    "cross",
    f"{{cross~ {_ROAD}|cross~ {_ROAD}|cross~|{{walk~|go~|move~|wander~}} across {_ROAD}|jaywalk~|step~ into {_ROAD}}} "
    f"[in front of us|ahead of us|ahead] {{||{_FROM}|{_FROM}|from <across>|towards the <away>}}",
)
DART_OUT = Action(
    "dart_out",
    f"{{{_WARY} {{dart~|run~|dash~|jump~|rush~|bolt~|leap~}} {{out|out|into {_ROAD}|out into {_ROAD}"
    "|out in front of us|into our path}"
    f"|suddenly {{step~ out|step~ into {_ROAD}|appear~}}}} [{_FROM}]",
)
DART_FROM_BEHIND = Action(
    "dart_out",
    f"{_WARY} {{{{dart~|run~|dash~|jump~|step~|come~|walk~}} out|emerge~|appear~"
    f"|run~ into {_ROAD}}} from behind <target> [on the <side>]",
)
STOP_FOR = Action(
    "stop", "{stop~|stop~|halt~|come~ to a stop|pull~ up} [<force>] {for|for|behind|before|in front of} <target>"
)
BRAKE_FOR = Action("brake", "{brake~|slow~ down|slow~} [<force>] {for|for|behind|because of|to avoid} <target>")
SWERVE_ROUND = Action(
    "swerve",
    "{swerve~|swerve~|veer~|steer~} [<side>|to the <side>] {around|round|to avoid|to miss} <target>|{dodge~"
    "|avoid~} <target>",
)

CHANGES = (
    BRAKE, BRAKE, SLAM, STOP, STOP_DEAD, ACCELERATE, ACCELERATE, CHANGE_LANE, CHANGE_LANE, SWERVE, PARK, U_TURN, TURN,
    TURN,
)  # fmt: skip
ON_THE_MOVE = (CRUISE, CRUISE, *CHANGES)
FROM_REST = (WAIT, START, START, START, REVERSE)
REACTIONS = (BRAKE, BRAKE, BRAKE, SLAM, SLAM, STOP, STOP, STOP_DEAD, SWERVE, SWERVE, CHANGE_LANE)
OPENINGS = (*ON_THE_MOVE, START, REVERSE, PULL_OUT, WAIT, MERGE, EXIT, STRAIGHT, STOP_AT_LINE)
TOWARDS_EGO = (
    CUT_IN, CUT_IN, CUT_IN, CUT_INTO_OURS, CUT_OUT, OVERTAKE, OVERTAKE, FOLLOW, TAILGATE, YIELD, COLLIDE, ONCOMING,
    ONCOMING, WRONG_WAY, CROSS_TRAFFIC, CROSS_TRAFFIC, RUN_RED_FROM, RUN_RED_FROM, PULL_OUT, MERGE,
)  # fmt: skip
AT_A_VEHICLE = (OVERTAKE, OVERTAKE, OVERTAKE, FOLLOW, FOLLOW, FOLLOW, TAILGATE, YIELD, COLLIDE, CUT_IN)
AT_AN_OBSTACLE = (STOP_FOR, STOP_FOR, BRAKE_FOR, SWERVE_ROUND, SWERVE_ROUND, OVERTAKE)
WALKING = (CROSS, CROSS, CROSS, DART_OUT, DART_OUT, DART_FROM_BEHIND, WALK_ALONG, WALK_ALONG, WALK_TOWARDS)
