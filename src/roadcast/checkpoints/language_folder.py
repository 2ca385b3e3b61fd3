"""Language models in Hugging Face's layout. One that roadcast tuned also has a `reader.json`."""

import contextlib
from pathlib import Path
from typing import Any, Literal

import torch

from roadcast.checkpoints.pretrained import explained, load_whole, without_progress_bars
from roadcast.errors import InputError
from roadcast.formats.files import read_json
from roadcast.geometry.camera import Record

INFO = "reader.json"


class ReaderInfo(Record):
    format: Literal[1] = 1
    kind: Literal["language-reader"] = "language-reader"
    base: str
    """The model that it was tuned from, whose licence it keeps."""


def load_language_model(name_or_folder: str, dtype: torch.dtype) -> tuple[Any, Any]:
    """The network and its tokenizer. Only safetensors are read, and no code that comes with a model is run."""
    from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

    folder = Path(name_or_folder)
    if (folder / INFO).exists():
        read_json(folder / INFO, ReaderInfo, 1)
    if folder.exists() and not (folder / "config.json").is_file():
        hint = f"; give {folder / 'model'}" if (folder / "model" / INFO).is_file() else ""
        hint = "; serve it with llama-server and give that URL" if folder.suffix == ".gguf" else hint
        raise InputError(f"{folder}: is not a model's folder, which has a config.json{hint}")
    with explained(
        f"cannot load the language model {name_or_folder!r}; give the hub name or the folder of a causal model "
        "with safetensors weights and no code of its own, such as HuggingFaceTB/SmolLM2-135M-Instruct"
    ):
        config = AutoConfig.from_pretrained(name_or_folder, trust_remote_code=False)
        tokenizer = AutoTokenizer.from_pretrained(name_or_folder, trust_remote_code=False)
        options = {"config": config, "dtype": dtype, "use_safetensors": True, "trust_remote_code": False}
        with without_progress_bars() if folder.exists() else contextlib.nullcontext():
            network = load_whole(AutoModelForCausalLM, name_or_folder, **options)
    if tokenizer.eos_token_id is None or not tokenizer.is_fast:
        raise InputError(f"{name_or_folder}: needs a tokenizer.json with an end-of-text token")
    return network, tokenizer


def chat_tokens(tokenizer: Any, messages: list[dict[str, str]]) -> list[int]:
    """The tokens after which the model answers."""
    text = tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False, enable_thinking=False)
    return tokenizer.encode(text, add_special_tokens=False)
