"""Serving the page on loopback, from a temporary folder, and nothing else."""

import contextlib
import os
import re
import socket
import threading
import webbrowser
from pathlib import Path

import gradio as gr
import uvicorn
from fastapi import FastAPI
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from roadcast.api.generating import generate
from roadcast.pipeline.video_models import DRAFT
from roadcast.progress import watching
from roadcast.studio import SHIPPED
from roadcast.studio.page import EXAMPLES, Page
from roadcast.studio.panels import FILES

MAX_UPLOAD = "64mb"
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
# All that the page asks for. gradio's other routes include ones that fetch addresses.
_ROUTES = re.compile(
    r"/(|config|theme\.css|favicon\.ico|(assets|static|svelte)/.+"
    r"|gradio_api/(app_id|queue/join|queue/data|upload|upload_progress|heartbeat/\w+))"
)
_POLICY = "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; frame-ancestors 'none'; form-action 'self'"


class _Fence:
    """Answers only the page itself, serves only files under `root`, and forbids the page to reach any other host."""

    def __init__(self, app: ASGIApp, root: Path) -> None:
        self.app, self.root = app, root

    def _allows(self, path: str, headers: Headers) -> bool:
        host = headers.get("host", "")
        if not _OWN_HOST.fullmatch(host) or headers.get("origin") not in (None, f"http://{host}"):
            return False
        if path.startswith(FILES):
            return Path(os.path.normpath(path.removeprefix(FILES))).is_relative_to(self.root)
        return bool(_ROUTES.fullmatch(path))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["content-security-policy"] = _POLICY
            await send(message)

        if scope["type"] == "lifespan" or self._allows(scope["path"], Headers(scope=scope)):
            await self.app(scope, receive, send_with_policy)
        else:
            await PlainTextResponse("The studio serves only its own page, on this computer.", 403)(scope, receive, send)


def _warm_up(model: str, folder: Path) -> None:
    """Load the kernels and torch while the user types."""
    with watching(lambda done, total: None):
        for name in [DRAFT, SHIPPED] if model == SHIPPED else [DRAFT]:
            generate(EXAMPLES[0], out=folder / name, model=name, rig="front", size=(64, 32), frames=2)


def run(listener: socket.socket, model: str, browser: bool, root: Path) -> None:
    page = Page(root, model)
    theme = gr.themes.Default(primary_hue="teal", font=["system-ui", "sans-serif"], font_mono=["monospace"])
    theme.set(body_text_color_subdued="*neutral_500", button_primary_background_fill="*primary_700")
    app = gr.mount_gradio_app(
        FastAPI(openapi_url=None),
        page.blocks,
        "/",
        theme=theme,
        css_paths=Path(__file__).with_name("style.css"),
        footer_links=[],
        run_history=False,
        max_file_size=MAX_UPLOAD,
        ssr_mode=False,
        mcp_server=False,
    )
    address = "http://{}:{}".format(*listener.getsockname())
    print(f"The studio is at {address}. Ctrl+C stops it.", flush=True)
    warming = threading.Thread(target=_warm_up, args=(model, root / "warm-up"))
    warming.start()
    if browser:
        threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
    config = uvicorn.Config(_Fence(app, root), ws="none", log_level="critical", timeout_graceful_shutdown=1)
    try:
        with contextlib.suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])
    finally:
        for project in list(page.projects.values()):
            project.close(wait=True)
        warming.join()
