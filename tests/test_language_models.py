"""Language models as readers: a mock endpoint, a tiny random model, and fine-tuning it."""

import json
import os
import shutil
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice
from random import Random

import pytest
import torch
from safetensors.torch import load_file, save_file

from roadcast.api.authoring import make_scene
from roadcast.api.language import train_language
from roadcast.checkpoints.language_folder import chat_tokens
from roadcast.errors import InputError
from roadcast.language import endpoint, local
from roadcast.language.answers import answer_schema, answer_text, parse_answer
from roadcast.language.models import model_reader
from roadcast.language.prompt import TUNED_TEMPLATE, conversation, instructions, with_repair
from roadcast.traffic.calls import CALLS
from roadcast.traffic.samples import sample_script
from roadcast.traffic.script import Script
from roadcast.training.language import recipe
from roadcast.training.language.pairs import Pair, draw_pair, made_up_pairs
from roadcast.training.language.run import split
from roadcast.training.language.templates import draw_slot, expand, inflect

KEY = "sk-not-a-real-key"
TURN = {"agents": [{"id": "ego", "do": [{"call": "turn", "direction": "left"}]}]}
SELF_AIMED = {"agents": [{"id": "ego", "do": [{"call": "overtake"}]}]}
LESSONS = [
    {"text": "we turn left by the café", "script": TURN, "unused": ["by the café"]},
    {"text": "fog", "script": {"weather": "fog"}},
    {"text": "bake a cake", "script": None},
]


def completion(script, **fields):
    return 200, {"choices": [{"message": {"content": json.dumps({"script": script, **fields})}}]}


@pytest.fixture
def server(monkeypatch):
    """Gives its `replies` in turn, each a status and a body, and keeps the `requests`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            mock.requests.append({"path": self.path, "headers": self.headers, **json.loads(body or "{}")})
            status, content = mock.replies.pop(0)
            if status is None:
                finished.wait(content)
                return
            self.send_response(status)
            self.send_header("Location", f"{mock.url}/elsewhere")
            self.end_headers()
            self.wfile.write(content if isinstance(content, bytes) else json.dumps(content).encode())

        do_GET = do_POST

        def log_message(self, *arguments):
            pass

    for variable in (endpoint.KEY_VARIABLE, endpoint.TIMEOUT_VARIABLE):
        monkeypatch.delenv(variable, raising=False)
    finished = threading.Event()
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as mock:
        mock.requests, mock.replies, mock.url = [], [], f"http://127.0.0.1:{mock.server_port}"
        mock.read = lambda sentence="we turn left": model_reader(mock.url, "small", "cpu")(sentence)
        threading.Thread(target=mock.serve_forever, args=(0.01,)).start()
        yield mock
        finished.set()
        mock.shutdown()


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """A random Llama whose tokens are bytes."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers
    from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

    folder = tmp_path_factory.mktemp("tiny")
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    core = Tokenizer(models.BPE({letter: index for index, letter in enumerate(alphabet)}, []))
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    template = "{% for message in messages %}{{ message['content'][:80] }}<end>{% endfor %}"
    PreTrainedTokenizerFast(tokenizer_object=core, eos_token="<end>", chat_template=template).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 4}
    LlamaForCausalLM(LlamaConfig(vocab_size=272, initializer_range=0.1, **sizes)).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def lessons(tmp_path_factory):
    file = tmp_path_factory.mktemp("pairs") / "pairs.jsonl"
    file.write_text("".join(json.dumps(lesson) + "\n\n" for lesson in LESSONS))
    return file


def nodes(schema):
    yield schema
    children = (*schema.get("properties", {}).values(), *schema.get("$defs", {}).values(), *schema.get("anyOf", ()))
    for child in (*children, *([schema["items"]] if "items" in schema else ())):
        yield from nodes(child)


def test_the_prompt_describes_the_whole_library():
    text = instructions()
    assert all(f"{call}(" in text and record.__doc__ in text for call, record in CALLS.items())
    assert "negative is behind" in text


