"""The built-in reader's English: for each tag, the phrases that mean each value.

A phrase is a regular expression over lower-case words. `~` stands for a verb's or noun's endings.
The longest match wins, and then the first.
"""

from typing import get_args

from roadcast.traffic.script import Colour

_SIDE = r"(?P<side>left|right)(?: hand)?"
_NUMBER = r"(?P<number>\d+(?:\.\d+)?)"
_ROAD = r"(?:road|street|roadway|carriageway|lane)"
_LIGHT = r"(?:traffic |stop )?(?:light|signal)s?"
_BRANDS = (
    "tesla|bmw|beemer|audi|toyota|honda|ford|nissan|mercedes|merc|volvo|subaru|dodge caravan|prius|volkswagen|vw"
    "|chevy|chevrolet|porsche|ferrari|lamborghini|mustang|corvette|camry|corolla|civic|fiesta|golf|mini"
    "|(?:land|range) rover|lexus|kia|hyundai|mazda|fiat|peugeot|renault|skoda|jaguar|cadillac|buick|f ?150|uber|lyft"
    "|waymo"
)

PARTIES = {
    "ego": r"we|us|i|me|you|ourselves|(?:the )?ego(?: vehicle| car)?"
    r"|(?:our|my|your) (?:own )?(?:car|vehicle|driver|suv|av)"
    r"|the (?:center|centre|camera|host|test|subject|autonomous|self driving) (?:car|vehicle)|(?:the )?(?:av|sv|vut)"
    r"|(?:subject|host) (?:vehicle|car)|vehicle under test|robotaxi"
    r"|the (?:insured|learner|student driver|learner driver)|(?:my|our) (?:pupil|student|learner|(?:uber|taxi) driver)",
    "pronoun": r"it|he|she|they|them|him|her|one of them|the other one",
    "car": r"(?:police |sports |patrol |passenger |family |estate |sport utility |utility )?(?:cars?|vehicles?)"
    r"|sedans?"
    rf"|saloons?|hatchbacks?|suvs?|taxis?|cabs?|taxicabs?|jeeps?|coupes?|convertibles?|automobiles?|drivers?|motorists?"
    r"|pickups?(?: trucks?)?|pick up trucks?|(?<=a )pick up|station wagons?|limousines?"
    r"|adversary(?: vehicles?| cars?)?|compact utility|minicabs?|target(?! car| vehicle| truck| speed)"
    r"|another(?: 1)?(?= (?!bus)\w+s | from | on | behind| ahead)"
    r"|(?:police )?cruisers?|cop cars?|cops?|crossovers?|4x4s?|estates?|utes?|limos?|hearses?|roadsters?|headlights"
    rf"|pov|gvt|tv|npcs?|principal other vehicle|{_BRANDS}",
    "van": r"(?:delivery |cargo |camper |panel |mail |post )?vans?|minivans?|minibus(?:es)?|ambulances?|campers?"
    r"|delivery vehicles?|rvs?|transits?(?: vans?)?|sprinters?|(?:ups|fedex|amazon|ice cream|food) (?:trucks?|vans?)"
    r"|caravans?|motorhomes?",
    "truck": r"(?:delivery |box |garbage |dump |tow |fire |semi |cement |articulated |tanker |bin |refuse |freight )?"
    r"(?:trucks?|lorry|lorries)|semis?(?: trailers?)?|tractor trailers?|big rigs?|hgvs?|tankers?|fire engines?"
    r"|18 wheelers?|artics?|juggernauts?|flatbeds?|rigs?|tippers?|dustcarts?|car transporters?|wagons?"
    r"|heavy goods vehicles?",
    "bus": r"(?:school |city |double decker |tour |shuttle )?bus(?:es)?|coach(?:es)?|double deckers?|trams?"
    r"|streetcars?",
    "construction_vehicle": r"construction (?:vehicles?|trucks?)|excavators?|diggers?|bulldozers?|jcbs?|cranes?"
    r"|forklifts?|backhoes?|combines?(?: harvesters?)?|road rollers?|gritters?|(?:farm )?tractors?"
    r"|street sweepers?|snow ?plo(?:w|ugh)s?|(?:cement|concrete) mixers?",
    "motorcycle": r"motor ?(?:cycles?|bikes?|cyclists?)(?: riders?)?|(?:e )?scooters?(?: riders?)?|mopeds?|bikers?"
    r"|harleys?|vespas?|ducatis?|sport ?bikes?|dirt bikes?|2 wheelers?",
    "bicycle": r"(?:e )?(?:bi)?cyclists?|(?:e )?(?:bicycles?|bikes?)(?: riders?| couriers?)?|riders?|push ?bikes?"
    r"|(?:mountain|cargo|road) bikes?|couriers?"
    r"|(?:man|woman|person|child|kid|boy|girl|someone|somebody|courier) (?:on|riding|pushing) (?:a|an|his"
    r"|her) (?:bicycle|bike)",
    "pedestrian": r"pedestrians?|person|people|m[ae]n|wom[ae]n|child|children|school ?child(?:ren)?|kids?|boys?"
    r"|girls?|joggers?"
    r"|runners?|walkers?|jaywalkers?|lady|ladies|guys|teenagers?|students?|toddlers?|(?:road |construction )?workers?"
    r"|(?:police )?officers?|shoppers?|tourists?|pensioners?|crowd|peds?|vrus?|school ?(?:boys?|girls?|kids?)|pupils?"
    r"|teens?|adults?|gentlem[ae]n|mothers?|fathers?|mums?|moms?|dads?|parents?|grann(?:y|ies)|grandm(?:a|other)"
    r"|grandfather|hikers?|commuters?|passers? by|bystanders?|couple(?! of)|skateboarders?|wheelchair users?"
    r"|dog walkers?|lollipop lady|postman|youngsters?|friends|drunk(?! driver| motorist)|figure|family",
    "anyone": r"someone|somebody|idiot|moron|jerk|maniac|lunatic|dude|bloke|fool|guy|chap|lad|fella|fellow|clown"
    r"|muppet|numpty",
    "traffic_cone": r"(?:traffic |road )?cones?|road ?works?|construction (?:zone|site|work)|work zone",
    "barrier": r"(?:road )?barriers?|barricades?|road ?blocks?",
    "obstacle": r"obstacles?|obstructions?|debris|objects?|(?:cardboard )?box(?:es)?|crates?|rocks?|boulders?"
    r"|fallen tree"
    r"|tyre|tire|pothole|mattress|ladder|deer|dogs?|cats?|animals?|cows?|sheep|fox|moose|horses?|unexpected entity"
    r"|elk|kangaroo|boar|bear(?= cross| runs| walks)|rabbit|squirrel|raccoon|goat|skip(?= in| block| ahead)|dumpster"
    r"|bin|trash can|(?:shopping )?(?:cart|trolley)|log|branch|pallet|sofa|couch",
    "traffic": r"traffic",
}

