"""Bringing a text to the form that the lexicon is written in: plain words, digits, and one way of saying each idiom."""

import difflib
import re
import unicodedata

_UNITS = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_NUMBERS = {word: value for value, word in enumerate([*_UNITS.split(), "seventeen", "eighteen", "nineteen"])}
_NUMBERS |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
_SPELT = "|".join(sorted(_NUMBERS, key=len, reverse=True))
_SMALL = rf"(?:{_SPELT})(?:(?<=ty) (?:{_SPELT}))?"
_OFTEN_MISTYPED = (
    "right left pedestrian truck brakes vehicle overtakes overtake cyclist bicycle motorcycle highway intersection "
    "junction roundabout accelerate accelerates swerves swerve traffic crosses crossing oncoming changes behind "
    "across country tailgating someone down parked motorway pavement sidewalk"
)
_PLAIN = (
    (r"[\u2018\u2019`]|\\u2019", "'"),
    (r"\bcan'?t\b|\bcouldn'?t\b", "cannot"),
    (r"\bwon'?t\b", "will not"),
    (r"n't\b|(?<=\bdo)nt\b|(?<=\bdoes)nt\b|(?<=\bdid)nt\b|(?<=\bis)nt\b", " not"),
    (r"'re\b|'m\b|(?<=\bi)m\b", " are"),
    (r"'ve\b|'ll\b|'d\b|\blet'?s\b(?! (?:us|me|it|the|an?) )", ""),
    (r"\b(it|there|that|he|she)'s\b|\b(there)s\b|\b(it)s(?= an? | \w+ing\b| dark| night)", r"\1\2\3 is"),
    (r"\b([ap])\.m\b\.?", r"\1m"),
    (r"\bnite\b", "night"),
    (r"\bppl\b", "people"),
    (r"\binfront\b", "in front"),
    (r"(?<=\bthe )breaks\b", "brakes"),
    (r"\bform(?= \d| the| behind)", "from"),
    (r"\bgotta\b", "must"),
    (r"(?<=\d),(?=\d{1,2}\b)", "."),
    (r"\s[-\u2013\u2014]+\s|\u2014", ", "),
    (r"->|\u2192|=>", " then "),
    (r"&|\+", " and "),
    (r"@", " at "),
    (r"\bw/ ", "with "),
    (r"[^\w/.,;!?:']+|_", " "),
    (r"([,;!?:]|\.(?!\d))", r" \1 "),
    (r" +", " "),
)
_IDIOMS = (
    (r"\b(?:can|could|would) you\b|\b(?:show|give|make|generate|render) me\b|\bis it possible to \w+|\bwhat if\b", ""),
    (r"\b(?:i|we) (?:want|need|like|would like|love)(?: to (?:see|have|test|get))?(?! to)\b|\bin which\b", ""),
    (r"\bside by side\b|\bone after (?:the other|another)\b|\ball (?:\w+ )?of (?=us)|\bmanage[sd]? to\b", ""),
    (r"\b(?:have )?us (?=tailgate|drive|follow|overtake|turn|run|go)(?<=have us )", "we "),
    (r"\b(unprotected (?:left|right))\b(?! turn| hand)", r"\1 turn"),
    (r"\b(?:the |our )?aeb(?: system)? (?:kicks in|triggers|fires|engages|activates|intervenes)", "we brake hard"),
    (r"\bemergency braking (?:kicks in|triggers|fires|engages|activates)", "we brake hard"),
    (r"\b(?:an? |the )?red light (?:violator|runner|jumper)\b(?: (\w+)(?= approach| com| from))?",
     r"a car \1 running a red light ,"),
    (r"\b(?:an? )?tailgater\b", "a car tailgating us"),
    (r"\b(?:right )?(?:up|on) (?:my|our) (?:backside|arse|ass|bumper)\b|\brid\w+ (?:my|our) (?:bumper|tail)",
     "tailgating us"),
    (r"\binto the (?:back|rear|side) of\b", "into"),
    (r"\b(turn\w*|spin\w*|swing\w*) (?:the|my|our) car (a?round)", r"turn \2"),
    (r"\b(?:(?:is|was|are|were) )?(?:cannot|unable to|fail\w* to|not) avoid (?:striking|hitting|crashing into"
    r"|colliding with)", "hit"),
    (r"\b(?:with )?(?:the|our) engine idling\b", "we wait"),
    (r"\bat no point do(?:es)? (we|i|the ego|ego)\b", r"\1 never"),
    (r"\b(?:neither|nor) (?:do|can|does) (we|i)\b", r"\1 do not"),
    (r"\b(?:do(?:es|ing)?|did) (?:the same|likewise|so too)\b|\bfollow\w* suit\b", "do"),
    (r"\bas well\b", "too"),
    (r"\b(?:sat|sits?|sitting) (?:right )?on (?:my|our) tail", "tailgates us"),
    (r"\bstraighten\w*(?: back)?(?: up| out)?|\bon (?:my|our) way to (?:the )?\w+|\bthe way (?:we|i) came", ""),
    (r"\bcar following(?= [,:.]| scenario| test)", "we follow a car"),
    (r"\b(when|once) the (?:gap|distance) (?:is|closes|drops|falls|shrinks|gets)(?: down)?(?: to)?", r"\1 we are"),
    (r"\b(?:an? )?(stop sign|red light) violation by\b([^,.;]*)", r"\2 runs the \1 "),
    (r"\b(?:in|with|under) (?=(?:left|right) hand (?:traffic|driv))|\b(?:the )?target(?: vehicle)? is (?=an? )", ""),
    (r"\b(?:we )?follow\w* ((?:the|an?) \w+) off (the (?:motorway|highway|freeway))", r"\1 exits \2 and we exit"),
    (r"\b(?:mak|do|perform|execut)\w* (two|three|[23]) (?:\w+ )?lane changes", r"change \1 lanes"),
    (r"\b(?:two|2) (\w+?)e?s\b([^,.;]*) (?:crash|collid|run)\w* (?:into|with) each other", r"a \1 \2 hits another \1"),
    (r"\b(the \w+(?: \w+)?) (?:that |which )?(?:we|i) are (?:\w+ )?behind\b(?! (?:an?|the|it|him|her)\b)", r"\1 ahead"),
    (r"\b(?:and |but )?(?:nobody|no one) (?:gets|is|was|got) (?:hit|hurt)"
    r"|\b(?:that|which) is (?=ahead|behind|in front)", ""),
    (r"\b(light|signal|sun|road|traffic|car|van|truck|lorry|bus)'s (?=red|green|\w+ing\b|\w+ed\b|wet|icy|empty"
    r"|heavy)", r"\1 is "),
    (r"\b(?<=have a bus )stop\b|\b(?<=make a bus )stop\b", "halt"),
    (r"\b(?:two|2) (\w+?)e?s\b([^,.;]*?) (?:crash|collide)\b(?! into| with)", r"a \1 \2 hits another \1"),
    (r"\bafter (?:her|him|it|them|that one)(?= , | an? | the )", "then"),
    (r"\bfrom in front of(?= (?:an?|the) (?:\w+ )?(?:bus|van|truck|lorry|car))", "from behind"),
    (r"\b(?:find|look for)\w* an? (?:parking )?(?:spot|space)\b([^,.;]*?) (?:and|to) park(?: up)?", r"park \1"),
    (r"\b(?:road ?works?|construction) (?=barrier|cone)|\band none (?:behind|ahead|in front)|\bactually\b", ""),
    (r"\b(?:we|i) (?:try|tried|want|wanted|attempt) to (?:pass|overtake)(?=[^.;]* but )", "we are behind"),
    (r"(?:^|(?<=[,.:;] ))(?=straight (?:on|through|over|across)\b)", "go "),
    (r"\bon the m ?\d\d?\b", "on the motorway in the uk"),
    (r"(?:^|(?<=[,.:;] )|(?<=then ))(?=(?:left|right) at the\b)", "turn "),
    (r"(?:^|(?<=[,.:;] ))(?:0|zero) to (?=\d)", "from rest accelerate to "),
    (r"\b(?<!parked )(?<!cars )(?:along|on|down) both sides(?: of the \w+)?", "along each side"),
    (r"\bfrom both (?:sides|directions|left and right)\b", "from the left each side"),
    (r"\bghost driver", "wrong way driver"),
    (r"\bphantom braking", "we brake"),
    (r"\b(?:sitting|sat|sits|stuck|glued|riding) (?=tailgating)|\bever\b|(?<=with )a (?=single lane)", ""),
    (r"\bcannot avoid (?=it|him|her|them)", "hit "),
    (r"\bpreceding (?=the ego|us|me)", "ahead of "),
    (r"\bleft the (?=motorway|highway|freeway|roundabout)", "exit the "),
    (r"\b(and|we|i) parked(?= [,.;]| and| on| at| in|$)", r"\1 park"),
    (r"\bonly (after|when|once)\b([^,.;]*) do(?:es)? (?=the ego|we|i)", r"\1\2 , "),
    (r", ((?:occluded|hidden|obscured|masked) (?:by|behind) [^,.;]*),", r"\1"),
    (r"\b(?:com|get|turn|pull)\w* off (?=at the (?:next )?(?:slip road|ramp|junction \d))", "exit the motorway "),
    (r"\bon(?:to)? the (motorway|highway|freeway) off\b", r"onto the \1 from"),
    (r"\b(?:was|were|is|are) not moving\b", "wait"),
    (r"\b(?:clos|block)\w* (?=(?:the )?(?:ego|our|my) lane)", "blocks "),
    (r"\b(?:hold|keep|maintain)\w* (?:that|this) speed", "cruises"),
    (r"\b(met(?:er|re)s|yards|feet|\d ?m) back\b(?= [,.;]| and| then|$)", r"\1 behind"),
    (r"\bby (?=(?:one|two|[12]) lanes?\b)", ""),
    (r"\bleav\w+ an? ([^,.;]*?) gap to ((?:the|an?) \w+)", r"follow \2 at \1"),
    (r"\boff (?:my|our) (?:rear |back )?bumper", "behind us"),
    (r"\b(?:go|driv)\w* all the way a?round(?= (?:the|a) roundabout)", "u turn at"),
    (r"(?:^|(?<=[,.:;] ))(?:an? )?dart out(?= from| on| at| [,.]|$)", "a pedestrian darts out"),
    (r", nothing \w+(?= [,.;]|$)|\b(?:and )?leav\w+ (?:us|me) (?:behind|in the dust)", ""),
    (r"\bto (?:drop|pick|let) \w+(?: \w+)? (?:off|up|out|on)(?= [,.;]| and|$)"
    r"|\bto (?:drop off|pick up|collect) (?:an? )?\w+", ""),
    (r"\b(?:sandwiched|boxed in|stuck|driving) between\b|\bare between\b", "with"),
    (r"\bboth of us\b", "us and it"),
    (r"\b(?:, )?(?:one )?(?:from|on) (?:each|either) side\b(?<!parked on each side)", "each side"),
    (r"(?:, )?\bone (?:from|on) (?:the|our|my) (left|right) (?:, )?(?:and )?(?:one|the other) (?:from|on) \w+ (?:left"
    r"|right)", r"on the \1 each side"),
    (r"\b(?:on|from) the (left|right) and (?:on |from )?the (?:left|right)\b", r"on the \1 each side"),
    (r"\bsingle (?=lane(?! chang)|track)", "1 "),
    (r"\b(?:a|one) (?=second\b(?! \w*(?:car|van|truck|bus|vehicle|cycl|pedestrian))|minute|car length)", "1 "),
    (r"\bhalf 1 second", "0.5 seconds"),
    (r"\ba (?:few|couple of) (?=seconds|met)", "3 "),
    (r"\bone of them\b|\bthe other one\b", "it"),
)  # fmt: skip


