"""A Hugging Face model that runs here, with llguidance holding each token to the answer's schema."""

import copy
from itertools import takewhile
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from roadcast.checkpoints.language_folder import chat_tokens, load_language_model
from roadcast.errors import InputError, first_line, require_extra
from roadcast.language.answers import answer_schema
from roadcast.language.prompt import Message, conversation
from roadcast.sampling.hardware import pick_device, prefers_bfloat16

MAX_TOKENS = 600
_LEAST_TOKENS = 32


class LocalModel:
    def __init__(self, name_or_folder: str, device: str) -> None:
        for module in ("transformers", "llguidance"):
            require_extra(module, "language")
        from jinja2 import TemplateError
        from llguidance import LLMatcher
        from llguidance.hf import from_tokenizer

        self.name, self.device = name_or_folder, pick_device(device)
        network, self.tokenizer = load_language_model(
            name_or_folder, torch.bfloat16 if prefers_bfloat16(self.device) else torch.float32
        )
        self.network = network.to(self.device)
        if not self.tokenizer.chat_template:
            raise InputError(f"{self.name}: has no chat template; choose an instruction-tuned model, or tune this one")
        try:
            prompts = [chat_tokens(self.tokenizer, conversation(sentence)) for sentence in "ab"]
            self.vocabulary = from_tokenizer(self.tokenizer)
        except (TemplateError, ValueError) as error:
            raise InputError(f"{self.name}: its chat template or tokenizer cannot be used: {error}") from error
        grammar = LLMatcher.grammar_from_json_schema(answer_schema(bounded=True), {"whitespace_flexible": False})
        self.matcher = LLMatcher(self.vocabulary, grammar, log_level=0)
        self.context = getattr(network.config.get_text_config(), "max_position_embeddings", None) or 2**20
        # All sentences share the instructions and examples, so those go through the network once.
        shared = takewhile(lambda pair: pair[0] == pair[1], zip(*prompts, strict=False))
        self.prefix = [token for token, _ in shared][:-1]
        self.prefix_cache: Any = None

    def _advance(self, tokens: list[int], cache: Any) -> tuple[Float[Tensor, " vocabulary"], Any]:
        output = self.network(torch.tensor([tokens], device=self.device), cache=cache, use_cache=True, logits_to_keep=1)
        return output.logits[0, -1], output.cache

    @torch.no_grad()
    def answer(self, messages: list[Message]) -> str:
        """Greedy. Tokens that the schema forces cost no pass of their own."""
        pending, cache = chat_tokens(self.tokenizer, messages), None
        room = min(MAX_TOKENS, self.context - len(pending))
        if room < _LEAST_TOKENS:
            raise InputError(
                f"{self.name}: its context of {self.context} tokens leaves no room after a prompt of {len(pending)}"
            )
        if self.prefix and pending[: len(self.prefix)] == self.prefix:
            if self.prefix_cache is None:
                self.prefix_cache = self._advance(self.prefix, None)[1]
            pending, cache = pending[len(self.prefix) :], copy.deepcopy(self.prefix_cache)
        matcher, written = self.matcher.deep_copy(), list[int]()
        while not matcher.is_stopped() and len(written) < room:
            tokens = matcher.compute_ff_tokens()
            if not tokens:
                logits, cache = self._advance(pending, cache)
                allowed = np.flatnonzero(np.frombuffer(matcher.compute_logit_bias(), np.uint8)[: len(logits)])
                if matcher.is_error():
                    break
                tokens, pending = [int(allowed[logits.float().cpu().numpy()[allowed].argmax()])], []
            matcher.consume_tokens(tokens)
            pending += tokens
            written += tokens
        if matcher.is_error():
            raise InputError(f"{self.name}: cannot be held to the schema: {first_line(matcher.get_error())}")
        return self.vocabulary.decode_str(written)
