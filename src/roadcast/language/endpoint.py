"""A model behind an OpenAI-compatible endpoint that the user names."""

import json
import os
import re
import time
from http.client import HTTPException
from typing import Annotated, Any
from urllib.parse import urlsplit
from urllib.request import HTTPErrorProcessor, ProxyHandler, Request, build_opener

from pydantic import BaseModel, Field, ValidationError

from roadcast.errors import InputError
from roadcast.language.answers import Json, answer_schema
from roadcast.language.prompt import Message
from roadcast.language.reading import ReaderError

KEY_VARIABLE, TIMEOUT_VARIABLE = "ROADCAST_READER_KEY", "ROADCAST_READER_TIMEOUT"
TIMEOUT_SECONDS = 300
MAX_BYTES = 2**20
_ANSWER_TOKENS, _THINKING_TOKENS = 1000, 16_000
_ROUTE = "/chat/completions"
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
_ADVICE = {
    401: f"set {KEY_VARIABLE} to its key",
    403: f"set {KEY_VARIABLE} to a key that may use this model",
    404: "check the URL, which usually ends in /v1, and the --reader-model",
    429: "try again later",
}


class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None

    @property
    def only_thought(self) -> bool:
        """A reasoning model's thoughts count as output, and are not in `content`."""
        return self.finish_reason == "length" and not (self.message.content or "").strip()


class _Completion(BaseModel):
    choices: Annotated[list[_Choice], Field(min_length=1)]


class _AnyStatus(HTTPErrorProcessor):
    """Hands on every response. A redirect would carry the key and the text to an address that the user did not name."""

    def http_response(self, request: Request, response: Any) -> Any:
        return response

    https_response = http_response


class Endpoint:
    def __init__(self, url: str, model: str | None) -> None:
        try:
            parts = urlsplit(url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and _is_plain(url)
        except ValueError:
            usable = False
        if not usable:
            raise InputError("the reader's URL is not valid; give one such as http://localhost:8080/v1")
        if "@" in parts.netloc:
            raise InputError(f"the reader's URL must not hold a user or a password; put the key in {KEY_VARIABLE}")
        path = parts.path.rstrip("/").removesuffix(_ROUTE) or "/v1"
        self.url, self.model = parts._replace(path=path + _ROUTE, fragment="").geturl(), model
        self.name = f"the endpoint at {parts.netloc}"  # the rest of a URL may hold a secret
        self.opener = build_opener(_AnyStatus, ProxyHandler({} if parts.hostname in _THIS_MACHINE else None))
        self.all_required = self.thinks = False

    def answer(self, messages: list[Message]) -> str:
        """A model that spends all its tokens on thought is asked again, and from then on has room for that."""
        choice = self._choice(messages)
        if choice.only_thought and not (self.thinks or self.all_required):
            self.thinks = True
            choice = self._choice(messages)
        if choice.only_thought:
            raise InputError(
                "the model ran out of tokens before its answer began; turn its thinking off, or lengthen its context"
            )
        if choice.message.refusal:
            raise InputError(f"the model refused the text: {_quoted(choice.message.refusal)}")
        return choice.message.content or ""

    def _choice(self, messages: list[Message]) -> _Choice:
        """llama.cpp takes the short schema. OpenAI rejects it, and from then on gets the one with all required."""
        status, content = self._post(self._request(messages, self.all_required))
        if status in (400, 422) and not self.all_required:
            status, content = self._post(self._request(messages, True))
            self.all_required = status == 200
        if 300 <= status < 400:
            raise ReaderError(f"{self.name} redirects, which roadcast does not follow; give the final URL")
        if status != 200:
            unnamed = "give the model's name with --reader-model" if status == 400 and not self.model else None
            advice = _ADVICE.get(status, unnamed)
            raise ReaderError(
                f"{self.name} answered {status} ({_quoted(_complaint(content))})" + (f"; {advice}" if advice else "")
            )
        try:
            return _Completion.model_validate_json(content).choices[0]
        except ValidationError:
            raise ReaderError(f"{self.name} did not answer with a chat completion; check the URL") from None

    def _request(self, messages: list[Message], all_required: bool) -> Json:
        schema = {"name": "reading", "strict": True, "schema": answer_schema(all_required)}
        # OpenAI's reasoning models take neither a temperature nor max_tokens, and count their thinking as output.
        tokens = _THINKING_TOKENS if all_required or self.thinks else _ANSWER_TOKENS
        limits = {"max_completion_tokens": tokens} if all_required else {"temperature": 0, "max_tokens": tokens}
        named = {"model": self.model} if self.model else {}
        return {
            **named,
            "messages": messages,
            "response_format": {"type": "json_schema", "json_schema": schema},
            **limits,
        }

    def _post(self, body: Json) -> tuple[int, bytes]:
        headers = {"Content-Type": "application/json", "User-Agent": "roadcast"}
        if key := _key():
            headers["Authorization"] = f"Bearer {key}"
        seconds, content = _timeout(), b""
        deadline = time.monotonic() + seconds
        try:
            with self.opener.open(Request(self.url, json.dumps(body).encode(), headers), timeout=seconds) as response:
                while chunk := response.read1(2**16):
                    content += chunk
                    if len(content) > MAX_BYTES:
                        raise ReaderError(f"{self.name} sent more than the limit of {MAX_BYTES // 2**20} MB")
                    if time.monotonic() > deadline:
                        raise TimeoutError
        except (OSError, HTTPException, UnicodeError) as error:
            if isinstance(cause := getattr(error, "reason", error), TimeoutError):
                raise ReaderError(
                    f"{self.name} did not answer in {seconds:g} s; {TIMEOUT_VARIABLE} sets that limit"
                ) from None
            raise ReaderError(f"cannot reach {self.name} ({_quoted(str(cause))}); is it running?") from None
        return response.status, content


def _is_plain(text: str) -> bool:
    return re.fullmatch("[!-~]*", text) is not None


def _key() -> str:
    if not _is_plain(key := os.environ.get(KEY_VARIABLE, "").strip()):
        raise ReaderError(f"{KEY_VARIABLE} holds characters that no key has")
    return key


def _timeout() -> float:
    text = os.environ.get(TIMEOUT_VARIABLE) or str(TIMEOUT_SECONDS)
    if not re.fullmatch(r"\d{1,5}(\.\d+)?", text) or not float(text):
        raise ReaderError(f"{TIMEOUT_VARIABLE} must be a positive number of seconds, below 100000")
    return float(text)


def _complaint(content: bytes) -> str:
    try:
        return str(json.loads(content)["error"]["message"])
    except (ValueError, LookupError, TypeError, RecursionError):
        return content.decode(errors="replace")


def _quoted(text: str) -> str:
    """A server's words on one short line, without the key, which some servers repeat."""
    text = text.replace(key, "***") if (key := _key()) else text
    return "".join(filter(str.isprintable, " ".join(text.split())))[:200] or "no reason given"