VERBS = {
    "go": r"go~|budg~|flip~|scoot~|hop~|peel~|dip~|sail~|rumbl~|chug~|lumber~|glid~|sweep~|swept|relocat~|transition~"
    r"|advanc~|progress~|duck~|sneak~|snuck|mak~ (?:its|his|her|their|our) way|build~|climb~|filter~|inch~|nip~"
    r"|trundl~|went|gone|driv~|drove|driven|mov~|travel+~|head~|rid~|rode|cycl~|pedal~|roll~|proceed~|steer~|swing~"
    r"|swung"
    r"|slid~|slip~|eas~|edg~|nos~|get~|got|tak~|took|mak~|made|do~ a|did a|perform~|execut~|hang~|bear~|enter~"
    r"|negotiat~"
    r"|navigat~|round(?:s|ed|ing)|squeez~|forc~ (?:its|his|her|their|our) way|push~|barg~|tuck~|return~|coast~"
    r"|complet~(?= the| a)|finish~|creep~|crawl~",
    "walk": r"walk~|saunter~|stagger~|trudg~|hobbl~|limp~|stumbl~|march~|stroll~|step~|wander~|ambl~|shuffl~|strid~",
    "rush": r"run~|scoot~(?= across)|scurr(?:y|ies|ied)|scamper~|lung~|hurtl~|whip~|scream~|streak~|bomb~|charg~"
    r"|career~|swoop~|ran|dart~|dash~|sprint~|bolt~|jump~|leap~|leapt|rush~|jog~|burst~|rac~|zoom~"
    r"|fl(?:y|ies|ew|ying)|shoot~|shot"
    r"|blast~|roar~|tear~|speed~|sped|whiz+~|zip~|blow~|blew|barrel~|hurr(?:y|ies|ied|ying)|div~|pop~",
    "come": r"com~|end~ up|draw~ (?:up|level|near)|came|(?<!an )approach~|near(?:s|ed|ing)|reach~|arriv~|appear~"
    r"|emerg~|catch~ up(?: with| to)?|clos~ in(?: on)?",
    "cruise": r"cruis~|maintain~|hold~|held|keep~|kept|stay~|remain~|stick~",
    "continue": r"continu~|carr(?:y|ies|ied|ying)(?: on|(?= straight))|press~ on|resum~|keep~ going|go~ on",
    "veer": r"swerv~|lurch~|jerk~(?: of)? the wheel|yank~ the wheel|nudg~|wander~(?= into| over| across| out| to)"
    r"|veer~|drift~|jink~|stray~|wobbl~|skid~|los~ control|lost control|control loss|fishtail~|encroach~",
    "weave": r"weav~|wove|zig ?zag~|slalom~|snak~",
    "cut": r"cut~",
    "pull": r"pull~",
    "merge": r"merg~|join~|rejoin~",
    "switch": r"chang~|switch~|shift~|lane chang~",
    "turn": r"(?<!my )(?<!our )turn~",
    "u_turn": r"u ?turn~|turn~ a?round|turn~ back|doubl~ back|180(?: degree)?(?: turn)?|3 point turn|u ey|uey|uie"
    r"|(?:swing~|spin~|spun|swung) a?round(?! (?:the|an?|it|him|her)\b)",
    "exit": r"exit~|leav~",
    "accelerate": r"accelerat~|acceleration|(?:speed~|sped)(?: back)? up"
    r"|(?:pick~ up|gain~|gather~|build~ up|increas~|rais~)(?: (?:its|our|the|his|her))? speed"
    r"|floor~ it|open~ (?:it )?up|(?:get~|got|com~|go~|build~|work~|wind~)(?: back)? up(?= to \d)|pick~ up the pace"
    r"|gun~ it|punch~ it|(?:hit~|step~ on|press~) the (?:gas|accelerator|throttle)|put~ \w+ foot down"
    r"|(?:(?<=we )\w+|\w{3,}s|ramp~|\w+ it)(?: back)? up(?= to \d+ ?(?:km|kph|mph|m/s|miles|met\w+ per))"
    r"|go~ faster",
    "brake": r"brak~|react~|slow(?:s|ed|ing)(?: right)?(?: down)?|slow(?: right)? down|(?<=we )slow"
    r"|(?<=to )slow(?! speed)|(?<=and )slow(?= to| for)"
    r"|(?<=then )slow|(?<=i )slow|decelerat~|deceleration|(?:reduc~|lower~|drop~|los~|shed~|cut~)(?: (?:its|our|the"
    r"|his|her))? speed"
    r"|(?:hit~|tap~|appl(?:y|ies|ied|ying)|touch~|step~ on|press~) (?:the|its|our|his|her|their) brakes?"
    r"|eas~ (?:off|up)|back~ off|scrub~ (?:off )?speed|(?:com~|get~|go~) (?:back )?down(?= to \d)|lift~ off|shed~"
    r"|drop~(?: down)?(?= to \d| from \d)|eas~ (?:back|down)|knock~ (?:off|the speed)|slow(?= from| for| to)"
    r"|(?:reduc~|cut~)(?= to \d)|downshift~"
    r"|(?:drop~|fall~|hang~) back|slow~ to"
    r"|(?:(?<=we )\w+|\w{3,}s|ramp~|\w+ it)(?: back)? down(?= to \d+ ?(?:km|kph|mph|m/s|miles|met\w+ per))",
    "slam": r"(?:slam~|stamp~|stomp~|jam~|stand~|stood|jump~)(?: on)? (?:the|its|our|his|her|their|my) (?:brakes?"
    r"|anchors)(?: on)?|panic (?:brak~|stop~)|brake check~"
    r"|emergency brak~",
    "stop": r"stop~|halt~|standstill|pull~ up|(?:to|at) rest|breaks down|broke down|stalls|paus~",
    "wait": r"wait~|dwell~|hold~ (?:still|position|back)|(?:hold~|held(?: up)?)(?= at (?:the|an?) )|stay~ put|linger~"
    r"|stand~(?: still)?|stood|sit~|sat|idl~|queu~",
    "start": r"(?:set~|mov~|driv~|drove|tak~|took|head~|rid~) (?:off|away)|pull~ (?:away|forward)"
    r"|(?:start~|begin~|began|get~) (?:to )?(?:mov~|driv~|go~|roll~)"
    r"|start~(?! (?:to|\w+ing))(?: off| up)?|launch~|depart~|departure|restart~",
    "reverse": r"revers~|back~ (?:up|out|away)|back(?:s|ed|ing)|in reverse|(?<=we )back|(?<=i )back",
    "park": r"park~|parallel park~",
    "overtake": r"overtak~|skirt~|circumvent~|lane ?split~|(?:get~|go~|driv~|mov~) by|overtook|overtaken|pass~"
    r"|bypass~|undertak~|undertook|undertaken|leapfrog~",
    "follow": r"(?!(?:following|trailing) (?:car|vehicle)\b)(?:follow~|trail~)|tail~|chas~|shadow~|stuck",
    "tailgate": r"tailgat~|glued|hug~",
    "yield": r"yield~|(?:giv~|gave) (?:\w+ )?(?:way|priority|right of way)|let~|allow~|mak~ (?:way|room)",
    "collide": r"hit~|crash~|collid~|collision|strik~|struck|smash~|ram~|bump~|slam~|impact~|contact~|plo(?:w|ugh)~"
    r"|knock~|accident"
    r"|(?:run~|ran) (?:into(?! (?:the|our|my)(?: ego's| ego vehicle's)? (?:road|street|path|lane|way)| traffic)|over)"
    r"|rear end~(?: collision| crash)?|t bon~|side ?swip~|clip(?:s|ped|ping)|(?<=we )clip|(?<=i )clip|(?<=and )clip"
    r"|scrap~|shunt~|smack~|fender bender|pile ?up",
    "cross": r"cross~(?! traffic| vehicle| car| street| road)|jaywalk~|travers~",
    "avoid": r"avoid~(?: an?| the)? (?:collision|crash|accident)(?: with)?|avoid~(?: hitting)?"
    r"|(?:collision |obstacle )?avoidance|evad~|evasive(?! lane)|dodg~|miss~",
    "block": r"block~|jut~|obstruct~|l(?:ie|ies|ying|ay)",
    "ignore": r"ignor~|disobey~|skip~(?= the| a)|bust~|blow~ off|disregard~|violat~",
    "see": r"see~|saw|detect~|reveal~|expos~|spot~|witness~|notic~|encounter~|meet~|met|find~|found|watch~"
    r"|there (?:is|are|was|were)",
}

