"""What a language model must answer: its JSON schema, and the way between that JSON and a reading."""

import json
import re
from typing import Any

from pydantic import Field

from roadcast.errors import InputError
from roadcast.formats.files import validating
from roadcast.geometry.camera import Record
from roadcast.language.reading import Reading
from roadcast.traffic.script import Script

Json = dict[str, Any]
# Lower than a script's own limits: they end the lists of a model that repeats itself.
MAX_AGENTS, MAX_STEPS, MAX_UNUSED = 12, 8, 8
_KEYWORDS = (
    "type", "enum", "pattern", "minimum", "maximum", "exclusiveMinimum", "maxItems", "additionalProperties", "$ref",
)  # fmt: skip


class Answer(Record):
    script: Script | None
    """None refuses the text."""
    unused: list[str] = Field(default=[], max_length=MAX_UNUSED)


def answer_schema(all_required: bool = False, bounded: bool = False) -> Json:
    """With `all_required`, as OpenAI's strict mode takes it: every field is written, with null for its default.

    With `bounded`, no number or text can go on without end. Not every server takes those keywords.
    """

    def convert(node: Json, nullable: bool = False) -> Json:
        options = [convert(option) for option in node.get("anyOf") or node.get("oneOf") or ()]
        options = [option for option in options if option.get("type") != "null"]
        kept = {key: node[key] for key in _KEYWORDS if key in node}
        if "const" in node:
            kept["enum"] = [node["const"]]
        if bounded and node.get("type") == "number":
            kept["multipleOf"] = 0.01
        if bounded and node == {"type": "string"}:
            kept["maxLength"] = 200
        if "items" in node:
            kept["items"] = convert(node["items"])
        if fields := node.get("properties"):
            # Decoders write fields in the schema's order, which must be that of `Script.plain`.
            names = sorted((name for name in fields if name != "format"), key=lambda name: name == "when")
            needed = [name for name in names if name == "call" or name in node.get("required", ())]
            kept["properties"] = {
                name: convert(fields[name], name == "script" or (all_required and name not in needed)) for name in names
            }
            kept["required"] = names if all_required else needed
        options = (options or [kept]) + [{"type": "null"}] * nullable
        return {"anyOf": options} if len(options) > 1 else options[0]

    full = Answer.model_json_schema()
    full["$defs"]["Script"]["properties"]["agents"]["maxItems"] = MAX_AGENTS
    full["$defs"]["Agent"]["properties"]["do"]["maxItems"] = MAX_STEPS
    return convert(full) | {"$defs": {name: convert(node) for name, node in full["$defs"].items()}}


def compact(value: Any) -> str:
    """JSON in the fewest tokens."""

    def shortened(text: str) -> float:
        number = round(float(text), 2)
        return int(number) if number.is_integer() else number

    return json.dumps(json.loads(json.dumps(value), parse_float=shortened), separators=(",", ":"), ensure_ascii=False)


def answer_text(script: Script | None, unused: list[str]) -> str:
    return compact({"script": script.plain() if script else None} | ({"unused": unused} if unused else {}))


def parse_answer(text: str) -> Answer:
    """Its InputError is the message for the repair round."""
    try:
        content = json.loads(
            text, object_pairs_hook=lambda pairs: {k: v for k, v in pairs if v is not None or k == "script"}
        )
    except (ValueError, RecursionError) as error:
        raise InputError("it is not one complete JSON object; write a shorter one") from error
    with validating(""):
        return Answer.model_validate(content)


def reading_of(answer: Answer, sentence: str) -> Reading:
    if answer.script is None or answer.script == Script():
        raise InputError('the model found no driving scene in the text; try, say, "a truck cuts in and we brake"')
    patterns = (r"\s+".join(map(re.escape, part.split())) for part in answer.unused if re.search(r"\w", part))
    found = (re.search(rf"(?<!\w){pattern}(?!\w)", sentence, re.IGNORECASE) for pattern in patterns)
    return Reading(answer.script, list(dict.fromkeys(match[0] for match in found if match)))
