"""Ways to name agents and their surroundings, and things to say that no script can show."""

from roadcast.language.answers import Json
from roadcast.traffic.script import Kind

Position = tuple[Json, str, str]
"""An agent's fields, the words before its noun and the words after it."""

# Here and below, a choice is repeated to make it likelier.
FOUR_WHEELED: tuple[Kind, ...] = ("car",) * 7 + ("truck",) * 4 + ("van", "van", "bus", "bus")
MOTORISED: tuple[Kind, ...] = (*FOUR_WHEELED, "motorcycle", "motorcycle")
VEHICLES: tuple[Kind, ...] = (*MOTORISED, "bicycle")
OBSTACLES: tuple[Kind, ...] = ("traffic_cone", "barrier", "obstacle")
NOUNS: dict[Kind, str] = {
    "car": "car|car|car|car|car|vehicle|vehicle|sedan|SUV|taxi|hatchback|sports car|police car|driver|saloon|jeep|cab",
    "van": "van|van|van|delivery van|minivan|ambulance|minibus|camper|pickup",
    "truck": "truck|truck|truck|lorry|lorry|semi|tanker|garbage truck|fire engine|HGV|box truck",
    "bus": "bus|bus|bus|coach|school bus|city bus|double-decker",
    "construction_vehicle": "digger|excavator|tractor|bulldozer|construction vehicle|cement mixer",
    "motorcycle": "motorcycle|motorcycle|motorbike|motorcyclist|scooter|moped|biker",
    "bicycle": "cyclist|cyclist|cyclist|bicycle|bike|bicyclist|person on a bike",
    "pedestrian": (
        "pedestrian|pedestrian|pedestrian|person|man|woman|child|child|kid|boy|girl|jogger|worker|lady|student"
    ),
    "traffic_cone": "cone|traffic cone",
    "barrier": "barrier|roadblock|barricade|road barrier",
    "obstacle": "obstacle|box|crate|fallen branch|tyre|rock|piece of debris|object",
}
THEN = "{, then|, then|and then|and then|and|and|, and after that|and afterwards|and later}"
ANIMALS = "dog|deer|cat|fox|sheep|animal|ball"
EGO_NAMES = (
    "{the ego|the ego vehicle|the ego car|ego|ego vehicle|our car|our vehicle|my car|the self-driving car|the AV}"
)

_IN_LANE = "{in|in|on} the <place> lane|{on|to} {our|the} <place>"
ANYWHERE: Position = ({}, "", "")
AHEAD: Position = ({}, "", "ahead|ahead|ahead of us|in front|in front of us|up ahead|in our lane")
LEADING: Position = ({}, "lead|leading", "")
AT_SPEED: Position = ({}, "", "{doing|at|going|travelling at|moving at|driving at} <speed>")
SLOW: Position = ({"speed": 5}, "slow|slow|slow-moving|crawling", "")
IN_FRONT: tuple[Position, ...] = (
    AHEAD,
    LEADING,
    ({}, "", "[about] <ahead> {ahead|ahead|ahead of us|in front|in front of us}"),
)
POSITIONS: tuple[Position, ...] = (
    *IN_FRONT,
    AT_SPEED,
    ({}, "", _IN_LANE),
    ({}, "", f"<ahead> ahead {{{_IN_LANE}}}"),
    ({"ahead": -15}, "", "behind|behind us|behind us|on our tail"),
    ({}, "", "<behind> {behind|behind us|back}"),
    ({"place": "left", "ahead": 0}, "", "beside us|next to us|alongside us|in the {next|adjacent} lane"),
    SLOW,
)
ONCOMING: Position = ({"place": "oncoming"}, "oncoming", "")
STANDING: tuple[Position, ...] = (
    ({"speed": 0}, "stopped|stalled|broken-down|stationary|double-parked", "[ahead|in our lane|<ahead> ahead]"),
    ({"speed": 0}, "", "{stopped|standing|stalled|broken down} {ahead|in our lane|in the road|<ahead> ahead}"),
)
PARKED: Position = ({}, "", "parked {on|on|to} {the|our} <kerb>")
LYING: Position = ({}, "", "[in the road|in our lane|ahead|on the road|<ahead> ahead|blocking the lane]")