PARTICLES = {
    "our_lane": r"(?:in|into|to|onto|on|towards?|across) (?:our|my|your|(?:the )?ego(?: vehicle| car)?(?:'s)?"
    r"|the same|the travel|the driving) (?:own )?(?:travel )?(?:lane|path|way|side(?: of the road)?)|(?:our"
    r"|my) (?:lane|path|way)|into (?:mine|ours)|(?:the )?ego(?:'s)? (?:lane|path)",
    "home": r"(?:in|into|to) (?:its|his|her|their|the|our) (?:own|original|previous) lane|in lane"
    r"|(?:in )?(?:its|his|her|their|the) lane",
    "lane": r"lanes?|(?:the|a|an) (?:next|adjacent|other|neighbou?ring|middle|centre|center|new) lane|another lane",
    "fast_lane": r"(?:the )?(?:fast|passing|overtaking) lane",
    "slow_lane": r"(?:the )?slow lane",
    "opposite_lane": r"(?:the )?(?:oncoming|opposite|opposing) (?:lane|side(?: of the road)?)"
    r"|(?:the )?(?:centre|center|yellow) line"
    r"|the other side of the road",
    "oncoming": r"(?<=an )approaching|oncoming|opposing|(?:in |from )?the (?:opposite|other) (?:direction|way)"
    r"|towards? (?:us|me|the ego(?: vehicle| car)?)|(?:straight )?at (?:us|me)"
    r"|(?<=heading )(?:straight )?for (?:us|me)",
    "head_on": r"head on",
    "wrong_way": r"(?:the )?wrong (?:way|side(?: of the road)?|direction)|against (?:the )?(?:traffic|flow)",
    "straight": r"straight(?: on| ahead| through| across| over)?|forwards?|(?:the )?(?:second|2nd) exit",
    "first_exit": r"(?:the )?(?:first|1st) exit",
    "third_exit": r"(?:the )?(?:third|3rd) exit",
    "backwards": r"backwards?",
    "across": r"across|crossing(?= traffic| vehicle| car)|cross(?= traffic)|lateral(?: lane)?|from the side(?! of)"
    r"|perpendicular",
    "side_road": rf"(?:an? |the )?(?:side|cross|minor|crossing) {_ROAD}"
    r"|(?:an? |the |its )?(?:driveway|alley|car park|parking lot|garage)",
    "kerb": r"(?:the )?(?:kerb|curb)(?:side)?|(?:the )?(?:hard )?shoulder|(?:the )?road ?side|the side"
    r"|(?:the )?(?:side|edge) of the (?:road|street)|(?:the )?verge"
    r"|(?:an? |the |its |our )?parking (?:spot|space|bay|lane|place)|a parked position"
    r"|(?:an? |the |its )?(?:bus stop|lay by|bike lane|cycle lane)|from its stop",
    "pavement": r"(?:the )?(?:pavement|sidewalk|footpath|footway)",
    "in_road": rf"(?:in|into|onto|on|out into) (?:the middle of )?the {_ROAD}",
    "steady": r"(?:an? |its |our |the same )?(?:constant|steady|same) (?:speed|pace)|(?:its|our|my) (?:speed|pace)"
    r"|steadily|steady",
    "again": r"again",
    "inside": r"on the inside",
    "plane": r"(?:the |its )?(?:front|back|rear|left|right) (?:plane|bumper|end)"
    r"|the (?:front|left side|right side)(?= of v)",
    "each_side": r"each side",
    "that_side": r"on (?:that|the same) side",
    "match": r"to match(?: (?:it|its speed|their speed|speed))?|match~ (?:its|their|his|her) speed",
    "twice": r"twice|double|2 times|2 lanes(?= to| over)|multiple",
    **{
        word: word
        for word in ("in", "into", "out", "off", "over", "along", "back", "through", "away", "onto", "up", "down")
    },
}