def test_the_full_schema_keeps_to_openais_strict_mode():
    schema = answer_schema(all_required=True)
    everything = list(nodes(schema))
    allowed = {"type", "enum", "pattern", "minimum", "maximum", "exclusiveMinimum", "maxItems", "items", "anyOf"}
    allowed |= {"properties", "required", "additionalProperties", "$ref", "$defs"}

    def depth(node):
        node = schema["$defs"][node["$ref"].rpartition("/")[2]] if "$ref" in node else node
        inner = [*node.get("properties", {}).values(), *node.get("anyOf", ()), *filter(None, [node.get("items")])]
        return (node.get("type") in ("object", "array")) + max(map(depth, inner), default=0)

    assert schema["type"] == "object" and depth(schema) <= 10
    for node in everything:
        assert node.keys() <= allowed
        assert "type" in node or len(node) == 1
        if node.get("type") == "object":
            assert node["required"] == list(node["properties"]) and node["additionalProperties"] is False
    assert sum(len(node.get("properties", ())) for node in everything) <= 5000
    assert sum(len(node.get("enum", ())) for node in everything) <= 1000


def test_an_endpoints_script_becomes_a_scene_that_holds_no_secret(server, monkeypatch, tmp_path, caplog):
    monkeypatch.setenv(endpoint.KEY_VARIABLE, KEY)
    caplog.set_level("DEBUG", "roadcast")
    server.replies = [completion(TURN, unused=["With  the radio", "radio on Mars", "adi", " ", "with the radio"])]
    out = tmp_path / "scene.json"
    scene = make_scene("We turn left with the radio on", out=out, reader=f"{server.url}/v1/?t=hush", reader_model="big")
    (request,) = server.requests
    assert scene.story.script == TURN and scene.story.unused == ["with the radio"]
    assert (request["path"], request["model"]) == ("/v1/chat/completions?t=hush", "big")
    assert request["headers"]["Authorization"] == f"Bearer {KEY}"
    assert request["response_format"]["json_schema"]["schema"] == answer_schema()
    assert not any(secret in out.read_text() + caplog.text for secret in (KEY, "hush"))


def test_no_other_key_is_sent(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server.replies = [completion(TURN)]
    server.read()
    assert "Authorization" not in server.requests[0]["headers"]


def test_there_is_exactly_one_repair_round(server):
    server.replies = [completion(SELF_AIMED), completion(TURN), *[completion(SELF_AIMED)] * 3]
    assert server.read().script.plain() == TURN
    *_, answer, request = server.requests[1]["messages"]
    assert "overtake" in answer["content"] and "ego refers to itself" in request["content"]
    with pytest.raises(InputError, match=r"after a repair.*ego refers to itself"):
        server.read()
    assert len(server.requests) == 4


@pytest.mark.parametrize(
    "text", ["", "import os", '{"script":{"agents":[', "[" * 10**5, '{"script":{"duration":NaN}}', "{}"], ids=range(6)
)
def test_what_is_not_an_answer_is_a_fault_to_repair(text):
    with pytest.raises(InputError):
        parse_answer(text)


@pytest.mark.parametrize("script", [None, {}, {"weather": "clear", "agents": []}])
def test_nonsense_is_refused_and_not_made_a_default_drive(server, script):
    server.replies = [completion(script)]
    with pytest.raises(InputError, match="no driving scene"):
        server.read("bake a cake")


def test_a_model_that_thinks_is_given_room_for_it(server):
    thought = 200, {"choices": [{"message": {"content": "", "reasoning": "Well,"}, "finish_reason": "length"}]}
    server.replies += [thought, completion(TURN), thought]
    read = model_reader(server.url, "small", "cpu")
    assert read("we turn left").script == Script.model_validate(TURN)
    with pytest.raises(InputError, match="turn its thinking off"):
        read("we turn left")
    assert [request["max_tokens"] for request in server.requests] == [1000, 16_000, 16_000]


def test_an_endpoint_that_wants_every_field_required_gets_that(server):
    verbose = {"weather": None, "road": {"keep": None}, "agents": [{**TURN["agents"][0], "kind": None}]}
    server.replies = [(400, {"error": {"message": "Invalid schema"}}), *[completion(verbose, unused=None)] * 2]
    read = model_reader(server.url, "big", "cpu")
    assert read("we turn left").script.plain() == read("turn left").script.plain() == TURN
    for request in server.requests[1:]:
        assert request["response_format"]["json_schema"] == {
            "name": "reading",
            "strict": True,
            "schema": answer_schema(True),
        }
        assert not request.keys() & {"temperature", "max_tokens"}


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ((302, b""), "redirects"),
        ((307, b""), "redirects"),
        ((401, {"error": {"message": f"Wrong key\n{KEY}"}}), r"401 \(Wrong key \*\*\*\); set ROADCAST_READER_KEY"),
        ((500, b"\x1b[2J\xff" + b"long " * 999), "answered 500"),
        ((200, b"<html>"), "not answer with a chat completion"),
        ((200, {"choices": []}), "not answer with a chat completion"),
        ((200, {"choices": [{"message": {"content": None, "refusal": "No."}}]}), "refused the text: No."),
        ((200, b" " * (endpoint.MAX_BYTES + 1)), "limit of 1 MB"),
        ((None, 0), "cannot reach"),
        ((None, 60), r"did not answer in 0.2 s"),
    ],
)
def test_an_endpoints_failure_is_one_message_and_one_request(server, monkeypatch, reply, message):
    monkeypatch.setenv(endpoint.KEY_VARIABLE, KEY)
    monkeypatch.setenv(endpoint.TIMEOUT_VARIABLE, "0.2" if reply == (None, 60) else "60")
    server.replies = [reply]
    with pytest.raises(InputError, match=message) as caught:
        server.read()
    assert len(server.requests) <= 1
    assert str(caught.value).isprintable() and len(str(caught.value)) < 400 and KEY not in str(caught.value)