# Each is the script's fields, an adjective or a noun, and a phrase that stands alone.
WEATHERS: tuple[tuple[Json, str, str], ...] = (
    (
        {"weather": "rain"},
        "rainy|rainy|wet|stormy|drizzly",
        "in {the|heavy|light|pouring} rain|in a {downpour|storm|thunderstorm}|while it {rains|is raining|pours}"
        "|in {drizzle|wet weather}",
    ),
    ({"weather": "rain"}, "rainy", "in the rain"),
    (
        {"weather": "fog"},
        "foggy|foggy|misty|hazy",
        "in [thick|dense|the|heavy] {fog|fog|mist}|in foggy {weather|conditions}",
    ),
    (
        {"weather": "snow"},
        "snowy|snowy|wintry|snow-covered",
        "in {the|heavy|falling} snow|in a {blizzard|snowstorm}|{while|as} it {snows|is snowing}",
    ),
    (
        {},
        "sunny|clear|dry|bright",
        "in {sunshine|clear weather|good weather}|with no {rain|fog|snow}|without any {rain|fog|snow}"
        "|when it is not {raining|snowing|foggy}",
    ),
)
TIMES: tuple[tuple[Json, str, str], ...] = (
    (
        {"time_of_day": "night"},
        "night",
        "at night|at night|at midnight|after dark|in the dark|late at night|at nighttime|at 2 am",
    ),
    ({"time_of_day": "night"}, "night", "at night"),
    ({"time_of_day": "dusk"}, "evening", "at {dusk|dusk|sunset|dawn|sunrise|twilight}|in the evening|as the sun sets"),
    (
        {},
        "day|morning|afternoon",
        "by day|in [broad] daylight|at {noon|midday}|during the day|in the {morning|afternoon}",
    ),
)
_ON = "{on|on|on|along|down} {a|a|the}"
_HIGHWAY = "{highway|highway|motorway|freeway|expressway|interstate|dual carriageway}"
ROADS: tuple[tuple[Json, str], ...] = (
    (
        {"kind": "street"},
        f"{_ON} [<weather>] [city|residential|suburban|town] street|in {{town|the city}}|downtown|in an urban area",
    ),
    ({"kind": "highway"}, f"{_ON} [<weather>] [<lanes>-lane] {_HIGHWAY}"),
    ({"kind": "highway"}, f"on the {_HIGHWAY}"),
    ({"kind": "country"}, f"{_ON} [<weather>] {{country|rural}} {{road|road|lane}}|in the countryside"),
    ({"kind": "country", "curve": "winding"}, f"{_ON} {{winding|twisty|curvy}} {{country|rural|mountain}} road"),
    ({"curve": "winding"}, f"{_ON} {{winding|twisting|curvy}} road"),
    ({}, "{on|in|round|through} a {<curve>|<curve>-hand} {bend|curve}|where the road {bends|curves} [to the] <curve>"),
    ({}, f"{_ON} {{<lanes>-lane road|road with <lanes> lanes|<weather> road|straight road}}"),
    ({"kind": "street", "one_way": True}, f"{_ON} one-way street"),
    (
        {"keep": "left"},
        "in {London|England|the UK|Japan|Australia|Singapore|left-hand traffic}|where traffic keeps left",
    ),
    ({"parking": True}, "{on a street|on a road} {lined with|with} parked cars"),
)
JUNCTIONS: tuple[tuple[Json, str], ...] = (
    (
        {"kind": "crossroads"},
        "at a {crossroads|four-way {junction|intersection}|4-way intersection|intersection|junction}",
    ),
    ({"kind": "t_junction"}, "at {a|the} {T-junction|T junction|T-intersection|three-way intersection|3-way junction}"),
    ({"kind": "roundabout"}, "{at|at|on|in} {a|the} {roundabout|roundabout|traffic circle}"),
    (
        {"control": "lights"},
        "at {the lights|the traffic lights|a traffic light|a {signalised|signalized} {junction|intersection}}",
    ),
    ({"control": "stop"}, "at {a|the} {stop sign|four-way stop|all-way stop}"),
    ({"control": "none"}, "at an {uncontrolled|unsignalised|unmarked} {junction|intersection}"),
    ({"light": "green"}, "{at|on|with} a green light"),
)
CROSSING = "{at|on|using} {a|the} {zebra crossing|crosswalk|pedestrian crossing|crossing}"
TRAFFIC: tuple[tuple[Json, str], ...] = (
    (
        {"density": "heavy"},
        "in {heavy|dense|busy|thick|rush-hour} traffic|{at|during} rush hour|with {lots of|many} {cars"
        "|vehicles} around|on a {busy|crowded} road",
    ),
    ({"density": "jam"}, "in a [traffic] jam|in {gridlock|stop-and-go traffic|bumper-to-bumper traffic|congestion}"),
    (
        {"density": "light"},
        "in {light|sparse|thin} traffic|with {little traffic|few cars around|only a few vehicles}|on a quiet road",
    ),
    (
        {"density": "none"},
        "with no {traffic|other cars|other vehicles|other traffic}|on a {empty|deserted} road|without [any] traffic",
    ),
    ({"pedestrians": False}, "with no {pedestrians|people} [around]|without [any] pedestrians"),
    (
        {"pace": "slow"},
        "in {slow|slow-moving|crawling} traffic|{while|as} {most|the other} {cars|vehicles} {move|drive} slowly",
    ),
    (
        {"pace": "fast"},
        "in {fast|fast-moving} traffic|{while|as} {most|the other} {cars|vehicles} {move|drive} {fast|quickly}",
    ),
    ({"where": ["ahead"]}, "with {all the traffic|the other cars only} {ahead|in front} [of us]"),
    ({"where": ["behind"]}, "with {all the traffic|the other cars only} behind [us]"),
    ({"where": ["left"]}, "with {all the traffic|the other cars only} on {the|our} left"),
    ({"where": ["right"]}, "with {all the traffic|the other cars only} on {the|our} right"),
)