RELATIONS = {
    "from_behind": r"from behind|from between|(?<!sandwiched )between|from the rear|hidden (?:by|behind)"
    r"|(?:occluded|obscured|masked|screened|concealed) (?:by|behind)|out of the shadow of",
    "behind": r"behind|(?:at|to|in) the (?:rear|back)(?: of)?|on (?:our|my) tail|following(?= car| vehicle)"
    r"|trailing(?= car| vehicle)",
    "ahead": r"(?:up |further |just |(?<!a )(?<!turn )(?<!turns )(?<!the )(?<!our )(?<!my )right |directly )?(?:ahead"
    r"|in front)(?: of)?|into the front of|lead|leading|preceding",
    "beside": r"beside|alongside|next to|adjacent|parallel to|level with|abreast of",
    "past": r"past",
    "around": r"around|round",
    "by": r"by",
    "for": r"for|because of|due to",
    "with": r"with|at|towards?|near",
}

LINKS = {
    "then": r"(?:and )?(?:(?:only )?then|afterwards|whereupon|after that|after which|finally|later|eventually"
    r"|subsequently)|next(?= we| the| it)|followed by(?= an? (?:left|right|stop))",
    "so": r"(?:and )?so(?: that)?|forc~|caus~|prompt~|therefore|thus|hence|leading to|result~ in|trigger~|requir~"
    r"|oblig~|(?:mak~|made)(?= us| me| the ego| it (?:brake|stop|swerve|slow)| him| her| them| the \w+ (?:brake|stop"
    r"|swerve|slow))",
    "and": r"and|although|(?:even )?though|however|whereas|plus|but|yet|,",
    "or": r"or",
    "when": r"(?:just )?(?:when|as)(?: soon as)?|because|since|whenever|if|the moment",
    "after": r"(?:just |shortly |(?<=, )right )?after|once|having",
    "before": r"(?:just |(?<=, )right )?before|prior to",
    "while": r"while|whilst|meanwhile|at the same time",
    "until": r"until|till",
    "that": r"that(?! car| truck| vehicle)|which|who",
    "stop": r"[.;!?:]",
}

