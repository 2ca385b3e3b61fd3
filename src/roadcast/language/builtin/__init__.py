"""The built-in reader: English to a script by rules, with no model and no download.

`words` cuts the text into the phrases of `lexicon`, and `grammar` finds who does what. `acting` has `verbs` turn each
action into steps of the `outline`, `cues` times them, and `placing` says where everyone starts.
"""

from roadcast.formats.files import validating
from roadcast.language.builtin.acting import act
from roadcast.language.builtin.clause import call
from roadcast.language.builtin.cues import cue
from roadcast.language.builtin.grammar import Parse
from roadcast.language.builtin.guesses import with_guesses
from roadcast.language.builtin.leftovers import refuse_nonsense, unused_parts
from roadcast.language.builtin.outline import Outline
from roadcast.language.builtin.placing import agents_of
from roadcast.language.builtin.words import split
from roadcast.language.reading import Reading, check_length
from roadcast.traffic.script import Script


def read(sentence: str) -> Reading:
    check_length(sentence)
    outline = Outline(Parse(with_guesses(split(sentence))))
    deeds = act(outline)
    for sketch in list(outline.sketches):
        outline.locate(sketch, sketch.party)
    outline.fill_in()
    _wait_for_green(outline)
    cue(outline, deeds)
    refuse_nonsense(outline, deeds)
    outline.settle_road()
    leaders = [sketch for sketch in outline.sketches if sketch is outline.sketch(sketch.party)]
    agents = [agent for sketch in leaders for agent in agents_of(outline, sketch)]
    with validating("the sentence's script"):
        script = Script.model_validate(
            {**outline.look, "road": outline.road, "traffic": outline.traffic, "agents": agents}
        )
    return Reading(script, unused_parts(outline.parse.words))


def _wait_for_green(outline: Outline) -> None:
    """If the light turns green and the text has not stopped the ego, it starts from the line or in the queue."""
    ego = outline.ego
    if outline.road.get("light") != "turns_green" or ego.has("wait", "stop_at_line", "stop", "start", "brake"):
        return
    if any(sketch.is_standing for sketch in outline.sketches[1:]):
        ego.steps[:] = call("wait") + [step for step in ego.steps if step["call"] == "overtake"]
    else:
        ego.steps[:] = call("start") + [step for step in ego.steps if step != {"call": "accelerate"}]