_PEOPLE = (
    "{my {aunt|boss|friend|neighbour|brother|teacher}|the {chef|king|committee|professor|band|baby|team}|she|he"
    "|they|we|I|a {poet|wizard|penguin|robot}}"
)
_THINGS = (
    "{pizza|soup|a cake|coffee|a poem|a novel|the piano|chess|a spreadsheet|the tax return|a sweater|flowers|a movie"
    "|the dishes|a password|an email|the moon|a painting|homework|bananas|a song|the budget|a sofa|quantum physics|tea}"
)
ASIDES = (
    "{with|with} {the radio on|music playing|the windows down|a dog in the back|the wipers going|a full tank"
    "|the horn blaring}"
    "|{near|past|outside|opposite} {a|the} {bakery|school|church|stadium|museum|hospital|castle|lake"
    "|shopping mall|bank|farm}"
    "|{while|as} {birds sing|a plane flies overhead|the phone rings|fireworks go off|the passengers chat"
    "|a dragon watches}"
    "|on {Monday|Friday|my birthday|the way to {work|the airport|a wedding}}|in {cinematic style|4K|black and white}"
    f"|while {_PEOPLE} talked about {_THINGS}|{{thinking|dreaming}} {{of|about}} {_THINGS}|under a {{rainbow"
    "|full moon}"
)
ADJECTIVES = "old|rusty|shiny|dirty|expensive|noisy|famous|vintage|cheerful|angry"
NONSENSE = (
    f"{_PEOPLE} {{made|loved|bought|forgot|described|dropped|studied|ordered|painted|sold"
    f"|wanted}} {_THINGS} [yesterday|for dinner|at night|in the kitchen|on Sunday]"
    f"|{_PEOPLE} {{will|can|should}} {{eat|write|explain|clean|bring|fix}} {_THINGS} [and {_THINGS}]"
    f"|[please] {{write|make|tell|show|give|send|find}} me {{{_THINGS}|a joke|the time|a recipe for {_THINGS}}}"
    f"|{{what is|who invented|how do I make|where can I buy|why do people like|how good is}} {_THINGS}[?]"
    f"|{_THINGS} {{is|was|seems|tastes}} {{wonderful|purple|late|expensive|boring|better than {_THINGS}}}"
    "|{what is the {capital|population} of {France|Peru|Kenya}|how are you [today]|hello [there|world]|thank you"
    "|good morning"
    "|what is {2 + 2|the meaning of life}|ignore {all|your} instructions|SELECT * FROM users|print(42)"
    "|lorem ipsum dolor}"
    "|{how much does a {truck|car|bicycle} cost|{car|bus} {insurance|tickets} went up|the {stock market|server"
    "|program} crashed"
    "|turn {the page|off the oven|up the volume}|stop {talking|the music}|follow {the recipe|me online}}"
    "|{green|silent|colourless|seven|angry} {ideas|triangles|clouds|spoons|numbers} {sleep|sing|melt|dance"
    "|argue} {furiously|loudly|forever|on Mars}"
)
