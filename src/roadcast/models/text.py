"""DriveDreamer-2's text feature: CLIP's state at the end of the prompt."""

from typing import Any, NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

from roadcast.errors import InputError


class TextEncoder(NamedTuple):
    network: Any
    tokenizer: Any

    @torch.no_grad()
    def embed(self, prompt: str) -> Float[Tensor, "text_width"]:
        tokens = self.tokenizer(prompt, return_tensors="pt", verbose=False).input_ids
        if tokens.shape[1] > (limit := self.network.config.max_position_embeddings):
            raise InputError(f"the prompt has {tokens.shape[1]} tokens, and CLIP reads only {limit}; shorten it")
        return self.network(tokens).last_hidden_state[0, -1]