SETTINGS = {
    ("weather", "rain"): r"(?:heavy |light |pouring )?rain~(?: heavily| hard)?|rainy|rainstorm|drizzl~|drizzly"
    r"|downpour|(?:thunder)?storm|stormy|wet|pouring|showers?|monsoon"
    r"|(?:chucking|bucketing|pissing|tipping|pelting|lashing|hammering)(?: it)? down|deluge|cloudburst|hail~|soaking"
    r"|spitting",
    ("weather", "fog"): r"(?:heavy |dense |thick |light )?(?:fog|mist)|foggy|misty|haze|hazy|smog|murky"
    r"|pea soup(?:er)?|(?:low|poor) visibility",
    ("weather", "snow"): r"(?:heavy |light )?snow~(?: covered| heavily)?|snowy|snowfall|snowstorm|blizzard|sleet|icy"
    r"|wintry|flurr(?:y|ies)|whiteout|slush|slushy|winter",
    ("weather", "clear"): r"sunny|sunshine|clear (?:skies|sky|weather)"
    r"|clear(?= day| night| morning| afternoon| evening)|dry|fine weather|bright",
    ("time_of_day", "night"): r"night(?: ?time)?|midnight|(?:after |in the )?dark(?:ness)?(?! blue| green| red| grey"
    r"| gray)|tonight|moonlit|pitch black|nocturnal|(?:[1-4]|12) ?am|(?:9|10"
    r"|11) ?pm|(?:the )?small hours|middle of the night|unlit|late evening",
    ("time_of_day", "dusk"): r"(?:get~|grow~) dark|(?:the )?light (?:is )?(?:fad~|fail~)|(?:fading|failing) light"
    r"|(?:the )?sun (?:is |was )?(?:set~|going down|goes down|rising)|daybreak|first light|low sun|dusk|sunset|sundown"
    r"|twilight|evening|dawn|sunrise|golden hour|nightfall",
    ("time_of_day", "day"): r"day(?: ?time| ?light)?(?: hours)?|morning|afternoon|noon|midday",
    ("kind", "highway"): r"[mi] ?\d\d?(?= [,.]| in| at| and|$)|highway|motorway|freeway|interstate|expressway"
    r"|autobahn|dual carriageway|controlled access roadway|turnpike|tollway|beltway|ring road|bypass(?= at| in)"
    r"|autoroute",
    ("kind", "country"): rf"(?:country|rural|mountain|forest)(?: {_ROAD})?|countryside|farmland|fields|woods|moors?"
    r"|(?:b|back|farm|dirt) road",
    ("kind", "street"): rf"(?:city|town|urban|residential|suburban|downtown)(?: {_ROAD}| area| cent(?:er|re))?|avenue"
    r"|(?:high|main) street|boulevard|neighbou?rhood|suburbs?|village|school zone",
    ("kind", "crossroads"): r"(?:4 way )?(?:intersection|junction)s?|4 way(?! stop)|cross ?roads?|(?:street )?corner",
    ("kind", "t_junction"): r"(?:t|tee|3 way|y) (?:junction|intersection)|(?<=in a )t|(?<=at the )t|(?<=at a )t",
    ("kind", "roundabout"): r"(?:mini )?roundabout|traffic circle|rotary",
    ("kind", "on_ramp"): r"(?:on|entrance|entry) ?ramp|slip road|ramp|(?:acceleration|merge|merging) lane",
    ("kind", "off_ramp"): r"(?:off|exit) ?ramp|exit (?:lane|slip road)"
    r"|(?:the|an)(?: next)?(?: highway| motorway| freeway)? exit",
    ("curve", "left"): r"left(?: hand)? (?:curve|bend)|(?:curv~|bend~|(?<=road )(?:sweep~|turn~|veer~"
    r"|swing~))(?: slightly| gently| sharply| round)?(?: to the)? left|left hander",
    ("curve", "right"): r"right(?: hand)? (?:curve|bend)|(?:curv~|bend~|(?<=road )(?:sweep~|turn~|veer~"
    r"|swing~))(?: slightly| gently| sharply| round)?(?: to the)? right|right hander|curve|bend|curved|curving",
    ("curve", "winding"): r"winding|windy(?= road| country| mountain)|serpentine|hairpins?|switchbacks?|twisty"
    r"|twisting|curvy|bendy|bends|curves|s bend",
    ("light", "turns_green"): rf"(?:the )?(?:{_LIGHT}|it|they) (?:ahead |to |has |have |finally )*(?:turn~|go~|gone"
    rf"|went|flip~ to|chang~(?: to)?|switch~ to) green|(?:the )?{_LIGHT} (?:to )?chang~|(?:for"
    r"|on) (?:the )?green(?: light)?(?= [,.;]| and| then| we| with|$)|get~ (?:a|the) green(?: light)?",
    ("light", "turns_red"): rf"(?:the )?(?:{_LIGHT}|it) (?:ahead )?(?:turn~|go~|went|chang~ to|switch~ to) (?:red"
    rf"|yellow|amber)|(?:yellow|amber) {_LIGHT}",
    ("light", "red"): rf"red {_LIGHT}|(?:the )?{_LIGHT} (?:ahead )?(?:is|are|was) red"
    r"|(?:on|at|a|the) red(?= [,.;]| (?:and|from|at|in|on|while|so|as|but|then|when|just|right|ahead)\b|$)|on red",
    ("light", "green"): rf"green {_LIGHT}|(?:the )?{_LIGHT} (?:is|are|was) green",
    ("control", "lights"): r"(?:traffic|stop) ?(?:light|signal)s?"
    r"|the (?:signals|lights|light(?! traffic| rain| snow| fog)|signal)|signali[sz]ed"
    r"|signal+ed(?= junction| inter| cross)|(?:signal|light) controlled|(?<=no )(?:signals|lights)"
    r"|a (?:light|signal)(?= [,.;]| and| then|$)",
    ("control", "stop"): r"stop signs?|(?<=at )the sign|(?:4|all) way stop",
    ("control", "none"): r"unsignali[sz]ed|uncontrolled|unmarked",
    ("line", True): r"stop line|the line",
    ("crossing", True): r"cross ?walks?|zebra(?: crossing)?|(?:at|on|before|near|over|approach~|reach~) (?:an?"
    r"|the) (?:pedestrian |school |marked |pelican )?crossing(?! the| from| ahead)",
    ("one_way", True): r"1 way",
    ("parking", True): r"lined with (?:parked )?cars|(?:parked cars|cars parked) (?:on|along) (?:both sides"
    r"|either side)|street parking",
    ("keep", "left"): r"left hand (?:traffic|driv~)|(?:driving|we drive|(?<=\. )drive) on the left(?! lane| of)"
    r"|(?:where )?traffic (?:keeps|drives on the) left|lht|uk|scotland|wales|new zealand|south africa|hong kong"
    r"|auckland|wellington|brisbane|perth|birmingham|bristol|leeds|bangkok|sydney|melbourne|manchester|edinburgh"
    r"|glasgow|dublin|mumbai|delhi|osaka"
    r"|on the left(?: hand)? side of the road(?= in (?:the uk|eng|lon|jap))"
    r"|(?:in )?(?:the uk|britain|england|london|japan|tokyo|singapore|australia|india|ireland)|british|australian"
    r"|japanese|irish|scottish|english(?= \w*(?:road|street|country|village|town|motor))|indian"
    r"|keep~ left traffic",
    ("keep", "right"): r"right hand traffic",
    ("density", "none"): r"(?:nearly |almost |mostly )?empty|deserted|alone"
    r"|no (?:other )?(?:traffic(?! light| signal)|cars|vehicles)|no 1 (?:else )?around|not (?:a soul|another car)"
    r"|to ourselves|(?:without|free of)(?: any)?(?: other)? (?:traffic|cars|vehicles)"
    r"|(?:nobody|no 1)(?: else)? (?:around|about|in sight|on the road)",
    ("density", "light"): r"(?:light|little|sparse|thin)(?= \w+ traffic)|(?:light|little|sparse|thin) traffic"
    r"|traffic (?:is|was) (?:light|sparse|thin)|quiet|sparse(?: density)?|few (?:other )?(?:cars|vehicles)",
    ("density", "heavy"): r"(?:heavy|dense|thick|busy|lots of|a lot of) traffic"
    r"|traffic (?:is|was) (?:heavy|dense|thick)"
    r"|heavy(?=(?: ,)?(?: \w+){1,2} traffic)|(?:very )?dense|busy|packed|crowded|congested|rush hour(?: traffic)?"
    r"|(?:lots of|many) (?:cars|vehicles)",
    ("density", "jam"): r"(?:traffic )?jam|gridlock|congestion|bumper to bumper(?: traffic)?"
    r"|(?:stop and go|stop start|nose to tail)(?: traffic)?|(?:crawling|standstill|gridlocked|jammed) traffic"
    r"|traffic (?:is )?(?:crawling|barely moving|at a crawl)|gridlocked|tailbacks?|stuck in traffic",
    ("pace", "slow"): r"slow(?: moving)?(?=(?: ,)?(?: (?:dense|heavy|town|city|urban|morning|evening)){1,2} traffic)",
    ("pedestrians", False): r"(?:no|without(?: any)?) (?:pedestrians|people)",
}  # fmt: skip