def test_bad_settings_are_refused_before_anything_is_sent(server, monkeypatch):
    for url in ("http://", "http://[", f"{server.url}x", f"{server.url}/a b", server.url.replace("http", "ftp")):
        with pytest.raises(InputError, match="URL is not valid"):
            model_reader(url, None, "cpu")
    with pytest.raises(InputError, match="must not hold a user"):
        model_reader(server.url.replace("//", f"//me:{KEY}@"), None, "cpu")
    with pytest.raises(InputError, match="limit is 4000"):
        server.read("go " * 2000)
    for variable, value in ((endpoint.TIMEOUT_VARIABLE, "soon"), (endpoint.KEY_VARIABLE, f"{KEY}\nmore")):
        monkeypatch.setenv(variable, value)
        with pytest.raises(InputError, match=f"^{variable}") as caught:
            server.read()
        assert KEY not in str(caught.value)
    assert not server.requests


def test_a_server_that_is_not_running():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="is it running"):
            model_reader(f"http://127.0.0.1:{unheard.getsockname()[1]}", None, "cpu")("we stop")


@pytest.mark.skipif(not os.environ.get("ROADCAST_TEST_ENDPOINT"), reason="needs a server at ROADCAST_TEST_ENDPOINT")
@pytest.mark.parametrize("all_required", [False, True])
def test_a_real_server_holds_its_model_to_the_schema(all_required):
    real = endpoint.Endpoint(os.environ["ROADCAST_TEST_ENDPOINT"], os.environ.get("ROADCAST_TEST_ENDPOINT_MODEL"))
    real.all_required = all_required
    # With no instructions, only the schema can give the answer its form.
    assert "script" in json.loads(real.answer([{"role": "user", "content": "Answer null, briefly."}]))


def test_a_random_model_is_held_to_the_schema_and_the_cached_prefix_changes_nothing(tiny, monkeypatch):
    monkeypatch.setattr(local, "prefers_bfloat16", lambda device: False)
    model = local.LocalModel(str(tiny), "cpu")
    bias = torch.zeros(272)  # against refusing, and towards coming to an end
    bias[model.tokenizer.encode('{"}')] = torch.tensor([9.0, 2.0, 2.0])
    model.network.lm_head.register_forward_hook(lambda module, inputs, logits: logits + bias)
    questions = [conversation(sentence) for sentence in ("we turn left", "import os", "fog", "we turn left")]
    answers = [model.answer(question) for question in questions]
    assert len(set(answers)) > 1
    assert all(json.loads(text)["script"].keys() <= Script.model_fields.keys() for text in answers)
    assert len(model.prefix) > 300
    model.prefix = []
    assert [model.answer(question) for question in questions] == answers


