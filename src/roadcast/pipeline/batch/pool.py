"""Worker processes, each replaced if it dies.

They are plain subprocesses: multiprocessing would import the caller's script again, and its pools break when one
worker crashes.
"""

import contextlib
import json
import os
import queue
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from roadcast.pipeline.batch.cluster import Slot
from roadcast.pipeline.batch.folder import Recipes
from roadcast.pipeline.batch.jobs import Job

_PATIENCE = 5.0  # seconds for a worker to end by itself


class _Worker:
    def __init__(self, slot: Slot, folder: Path, device: str) -> None:
        threads = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(len(slot.cores)))
        own = {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "TQDM_DISABLE": "1"}
        self.output = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.worker", str(folder), device],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.output,
            env=os.environ | threads | own | ({"CUDA_VISIBLE_DEVICES": slot.gpu} if slot.gpu else {}),
        )
        if hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(self.process.pid, slot.cores)

    def make(self, job: Job, recipe: dict[str, Any], timeout: float | None) -> tuple[str | None, bool]:
        """The error if there is one, and whether the worker can go on."""
        assert self.process.stdin and self.process.stdout
        late = threading.Event()

        def give_up() -> None:
            late.set()
            self.process.kill()

        alarm = threading.Timer(timeout or threading.TIMEOUT_MAX, give_up)
        alarm.start()
        with contextlib.suppress(OSError, ValueError):  # it has ended, or been told to
            self.process.stdin.write(json.dumps([job.name, job.settings, str(job.base), recipe]).encode() + b"\n")
            self.process.stdin.flush()
        answer = self.process.stdout.readline()
        alarm.cancel()
        if answer:
            error, is_sound = json.loads(answer)
            return error, is_sound and not late.is_set()
        return f"it took longer than the --timeout of {timeout:g} s" if late.is_set() else self._cause(), False

    def _cause(self) -> str:
        if (status := self.process.wait()) < 0:
            hint = ", as when memory runs out; try fewer --workers" if -status == signal.SIGKILL else ""
            return f"its process died of signal {-status} ({signal.strsignal(-status)}){hint}"
        self.output.seek(0)
        last = self.output.read().decode(errors="replace").strip().splitlines()[-1:]
        return ": ".join([f"its process ended with status {status}", *last])

    def dismiss(self) -> None:
        assert self.process.stdin
        with contextlib.suppress(OSError):
            self.process.stdin.close()

    def wait(self) -> None:
        try:
            self.process.wait(_PATIENCE)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    def close(self) -> None:
        self.dismiss()
        self.wait()
        with self.process, self.output:
            pass


def make_all(
    jobs: list[Job], recipes: Recipes, slots: list[Slot], folder: Path, device: str, timeout: float | None
) -> Generator[tuple[str, str | None]]:
    """Each job's name and its error or None, as it ends. Closing the iterator stops the workers."""
    waiting, workers, stopping, guard = jobs[::-1], dict[int, _Worker](), threading.Event(), threading.Lock()
    results: queue.SimpleQueue[tuple[str, str | None] | BaseException] = queue.SimpleQueue()

    def attend(index: int) -> None:
        try:
            while True:
                with guard:
                    if stopping.is_set() or not waiting:
                        return
                    if index not in workers:
                        workers[index] = _Worker(slots[index], folder, device)
                    job = waiting.pop()
                error, is_sound = workers[index].make(job, recipes[job.name], timeout)
                results.put((job.name, error))
                if not is_sound:
                    workers.pop(index).close()
        except BaseException as error:
            results.put(error)
        finally:
            if index in workers:
                workers.pop(index).close()

    with ThreadPoolExecutor(len(slots) or 1) as threads:
        try:
            threads.map(attend, range(len(slots)))
            for _ in jobs:
                if isinstance(result := results.get(), BaseException):
                    raise result
                yield result
        finally:
            with guard:
                stopping.set()
            for end in (_Worker.dismiss, _Worker.wait):
                for worker in list(workers.values()):
                    end(worker)
