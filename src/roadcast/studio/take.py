"""The pictures of one version of a scene, made in the order in which they can be ready."""

import logging
import shutil
import threading
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any

from roadcast.api.generating import generate
from roadcast.api.viewing import Overlay, overlay
from roadcast.errors import InputError
from roadcast.formats.run import Run, frame_file
from roadcast.progress import watching
from roadcast.scene.scene import Scene

FPS, DRAFT_FPS = 10, 5
_log = logging.getLogger(__name__)


def explain(error: Exception) -> str:
    """For the page. A fault of our own goes to the terminal."""
    if isinstance(error, InputError | OSError | FloatingPointError):
        return str(error)
    _log.error("The studio failed.", exc_info=error)
    return "something failed in roadcast itself; the terminal has the details"


class Take:
    """One thread calls `film` and later `discard`; others read the attributes as they fill in."""

    def __init__(self, scene: Scene, camera: str, model: str, folder: Path) -> None:
        self.scene, self.camera, self.model, self.folder = scene, camera, model, folder
        self.still: Path | None = None
        self.runs: dict[str, Run] = {}
        """The draft, and then the video."""
        self.archive: Path | None = None
        self.share = 0.0
        """Of the run that is being made."""
        self.failure = ""
        self.cancelled = self.finished = False
        self._files = threading.Lock()

    def film(self) -> None:
        seconds = self.scene.ego.states[-1][0] + 1e-6
        try:
            with watching(self._advance):
                still = self._generate("still", "draft", frames=1, lossless=True)
                self.still = frame_file(still.folder / "frames" / self.camera, 0)
                for name, model, fps in (("draft", "draft", DRAFT_FPS), ("video", self.model, FPS)):
                    self.runs[name] = self._generate(name, model, fps=fps, frames=int(seconds * fps) + 1)
            name = str(self.folder / "roadcast-run")
            self.archive = Path(shutil.make_archive(name, "zip", self.runs["video"].folder))
        except CancelledError:
            pass
        except Exception as error:
            self.failure = explain(error)
        finally:
            self.finished = True

    def _generate(self, name: str, model: str, **options: Any) -> Run:
        self._advance(0, 1)
        return generate(scene=self.scene, out=self.folder / name, model=model, cameras=[self.camera], **options)

    def _advance(self, done: int, total: int) -> None:
        if self.cancelled:
            raise CancelledError
        self.share = done / max(total, 1)

    def video(self, name: str, labels: list[Overlay]) -> Path | None:
        """Of one of the runs, if that is ready, with these labels drawn over it."""
        with self._files:
            if self.cancelled or name not in self.runs:
                return None
            if not labels:
                return self.runs[name].folder / "cameras" / f"{self.camera}.mp4"
            file = self.folder / f"{'-'.join([name, *sorted(labels)])}.mp4"
            return file if file.exists() else overlay(self.runs[name], out=file, labels=labels)

    def discard(self) -> None:
        with self._files:
            shutil.rmtree(self.folder, ignore_errors=True)