def test_the_grammar_allows_every_answer_that_training_teaches_and_no_other_call(tiny):
    model = local.LocalModel(str(tiny), "cpu")

    def allowed(text):
        matcher = model.matcher.deep_copy()
        return matcher.consume_tokens(model.tokenizer.encode(text)) and matcher.is_accepting()

    scripts = [*map(sample_script, range(64)), *(draw_pair(Random(seed)).script for seed in range(200))]
    assert all(allowed(answer_text(script, ["é"])) for script in scripts)
    assert all(parse_answer(answer_text(script, [])).script == script for script in scripts)
    assert not allowed('{"script":{"agents":[{"id":"ego","do":[{"call":"fly"}]}]}}')
    assert not allowed('{"script":{"agents":[{"id":"ego","speed":61}]}}')
    assert not allowed('{"script":{"duration":3.14159}}') and not allowed(answer_text(None, ["x" * 201]))


def test_folders_that_cannot_be_read_safely_are_refused(tiny, tmp_path):
    def refusal(name, change):
        folder = shutil.copytree(tiny, tmp_path / name)
        change(folder)
        with pytest.raises(InputError) as caught:
            model_reader(str(folder), None, "cpu")("we stop")
        assert "\n" not in str(caught.value)
        return str(caught.value)

    def configure(folder, **fields):
        (folder / "config.json").write_text(json.dumps(json.loads((tiny / "config.json").read_text()) | fields))

    def pickle(folder):
        torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
        (folder / "model.safetensors").unlink()

    def bring_code(folder):
        (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
        configure(folder, model_type="own", auto_map={"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"})

    assert "safetensors" in refusal("pickled", pickle)
    assert "no code of its own" in refusal("code", bring_code) and not (tmp_path / "ran").exists()
    assert "cannot load" in refusal("cut", lambda folder: (folder / "model.safetensors").write_bytes(b"cut"))
    assert "lack" in refusal("other", lambda folder: save_file({"x": torch.ones(1)}, folder / "model.safetensors"))
    assert "config.json" in refusal("empty", lambda folder: (folder / "config.json").unlink())
    assert "chat template" in refusal("plain", lambda folder: (folder / "chat_template.jinja").unlink())
    assert "newer roadcast" in refusal("new", lambda folder: (folder / "reader.json").write_text('{"format": 2}'))
    assert "context of 100" in refusal("short", lambda folder: configure(folder, max_position_embeddings=100))


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "llguidance", None)
    with pytest.raises(InputError, match=r"pip install '\.\[language\]'"):
        model_reader("any/model", None, "cpu")


def test_the_notation_of_phrases():
    assert {expand("a {b|c {d|e}} [f]", Random(seed)) for seed in range(99)} == {
        f"a {middle}{end}" for middle in ("b", "c d", "c e") for end in ("", " f")
    }
    verbs = "stop~ brake~ cut~ pass~ carry~"
    assert inflect(verbs, "present") == "stops brakes cuts passes carries"
    assert inflect(verbs, "past") == "stopped braked cut passed carried"
    assert inflect(verbs, "ing") == "stopping braking cutting passing carrying"
    speeds = dict(draw_slot("speed", Random(seed)) for seed in range(999))
    assert (speeds["50 km/h"], speeds["30 mph"]) == ({"speed": 13.9}, {"speed": 13.4})


def test_made_up_pairs_cover_the_library_and_say_what_their_scripts_do():
    pairs = [draw_pair(Random(seed)) for seed in range(2500)]
    scripts = [pair for pair in pairs if pair.script]
    assert {call for pair in scripts for agent in pair.script.agents for call in agent.calls} == set(CALLS)
    assert 0.04 < 1 - len(scripts) / len(pairs) < 0.1
    assert len({pair.text for pair in pairs}) > 0.95 * len(pairs)
    for pair in scripts:
        text = pair.text.lower()
        assert not set(text) & set("{}[]<>|~"), text
        assert all(agent.colour in text for agent in pair.script.agents if agent.colour), text
        assert ("from the left" not in text) or '"left"' in answer_text(pair.script, []), text
        assert ("in the rain" not in text) or pair.script.weather == "rain", text
    assert list(islice(made_up_pairs(3), 4)) == list(islice(made_up_pairs(3), 4)) != list(islice(made_up_pairs(4), 4))


