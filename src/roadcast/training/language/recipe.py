"""The recipe of a reader: LoRA on a causal language model, with a loss on the answers alone."""

import copy
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from accelerate import PartialState
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.utils.rnn import pad_sequence

from roadcast.checkpoints.language_folder import INFO, ReaderInfo, chat_tokens, load_language_model
from roadcast.checkpoints.pretrained import without_progress_bars
from roadcast.errors import InputError
from roadcast.formats.files import staged_folder
from roadcast.language.answers import answer_text, compact, parse_answer
from roadcast.language.prompt import TUNED_TEMPLATE, Message, conversation, with_repair
from roadcast.sampling.hardware import prefers_bfloat16
from roadcast.training.language.pairs import Pair
from roadcast.training.trainer import Recipe, Validation

MAX_TOKENS = 2048
REPAIR_EVERY = 16
_POOL = 32
"""How many batches are sorted by length together, so that little of each is padding."""


class Example(NamedTuple):
    tokens: Int[Tensor, " length"]
    prompt: int
    """How many of them come before the answer."""


class Adapter(nn.Module):
    """Owns only the LoRA weights, so the trainer copies, averages and stores nothing of the frozen model."""

    def __init__(self, tuned: Any) -> None:
        super().__init__()
        decoder, head = tuned.get_base_model().base_model, tuned.get_output_embeddings()
        own = {name: weight for name, weight in decoder.named_parameters() if weight.requires_grad}
        self.weights = nn.ParameterList(weight.detach().float().clone() for weight in own.values())

        def logits(weights: Sequence[Tensor], tokens: Tensor, scored: Tensor) -> Tensor:
            named = dict(zip(own, weights, strict=True))
            return head(functional_call(decoder, named, (tokens,), {"use_cache": False}).last_hidden_state[scored])

        self.logits = logits  # a function, which a deep copy shares

    def forward(
        self, tokens: Int[Tensor, "batch length"], scored: Bool[Tensor, "batch length"]
    ) -> Float[Tensor, "scored vocabulary"]:
        return self.logits(list(self.weights), tokens, scored)


