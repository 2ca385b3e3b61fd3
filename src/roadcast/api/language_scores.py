"""Scoring a reader of sentences."""

import contextlib
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from roadcast.api.arguments import File
from roadcast.errors import InputError


@contextlib.contextmanager
def _unexplained() -> Iterator[None]:
    """How each sentence was understood would otherwise be printed among the scores."""
    log = logging.getLogger("roadcast.pipeline.authoring")
    usual, log.disabled = log.disabled, True
    try:
        yield
    finally:
        log.disabled = usual


def evaluate_language(
    cases: File,
    /,
    *,
    root: File | None = None,
    reader: File = "builtin",
    reader_model: str | None = None,
    seed: int = 0,
    device: str = "auto",
) -> dict[str, Any]:
    """Make a scene from each sentence, once, and judge from its tracks whether it shows what was asked for.

    Args:
        cases: A JSON file of sentences and expectations, such as recipes/sentences/set-1.json.
        root: The folder of the text files that cases refer to. By default, that of the cases.
        reader: "builtin", a Hugging Face model's name or folder, or the URL of an OpenAI-compatible endpoint.
        reader_model: The model to ask that endpoint for.
        seed: Of every scene.
        device: Where models run: auto, cpu or cuda.
    """
    from roadcast.api.authoring import make_scene
    from roadcast.evaluation.motion.cases import load_cases
    from roadcast.evaluation.motion.judge import judge
    from roadcast.language.reading import ReaderError
    from roadcast.pipeline.authoring import open_reader
    from roadcast.progress import track

    if not 0 <= seed < 2**63:
        raise InputError("the seed must be from 0 to 2**63 - 1")
    listed = load_cases(Path(cases))
    sentences = [case.sentence(Path(cases).parent if root is None else Path(root)) for case in listed]
    open_reader(str(reader), reader_model, device)  # one that cannot be opened has not refused any sentence
    misses = []
    for number, (case, text) in enumerate(zip(track(listed, "Judging"), sentences, strict=True), 1):
        try:
            with _unexplained():
                scene = make_scene(text, seed=seed, reader=reader, reader_model=reader_model, device=device)
        except ReaderError:
            raise
        except InputError as error:
            faults = [] if case.refused else [f"refused: {error}"]
        else:
            faults = judge(case, scene)
        if faults:
            sentence = case.text if case.file is None else f"{case.file}:{case.line}"
            misses.append({"case": number, "sentence": sentence, "reason": "; ".join(faults)})
    passed = len(listed) - len(misses)
    return {"cases": len(listed), "passed": passed, "share": passed / len(listed), "misses": misses}
