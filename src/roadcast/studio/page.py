"""The page: its controls, and what each asks of the tab's project."""

import copy
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, get_args

import gradio as gr

from roadcast.errors import InputError
from roadcast.geometry.rig import NUSCENES
from roadcast.scene.scene import TimeOfDay, Weather
from roadcast.studio import panels
from roadcast.studio.project import ADDITIONS, FRONT, NO_SCENE, Project
from roadcast.studio.take import DRAFT_FPS, Take, explain

Updates = dict[Any, Any]
EXAMPLES = (
    "a truck cuts in from the left on a rainy night and we brake",
    "a pedestrian crosses the road and we stop",
    "we turn left at a crossroads at dusk",
)
_PATH, _ADD, _REMOVE = "Set path", "Add", "Remove"
_HINTS = {
    _PATH: "Click points for our car to drive through.",
    _ADD: "Click where it should be at the time shown.",
    _REMOVE: "Click a coloured box to take it out.",
}
_WELCOME = "Type a sentence and press Enter, pick an example, or drop a photo"
_SIMULATED = "Click the plan to change the scene. Each change is filmed again, and Undo takes it back"
_PHOTOGRAPHED = (
    "The plan is the photo's ground, seen from above. The photo sets the weather. Only what you add is labelled"
)
_DRAWING = "Drawing. The very first draft on a computer takes a minute."
_LABELS = [("3D boxes", "boxes3d"), ("2D boxes", "boxes2d"), ("Classes", "semantics")]
_LABELS += [("Instances", "instances"), ("Depth", "depth")]
_CAMERAS = [(camera.name[4:].replace("_", " ").capitalize(), camera.name) for camera in NUSCENES]
_POLL = 0.1  # seconds
_ON_CLICK = """element.addEventListener('click', ({target, offsetX, offsetY}) => {
    if (target.matches('img')) trigger('click', {across: offsetX / target.width, down: offsetY / target.height});
});"""
_IN_STEP = """element.addEventListener('timeupdate', ({target}) => {
    const draft = document.querySelector('#draft video'), time = target.currentTime;
    if (draft && !draft.paused && !target.paused && Math.abs(draft.currentTime - time) > 0.25) draft.currentTime = time;
}, true);"""
_SEEK = "time => document.querySelectorAll('video').forEach(video => { video.pause(); video.currentTime = time; })"


def _html(value: str = "", script: str | None = None, **options: Any) -> gr.HTML:
    return gr.HTML(value, js_on_load=script, apply_default_css=False, **options)


