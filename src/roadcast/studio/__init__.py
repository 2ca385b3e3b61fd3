"""A local web page over the Python API. Importing this package does not import gradio."""

import contextlib
import os
import socket
import tempfile
from collections.abc import Iterator
from pathlib import Path

from roadcast.api.arguments import File, require_extra
from roadcast.errors import InputError

HOST, USUAL_PORT = "127.0.0.1", 7860
SHIPPED = "small"


def serve(*, port: int | None = None, model: File = SHIPPED, browser: bool = False) -> str:
    """Author scenes and watch them on a web page that only this computer can reach. Ctrl+C stops it.

    Args:
        port: By default 7860, or a free one if that is taken.
        model: Makes the video: "small", a model folder, or "draft" for geometry only.
        browser: Open the page in the default browser.
    """
    require_extra("gradio", "studio")
    if model != SHIPPED:  # that one is known to be there, and opening it would import torch before the page is up
        from roadcast.pipeline.video_models import open_model
        from roadcast.pipeline.video_models.base import Options

        open_model(model, Options())
    from roadcast.progress import quiet

    with _listen(port) as listener, _working_folder() as root, quiet("roadcast.pipeline"):  # the page shows it
        from roadcast.studio.server import run  # gradio reads its settings as it is imported

        run(listener, str(model), browser, root)
    return "The studio has stopped, and its temporary runs are removed."


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server((HOST, USUAL_PORT if port is None else port))
    except (OSError, OverflowError) as error:
        if port is None:
            return socket.create_server((HOST, 0))
        raise InputError(f"port {port} is taken or not allowed; give another --port, or leave it out") from error


@contextlib.contextmanager
def _working_folder() -> Iterator[Path]:
    """gradio keeps its uploads there too, and serves what lies in it without making copies."""
    before = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("GRADIO_")}
    with tempfile.TemporaryDirectory(prefix="roadcast-studio-", ignore_cleanup_errors=True) as name:
        settings = {"GRADIO_ANALYTICS_ENABLED": "False", "GRADIO_TEMP_DIR": str(Path(name).resolve())}
        os.environ.update(settings)
        try:
            yield Path(name).resolve()
        finally:
            for setting in settings:
                del os.environ[setting]
            os.environ.update(before)