def test_no_text_is_in_both_training_and_validation():
    training, validation = split([Pair(text=text, script=None) for n in range(50) for text in (f"go {n}", f"Go  {n}.")])
    assert (len(training), len(validation)) == (90, 10)
    assert not {pair.text.strip("Ggo .") for pair in training} & {pair.text.strip("Ggo .") for pair in validation}


def test_tuning_teaches_a_random_model_its_pairs_and_leaves_a_folder_that_stands_alone(
    tiny, lessons, tmp_path, monkeypatch
):
    monkeypatch.setattr("roadcast.training.language.run.split", lambda pairs: (pairs, pairs))
    base, run = shutil.copytree(tiny, tmp_path / "base"), tmp_path / "run"
    options = {"examples": 0, "steps": 120, "batch": 3, "learning_rate": 1e-2, "validate_every": 60, "device": "cpu"}
    folder = train_language(run, base=base, pairs=[lessons], **options).rename(tmp_path / "moved")
    shutil.rmtree(base)
    model = local.LocalModel(str(folder), "cpu")
    read = model_reader(str(folder), None, "cpu")
    reading = read(LESSONS[0]["text"])
    assert (reading.script.plain(), reading.unused) == (TURN, ["by the café"])
    assert read("fog").script.weather == "fog"
    with pytest.raises(InputError, match="no driving scene"):
        read("bake a cake")

    assert model.tokenizer.chat_template == TUNED_TEMPLATE
    assert model.tokenizer.decode(chat_tokens(model.tokenizer, conversation("fog"))) == "fog\n"
    repair = chat_tokens(model.tokenizer, with_repair(conversation("fog"), "{}", "why"))
    assert model.tokenizer.decode(repair) == "fog\n{}\nInvalid answer: why. Answer again.\n"
    adapter = sum(tensor.numel() for tensor in load_file(folder / "adapter" / "adapter_model.safetensors").values())
    stored = load_file(run / "checkpoint.safetensors")
    assert sum(tensor.numel() for name, tensor in stored.items() if name.startswith("network/")) == adapter


def test_an_interrupted_run_resumes_to_the_same_weights(tiny, lessons, tmp_path, monkeypatch):
    options = {
        "base": tiny,
        "pairs": [lessons],
        "examples": 4,
        "steps": 6,
        "batch": 2,
        "validate_every": 3,
        "device": "cpu",
    }
    train_language(tmp_path / "whole", **options)
    real, calls = recipe.ReaderRecipe.losses, iter(range(4))
    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        patch.setattr(recipe.ReaderRecipe, "losses", lambda *arguments: (next(calls), real(*arguments))[1])
        train_language(tmp_path / "cut", **options)
    with pytest.raises(InputError, match="--resume"):
        train_language(tmp_path / "cut", **options)
    train_language(tmp_path / "cut", resume=True, **options)
    whole, cut = (load_file(tmp_path / name / "checkpoint.safetensors") for name in ("whole", "cut"))
    assert all(torch.equal(whole[name], cut[name]) for name in whole)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("{", "line 2: Invalid JSON"),
        ('{"text": "go"}', "line 2: script: Field required"),
        (json.dumps({"text": "go", "script": SELF_AIMED}), "line 2: script: ego refers to itself"),
        ('{"text": "go", "script": {}, "unused": ["fly"]}', "'fly' is not in the text"),
        (json.dumps({"text": "go " * 1000, "script": None}), "the limit is 2048"),
        (json.dumps({"text": "go", "script": {"agents": [{"id": f"a{n}"} for n in range(13)]}}), "12 agents"),
        ("", "two different texts"),
    ],
    ids=range(7),
)
def test_bad_pairs_are_refused_before_anything_is_written(tiny, tmp_path, line, message):
    (tmp_path / "pairs.jsonl").write_text(f"{json.dumps(LESSONS[1])}\n{line}\n")
    with pytest.raises(InputError, match=message):
        train_language(tmp_path / "run", base=tiny, pairs=[tmp_path / "pairs.jsonl"], examples=0, device="cpu")
    assert not (tmp_path / "run").exists()