class ReaderRecipe(Recipe):
    def __init__(self, base: str, rank: int, batch: int, seed: int, device: torch.device) -> None:
        self.base, self.rank, self.batch, self.seed, self.device = base, rank, batch, seed, device
        self.dtype = torch.bfloat16 if prefers_bfloat16(device) else torch.float32
        self.network, self.tokenizer = load_language_model(base, self.dtype)
        self.tokenizer.chat_template = TUNED_TEMPLATE
        if device.type == "cpu":  # at these lengths, the fused kernel's backward pass is the slower one
            self.network.set_attn_implementation("eager")
        self.limit = min(MAX_TOKENS, getattr(self.network.config, "max_position_embeddings", MAX_TOKENS))
        self._epoch, self.batches = -1, list[list[Example]]()
        self.validation: list[Example] = []

    def example(self, pair: Pair, repair: bool = False) -> Example:
        messages = conversation(pair.text.strip())
        prompt = chat_tokens(self.tokenizer, _after_a_mistake(messages, pair) if repair else messages)
        answer = self.tokenizer.encode(answer_text(pair.script, pair.unused), add_special_tokens=False)
        tokens = [*prompt, *answer, self.tokenizer.eos_token_id]
        if len(tokens) <= self.limit:
            return Example(torch.tensor(tokens), len(prompt))
        if repair:
            return self.example(pair)
        raise InputError(f"the pair {pair.text[:40]!r} has {len(tokens)} tokens; the limit is {self.limit}")

    def use(self, training: Sequence[Pair], validation: Sequence[Pair]) -> None:
        self.examples = [self.example(pair, index % REPAIR_EVERY == 1) for index, pair in enumerate(training)]
        self.validation = [self.example(pair) for pair in validation]
        self.answer_tokens = float(np.mean([len(tokens) - prompt for tokens, prompt in self.examples]))

    def build(self) -> Adapter:
        from peft import LoraConfig, get_peft_model

        config = LoraConfig(r=self.rank, lora_alpha=2 * self.rank, target_modules="all-linear", task_type="CAUSAL_LM")
        self.tuned: Any = get_peft_model(self.network, config).to(self.device)
        layers: Iterable[Any] = self.tuned.modules()
        for module in layers:  # autocast would only cast them back
            if hasattr(module, "cast_input_dtype_enabled"):
                module.cast_input_dtype_enabled = False
        return Adapter(self.tuned)

    def _batch(self, index: int) -> list[Example]:
        """Each pass over the examples is shuffled anew."""
        epoch, index = divmod(index, -(-len(self.examples) // self.batch))
        if epoch != self._epoch:
            rng = np.random.default_rng([self.seed, epoch])
            shuffled = [self.examples[number] for number in rng.permutation(len(self.examples))]
            pools = (
                sorted(pool, key=lambda example: len(example.tokens)) for pool in _chunks(shuffled, _POOL * self.batch)
            )
            batches = [batch for pool in pools for batch in _chunks(pool, self.batch)]
            self._epoch, self.batches = epoch, [batches[number] for number in rng.permutation(len(batches))]
        return self.batches[index]

    def _predict(
        self, model: nn.Module, examples: list[Example]
    ) -> tuple[Float[Tensor, "scored vocabulary"], Int[Tensor, " scored"]]:
        """Padding comes last, where no scored token attends to it."""
        tokens = pad_sequence([example.tokens for example in examples], batch_first=True).to(self.device)
        scored = torch.zeros_like(tokens[:, 1:], dtype=torch.bool)
        for row, example in zip(scored, examples, strict=True):
            row[example.prompt - 1 : len(example.tokens) - 1] = True
        return model(tokens[:, :-1], scored).float(), tokens[:, 1:][scored]

    def losses(self, model: nn.Module, rng: np.random.Generator, device: torch.device) -> dict[str, Tensor]:
        # The trainer's seed holds the step, which lets every example come once in each pass.
        _, step, process = rng.bit_generator.seed_seq.entropy  # type: ignore[attr-defined]
        logits, truth = self._predict(model, self._batch(step * PartialState().num_processes + process))
        return {
            "answer": nn.functional.cross_entropy(logits, truth, reduction="sum") / (self.batch * self.answer_tokens)
        }

    @torch.no_grad()
    def validate(self, model: Adapter) -> Validation:
        """The score is the share of answers with every token right. The picture has a row of tokens for each answer."""
        right, loss = list[Tensor](), 0.0
        for examples in _chunks(sorted(self.validation, key=lambda example: len(example.tokens)), self.batch):
            with torch.autocast(self.device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16):
                logits, truth = self._predict(model, examples)
            loss += nn.functional.cross_entropy(logits, truth, reduction="sum").item()
            right += (logits.argmax(-1) == truth).cpu().split([len(tokens) - prompt for tokens, prompt in examples])
        exact, loss = float(np.mean([row.all() for row in right])), loss / sum(map(len, right))
        marks = pad_sequence([row.long() for row in right], batch_first=True, padding_value=2).numpy()
        picture = np.array([(220, 40, 40), (60, 170, 90), (255, 255, 255)], np.uint8)[marks]
        return Validation(exact - 0.01 * loss, {"exact": exact, "loss": loss}, picture.repeat(3, 0).repeat(3, 1))

    @torch.no_grad()
    def export(self, model: Adapter, folder: Path) -> None:
        """The merged model, which needs neither its base nor peft, and the adapter alone."""
        slots = (weight for weight in self.tuned.parameters() if weight.requires_grad)
        for slot, weight in zip(slots, model.weights, strict=True):
            slot.copy_(weight)
        earlier = [entry.name for entry in folder.glob("*")] if (folder / INFO).is_file() else []
        with staged_folder(folder, True, earlier) as staging, without_progress_bars():
            self.tuned.save_pretrained(staging / "adapter", save_embedding_layers=False)
            copy.deepcopy(self.tuned).merge_and_unload().save_pretrained(staging)
            self.tokenizer.save_pretrained(staging)
            name = Path(self.base).name if Path(self.base).exists() else self.base
            (staging / INFO).write_text(ReaderInfo(base=name).model_dump_json(indent=2) + "\n", encoding="utf-8")


def _chunks(examples: list[Example], size: int) -> list[list[Example]]:
    return [examples[start : start + size] for start in range(0, len(examples), size)]


def _after_a_mistake(messages: list[Message], pair: Pair) -> list[Message]:
    """A repair round, if leaving out an agent makes the script invalid."""
    script = pair.script.plain() if pair.script else {}
    for index in reversed(range(len(agents := script.get("agents", [])))):
        wrong = compact({"script": script | {"agents": agents[:index] + agents[index + 1 :]}})
        try:
            parse_answer(wrong)
        except InputError as fault:
            return with_repair(messages, wrong, str(fault))
    return messages