class Page:
    """`projects` holds each open tab's project; their files lie under `root`."""

    def __init__(self, root: Path, model: str) -> None:
        self.root, self.model = root, model
        self.projects: dict[str | None, Project] = {}
        self._followers: dict[str | None, object] = {}
        with gr.Blocks(title="roadcast studio", analytics_enabled=False, fill_width=True) as self.blocks:
            self._lay_out()
            self._connect()

    def _lay_out(self) -> None:
        _html("<header><h1>roadcast studio</h1><p>From a sentence or a photo to labelled driving video</p></header>")
        with gr.Row(equal_height=True):
            with gr.Column(scale=4, elem_id="prompt"):
                with gr.Row(elem_id="sentence"):
                    options: dict[str, Any] = {"max_lines": 1, "max_length": 1000, "autofocus": True, "scale": 9}
                    self.sentence = gr.Textbox(label="Describe a drive", placeholder="What happens?", **options)
                    self.seed = gr.Number(0, label="Seed", precision=0, min_width=90, scale=0)
                    self.create = gr.Button("Create", variant="primary", min_width=110, scale=0)
                with gr.Row(elem_id="examples"):
                    self.examples = [gr.Button(text, size="sm") for text in EXAMPLES]
            self.photo = gr.File(label="Or start from a dashcam photo", scale=1, min_width=240, elem_id="photo")
        self.message = _html(panels.message(_WELCOME, "tip"), elem_id="message")
        with gr.Row(elem_id="work"):
            with gr.Column(scale=3, min_width=250, elem_id="tools"):
                self.tool = gr.Radio(list(_HINTS), value=_PATH, label="Clicks on the plan")
                self.addition = gr.Dropdown(list(ADDITIONS), label="What to add", filterable=False, visible=False)
                self.weather = gr.Radio(list(get_args(Weather)), value="clear", label="Weather", interactive=False)
                self.light = gr.Radio(list(get_args(TimeOfDay)), value="day", label="Time of day", interactive=False)
                self.camera = gr.Dropdown(_CAMERAS, value=FRONT, label="Camera", filterable=False, interactive=False)
                self.labels = gr.CheckboxGroup(_LABELS, label="Show labels")
                with gr.Row(elem_id="buttons"):
                    self.undo = gr.Button("Undo", interactive=False, min_width=70, scale=1)
                    self.download = gr.DownloadButton("Download run", variant="primary", interactive=False, scale=2)
            with gr.Column(scale=7, min_width=340, elem_id="above"):
                self.hint = _html(panels.heading("Plan", _HINTS[_PATH]))
                self.plan = _html(panels.empty("The scene from above appears here."), _ON_CLICK, elem_id="plan")
                options = {"step": 0.1, "interactive": False, "buttons": [], "elem_id": "time"}
                self.time = gr.Slider(0, 5, 0, label="Time (s)", **options)
            with gr.Column(scale=6, min_width=340, elem_id="films"):
                scripts = {"video": _IN_STEP}
                films = self._films(None, [])
                self.films = [_html(value, scripts.get(name), elem_id=name) for name, value in films.items()]
        self.reading = _html(elem_id="reading")

    def _connect(self) -> None:
        shown = [self.message, self.plan, self.time, self.weather, self.light, self.camera, self.undo]
        shown += [self.reading, self.photo, self.sentence]
        quiet: dict[str, Any] = {"show_progress": "hidden", "api_visibility": "private"}
        follow = {"fn": self._follow, "inputs": self.labels, "outputs": [*self.films, self.download], **quiet}
        follow |= {"concurrency_limit": None, "trigger_mode": "multiple"}

        def on(triggers: list[Any], action: Callable[..., Updates], inputs: list[Any]) -> None:
            in_turn: dict[str, Any] = {"concurrency_id": "edits", "trigger_mode": "multiple"}
            gr.on(triggers, action, inputs, shown, **in_turn, **quiet).then(**follow)

        on([self.sentence.submit, self.create.click], self._create, [self.sentence, self.seed])
        for example in self.examples:
            on([example.click], self._create_example, [example, self.seed])
        on([self.photo.upload], self._open_photo, [self.photo])
        on([self.plan.click], self._click, [self.tool, self.addition, self.time])
        on([self.weather.input, self.light.input], self._relight, [self.weather, self.light, self.time])
        on([self.camera.input], self._turn, [self.camera, self.time])
        on([self.undo.click], self._undo, [self.time])
        self.labels.input(**follow)
        self.time.input(self._scrub, self.time, self.plan, trigger_mode="always_last", **quiet)
        self.time.input(None, self.time, js=_SEEK, **quiet)
        self.tool.change(self._choose_tool, self.tool, [self.hint, self.addition], **quiet)
        self.blocks.unload(self._leave)

    def _project(self, request: gr.Request) -> Project:
        if request.session_hash not in self.projects:
            self.projects[request.session_hash] = Project(self.root, self.model)
        return self.projects[request.session_hash]

    def _leave(self, request: gr.Request) -> None:
        self._followers.pop(request.session_hash, None)
        if project := self.projects.pop(request.session_hash, None):
            project.close()

    def _apply(self, request: gr.Request, change: Callable[[Project], None], moment: float = 0.0) -> Updates:
        """Make a change and show the plan at a moment, or else say what is wrong."""
        project = self._project(request)
        try:
            change(project)
            scene = project.scene
        except Exception as error:
            return {self.message: panels.message(explain(error), "mistake")}
        simulated, end = not scene.photos, int(10 * scene.ego.states[-1][0] + 1e-6) / 10
        warnings, tip = " ".join(project.warnings()), _SIMULATED if simulated else _PHOTOGRAPHED
        return {
            self.message: panels.message(warnings, "warning") if warnings else panels.message(tip, "tip"),
            self.plan: self._scrub(min(moment, end), request),
            self.time: gr.update(value=min(moment, end), maximum=end, interactive=True),
            self.weather: gr.update(value=scene.weather if simulated else None, interactive=simulated),
            self.light: gr.update(value=scene.time_of_day if simulated else None, interactive=simulated),
            self.camera: gr.update(value=project.camera, interactive=simulated),
            self.undo: gr.update(interactive=len(project.versions) > 1),
            self.reading: panels.reading(project.reading),
        }

    def _create(self, text: str, seed: int | None, request: gr.Request) -> Updates:
        return self._apply(request, lambda project: project.from_sentence(text, seed or 0))

    def _create_example(self, text: str, seed: int | None, request: gr.Request) -> Updates:
        return self._create(text, seed, request) | {self.sentence: text}

    def _open_photo(self, upload: str, request: gr.Request) -> Updates:
        updates = self._apply(request, lambda project: project.from_photo(Path(upload)))
        Path(upload).unlink(missing_ok=True)
        return updates | {self.photo: None} | ({self.sentence: ""} if self.plan in updates else {})

    def _click(self, tool: str, addition: str, moment: float, click: gr.EventData, request: gr.Request) -> Updates:
        def change(project: Project) -> None:
            spot = click.across, click.down, moment
            if not project.versions:  # the page outlived its project
                raise InputError(NO_SCENE)
            if tool == _ADD:
                project.add(addition, *spot)
            else:
                (project.extend_path if tool == _PATH else project.remove)(*spot)

        return self._apply(request, change, moment)

    def _relight(self, weather: str, light: str, moment: float, request: gr.Request) -> Updates:
        return self._apply(request, lambda project: project.relight(weather, light), moment)

    def _turn(self, camera: str, moment: float, request: gr.Request) -> Updates:
        return self._apply(request, lambda project: project.look_through(camera), moment)

    def _undo(self, moment: float, request: gr.Request) -> Updates:
        return self._apply(request, Project.undo, moment)

    def _choose_tool(self, tool: str) -> tuple[str, Any]:
        return panels.heading("Plan", _HINTS[tool]), gr.update(visible=tool == _ADD)

    def _scrub(self, moment: float, request: gr.Request) -> Any:
        if not (project := self._project(request)).versions:
            return gr.skip()
        return panels.plan(project.plan, moment, project.versions[-1].points)

    def _follow(self, labels: list[Any], request: gr.Request) -> Iterator[Updates]:
        """Send the take's pictures as they become ready, until a later call takes over."""
        take, mine = self._project(request).take, object()
        self._followers[request.session_hash] = mine
        sent: Updates = {}
        while take:
            finished, archive = take.finished, take.archive
            now: Updates = dict(zip(self.films, self._films(take, labels).values(), strict=True))
            now[self.download] = gr.update(value=archive and str(archive), interactive=bool(archive))
            if take.cancelled or self._followers.get(request.session_hash) is not mine:
                break
            if changed := {part: value for part, value in now.items() if sent.get(part) != value}:
                sent = {part: copy.copy(value) for part, value in now.items()}  # gradio empties what it is sent
                yield changed
            if finished:
                break
            time.sleep(_POLL)
        yield gr.skip()

    def _films(self, take: Take | None, labels: list[Any]) -> dict[str, str]:
        """The headings and screens of the draft and the video, by their elements' ids."""
        draft, video = (take.video(name, labels) if take else None for name in ("draft", "video"))
        share = round(take.share, 1) if take and not take.finished else None
        about = f"model: {Path(self.model).name}"
        if take and video:
            report = take.runs["video"].report
            licence = report["model"]["licence"]
            about += f" · labels: {report['labels']}" + f" · {licence}" * bool(licence)
        waiting = "The model's video follows the draft."
        return {
            "draft-heading": panels.heading("Draft", f"geometry only, at {DRAFT_FPS} fps", None if draft else share),
            "draft": panels.screen(
                draft, take.still if take else None, _DRAWING if take else "A quick draft appears here."
            ),
            "video-heading": panels.heading("Video", about, share if draft and not video else None),
            "video": panels.message(take.failure, "mistake")
            if take and take.failure
            else panels.screen(video, None, waiting),
        }