MODIFIERS = {
    "force": {
        "hard": r"hard|harshly|harsh|sharply|sharp|suddenly|sudden|abruptly|abrupt|heavily"
        r"|(?:heavy|full|maximum|max)(?= brak)|firmly|evasive(?= lane)|firm"
        r"|urgently|violently|aggressively|aggressive|emergency|rapidly"
        r"|unexpectedly|unexpected|without (?:any )?(?:warning|looking|signal+ing|indicating)"
        r"|at the last (?:moment|second)|out of nowhere|dangerously|screech~|dead",
        "gentle": r"gently|gentle|gradually|gradual|smoothly|smooth|softly|lightly|slightly|a (?:little|bit)"
        r"|carefully|cautiously",
    },
    "pace": {
        "slow": r"slow(?: moving)?|slower|slowly|sluggish|(?:at |in )?(?:a )?(?:low|slow|walking) (?:speed|pace)"
        r"|a crawl",
        "fast": r"fast(?: moving)?|faster|quickly|quick|speeding(?= [a-z]*(?:car|van|truck|bus|motor|vehicle|suv|taxi"
        r"|driver))|(?:at |in )?(?:high|fast|full) speed",
        "normal": r"(?:at |in )?(?:medium|moderate|normal) speed",
    },
    "state": {
        "parked": r"parked",
        "standing": r"stationary|stalled|broken down|disabled|double parked|motionless|abandoned|stranded|static"
        r"|(?:stopped|waiting|standing|blocking)(?= (?:\w+ )?(?:cars?|van|truck|lorry|bus|vehicles?|taxi|suv|object"
        r"|traffic|ego|lead|coach|pickup))",
        "resting": r"from (?:a )?(?:standstill|stop|rest|standing start|dead stop|complete stop)",
    },
    "colour": {
        **{name: name for name in get_args(Colour)},
        "grey": r"gr[ae]y",
    },
    "close": {True: r"(?:too |very )?close(?:ly)?"},
    "not": {
        True: r"not|never|cannot|without|fail~ to|refus~ to|instead of|rather than|no need to|unable to|almost|nearly"
        r"|no|neither|nor|nobody|no 1"
    },
    "compass": {name: rf"{name}(?: ?bound| ?wards?)?" for name in ("east", "north", "west", "south")},
    "count": {
        2: r"a (?:pair|couple) of|both",
        3: r"several|some|a few|a (?:row|line|queue|convoy|string) of",
        4: r"a (?:group|crowd|bunch) of",
    },
    "most": {True: r"most|all(?: the)?(?: other)?|surrounding|only"},
    "article": {
        "a": r"an?|another|a (?:second|third)",
        "the": r"the|this|that|its|his|their",
        "other": r"(?:the )?other|the second",
    },
    "to": {True: r"to|in order to"},
    "be": {True: r"is|are|was|were|am|be|been|being|ha[sd] been|have been"},
}  # fmt: skip