def _number(match: re.Match[str]) -> str:
    total = 0
    for word in match[0].split():
        total = max(total, 1) * 100 if word == "hundred" else total + _NUMBERS.get(word, 0)
    return str(total)


def _unscrambled(match: re.Match[str]) -> str:
    """A common word with two neighbouring letters swapped."""
    word = match[0]
    swaps = {word[:at] + word[at + 1] + word[at] + word[at + 2 :] for at in range(1, len(word) - 1)}
    return next((meant for meant in _OFTEN_MISTYPED.split() if meant in swaps), word)


def corrected(unknown: str) -> str | None:
    """The common word that a longer, unknown one is a letter or two away from."""
    longer = [word for word in _OFTEN_MISTYPED.split() if len(word) > 5 and word != unknown]
    return next(iter(difflib.get_close_matches(unknown, longer, 1, 0.9)), None)


def normalised(sentence: str) -> str:
    text = unicodedata.normalize("NFKC", sentence).lower()
    for pattern, replacement in _PLAIN:
        text = re.sub(pattern, replacement, text)
    text = re.sub(r"[a-z]{4,14}\b", _unscrambled, text)
    for pattern, replacement in _IDIOMS:
        text = re.sub(pattern, replacement, text)
    text = " ".join(re.sub(rf"\b(?:(?:a |{_SMALL} )?hundred(?: (?:and )?{_SMALL})?|{_SMALL})\b", _number, text).split())
    # A bare number takes the unit of another, as in "at 50 km/h, then slow to 30".
    unit = re.search(r"\d ?(km/h|kph|kmh|mph|m/s|(?:miles|(?:kilo)?met\w+) (?:an?|per) \w+)", text)
    bare = r"\b((?:to|at|do|does|doing|going|from|holds?|keeps?) \d+)(?= [,.;]| and| then| (?:up |down )?to \d|$)"
    return re.sub(bare, rf"\1 {unit[1]}", text) if unit else text
