"""A worker process. It reads a job a line and answers each with a line, and it ends with its parent."""

import _thread
import atexit
import gc
import json
import logging
import os
import queue
import signal
import sys
import threading
import time
import traceback
from pathlib import Path
from typing import Any

from roadcast.errors import InputError
from roadcast.formats.files import validating
from roadcast.pipeline.batch.folder import claim, deliver
from roadcast.pipeline.batch.jobs import Job
from roadcast.pipeline.editing import open_scene, write_edited
from roadcast.pipeline.generate import Shelf, run_request

_GRACE = 3.0  # seconds in which a worker that is told to stop may remove its unfinished run


def _make(job: Job, recipe: dict[str, Any], folder: Path, device: str, shelf: Shelf) -> None:
    with claim(folder, job.name) as scratch, validating(""):
        if (folder / job.name).exists():  # another process was given it too
            return
        request = job.request(device)
        if edit := job.edit:
            old, start = open_scene(request.scene, edit.start)
            edited = write_edited(old, *edit.apply(old, start), scratch / "edited", False)
            request = request.model_copy(update={"scene": edited})
        deliver(run_request(request, scratch / "run", False, shelf), recipe, folder / job.name)


def _listen(lines: queue.SimpleQueue[bytes]) -> None:
    """The pipe closes however the parent ends, even by SIGKILL."""
    for line in os.fdopen(0, "rb", closefd=False):
        lines.put(line)
    _thread.interrupt_main(signal.SIGTERM)
    lines.put(b"")
    time.sleep(_GRACE)
    os._exit(1)


def _stop(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a second signal must not cut the cleaning short
    sys.exit(1)


def serve(folder: Path, device: str) -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever a library prints is no answer
    logging.disable()  # the report has the notes
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, _stop)
    lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=[lines], daemon=True).start()
    shelf = Shelf()
    for line in iter(lines.get, b""):
        name, settings, base, recipe = json.loads(line)
        error, is_sound = None, True
        try:
            _make(Job(name, settings, Path(base)), recipe, folder, device, shelf)
        except (InputError, OSError, FloatingPointError) as fault:
            error = str(fault)
        except Exception as fault:  # it may have spoiled the process, as a CUDA error does
            where = traceback.extract_tb(fault.__traceback__)[-1]
            error, is_sound = f"{fault!r} at {where.filename}:{where.lineno}", False
        print(json.dumps([error, is_sound]), file=answers, flush=True)


if __name__ == "__main__":
    atexit.register(gc.freeze)  # as in `cli`, for a quick end
    serve(Path(sys.argv[1]), sys.argv[2])