CAPTURES = {
    "side": {
        "from": rf"from (?:the |our |my |your |its |his |her |(?:the )?ego's )?(?:adjacent )?{_SIDE}(?: side"
        r"| lane)?(?: to (?:the )?(?:left|right)(?: lane)?)?|(?P<side2>left|right) to (?:left|right)",
        "to": rf"(?:to|into|onto|towards?) (?:the |its |his |her )?(?:far )?{_SIDE}(?: side| lane|most lane)?"
        r"|(?:into|to) the lane (?:on|to) (?:the|our|its) (?P<side2>left|right)",
        "on": r"(?:(?:off|from|on|at) )?(?:the |our )?(?P<side2>left|right)(?: hand)?(?: side(?! of v)|(?= kerb"
        r"| curb| pavement| sidewalk| shoulder| verge))|(?:on|in|at|along|to(?= our| my)) (?:the lane (?:on"
        rf"|to) )?(?:the |our |my |your |its |his |her |(?:the )?ego's )?(?:far )?{_SIDE}(?: side(?: of the (?:road"
        r"|street))?| (?:turn |through )?lane|most lane)?",
        "bare": rf"{_SIDE}(?:wards?)?(?! (?:of way|away|behind|next|at us|up|back|now|there|past|out|through|as"
        r"|when))|(?:(?<=turn )|(?<=swerve )|(?<=swerves )|(?<=go ))(?P<side2>left|right)|(?<=turns )(?P<side3>left"
        r"|right)|(?<=a )(?P<side4>left|right)(?= as"
        r"| when| up)",
    },
    "region": {
        True: rf"on the (?:{_SIDE} )?(?P<end>front|back|rear) side"
        r"|(?:(?:all|only)(?: the| other)* (?:traffic|vehicles|cars)(?: is| are)?|(?:traffic|vehicles|cars)(?: is"
        r"| are)?"
        r" (?:only|all)) (?P<end2>ahead|in front|behind)(?: of)?(?: us| me| the ego)?"
    },
    "speed": {
        1 / 3.6: rf"{_NUMBER} ?(?:km ?/ ?hr?|km?ph|kmh|kilomet(?:er|re)s? (?:per|an) hour|km (?:per|an) hour)",
        0.44704: rf"{_NUMBER} ?(?:mph|mi ?/ ?h|miles? (?:per|an) hour)",
        1.0: rf"{_NUMBER} ?(?:m ?/ ?s(?:ec)?|mps|met(?:er|re)s? (?:per|a) second)",
        0.3048: rf"{_NUMBER} ?(?:ft ?/ ?s|fps|feet per second)",
        0.51444: rf"{_NUMBER} ?(?:knots?|kts?)",
    },
    "distance": {
        1.0: rf"{_NUMBER} ?(?:m|met(?:er|re)s?)",
        0.3048: rf"{_NUMBER} ?(?:ft|feet|foot)",
        0.9144: rf"{_NUMBER} ?(?:yards?|yds?)",
        4.5: rf"{_NUMBER} car lengths?",
    },
    "delay": {1.0: rf"(?:after|at|in)(?: about| around)? {_NUMBER} ?(?:s|secs?|seconds?)"
    r"|(?P<number2>\d+(?:\.\d+)?) ?(?:s|secs?|seconds?) (?:later|in)"},
    "seconds": {
        1.0: rf"(?:for )?(?:about |around )?{_NUMBER} ?(?:s|secs?|seconds?)",
        60.0: rf"(?:for )?{_NUMBER} minutes?",
    },
    "lanes": {1: rf"{_NUMBER} lanes?(?: (?:each way|in each direction|per direction))?|(?P<number2>1) track"},
    "label": {True: r"(?:v|vehicle )(?P<number>[1-9])(?! (?:m|met\w+|f\w*t|seconds?|car)\b)"},
    "aside": {True: r"(?:the )?(?:posted )?speed limit (?:is|was|at|of)[^.,]*[^., ]"
    r"|(?:it is )?(?:unknown|unclear) (?:if|whether)[^.]*[^. ]"},
    "number": {1: _NUMBER},
}  # fmt: skip

FILLERS = frozenset(
    """of on from about around approximately roughly just very really quite also still now there here has have had
    having do does did doing must need needs should will would can could may might try tries trying tried
    attempt attempts attempting attempted start starts started starting begin begins began beginning decide
    decides intend intends intending intended want wants going able our my your itself road roads street
    streets roadway scene scenario video clip show generate create simulate imagine picture please where
    during under what speed pace complete completely full fully come safely safe way time side normally
    maneuver manoeuvre using use uses like any than normal ordinary typical unprotected everyone everybody
    distance gap headway situation case test ok okay somewhere so hey hi oops maybe position within either too
    first some moment while direction weather conditions density constant already upon anyway further next
    properly accordingly initial initially target asphalt tarmac lighting 's""".split()  # noqa: SIM905
)
"""Small words, which are not reported as unused."""
ORNAMENTS = frozenset(
    """old young elderly little big large small tiny huge massive giant narrow wide long short new shiny dirty rusty
    nice main high divided local reckless careless distracted drunk impatient lost loaded heavy light thankfully luckily
    narrowly barely politely patiently calmly casually indicates indicating signalling signaling honks honking
    occluded""".split()  # noqa: SIM905
)
"""Words that have no effect, but that do not make a sentence doubtful."""
