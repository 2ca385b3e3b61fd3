"""From a request to one scene that holds every input, with the cameras and times to render."""

import io
import itertools
import os
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from roadcast.errors import InputError
from roadcast.formats.clips import Clip, open_clip
from roadcast.formats.images import MIN_SIDE, Picture, as_picture, read_depth, read_image, write_png
from roadcast.formats.run_contents import MAX_FRAMES
from roadcast.formats.scene_file import load_rig, load_scene
from roadcast.formats.trajectory_csv import choose_trajectory
from roadcast.geometry import rig
from roadcast.geometry.camera import Camera, default_size
from roadcast.geometry.horizon import estimate_pitch
from roadcast.geometry.trajectory import SPEED, Trajectory
from roadcast.pipeline.authoring import author
from roadcast.pipeline.forecasting import forecast_scene
from roadcast.pipeline.history import Past, read_past
from roadcast.pipeline.recordings import Frames, check_shape, clip_camera, follow, pick_frames
from roadcast.pipeline.request import Request
from roadcast.pipeline.video_models.base import Plan, VideoModel
from roadcast.scene.edits import relit
from roadcast.scene.scene import Photo, Scene
from roadcast.scene.tracks import ego_track
from roadcast.traffic.calls import MAX_SECONDS
from roadcast.traffic.samples import street_scene

BUILT_IN_SCENE, FORECAST = "street", "forecast"
SAME_MOMENT = 0.06
"""Seconds within which a photo is the frame itself."""
_FRESH = 1.0  # seconds for which a photo may stand for the start


def make_plan(request: Request, model: VideoModel, files: Path) -> Plan:
    """Pictures given with the request are stored in `files`, as pixels without their metadata; so is a forecast."""
    if request.front_video and model.front_only and not request.cameras:
        raise InputError(f"the model {model.name} draws only the front view, which the video is; give an --image")
    notes: list[str] = []
    clip = open_clip(request.front_video, request.fps or model.fps) if request.front_video else None
    fps = request.fps or (_rate_of(clip, model) if clip else model.fps)
    times = np.arange(request.frames or model.frames) / fps
    past = read_past(request.history, request.poses, request.classes, 0) if request.has_history else None
    scene = relit(_load(request, past, times[-1], notes), **request.look)
    if scene.story and not request.frames and request.trajectory is None:
        times = np.arange(min(int(scene.ego.states[-1][0] * fps + 1e-6) + 1, MAX_FRAMES)) / fps
    if (path := _path(request, past, times[-1] + model.lookahead)) is not None:
        scene = scene.steered(path)
    cameras = rig_for(request, scene.rig, bool(scene.photos))
    usual = [rig.most_forward(cameras)] if model.front_only else cameras
    names, shape = request.cameras or [camera.name for camera in usual], cameras[0].size

    scene = scene.replace(rig=cameras)
    limits = {}
    if request.has_picture:
        clip = clip or Clip(Path("the image"))
        frames = pick_frames(clip, times) if request.front_video else _one_frame(request.image)
        scene, front = _with_front_view(request, scene, clip, frames, files, notes)
        shape = frames.size
        if request.front_video:
            limits["the video"] = frames.times[-1] + 0.49 / fps
        elif not request.has_scene and request.rig is None and not request.cameras:
            scene, names = scene.replace(rig=(front,)), [front.name]
    if len(scene.ego.states) > 1 and (request.has_scene or path):
        limits["the trajectory" if path else "the scene"] = scene.ego.states[-1][0]
    for source, end in limits.items():
        fitting = times[times <= end + 0.01]
        if request.frames and len(fitting) < len(times):
            raise InputError(f"{source} is too short for {len(times)} frames at {fps:g} fps; it allows {len(fitting)}")
        times = fitting

    size = request.size or model.size or default_size(shape)
    chosen = rig.clockwise([camera.resized(size) for camera in rig.select(scene.rig or (), names)])
    if past and path:
        forecast = forecast_scene(past, path, times[-1], request.forecaster, request.device, files / FORECAST)
        made = {name: getattr(forecast, name) for name in ("map", "occupancy", "forecaster")}
        scene = scene.replace(tracks=[scene.ego, *forecast.agents], **made)
    photos = [photo for photo in scene.photos if photo.time <= times[-1] + _FRESH]
    stamps = np.array([item.time for item in scene.occupancy])
    used = {int(np.abs(stamps - time).argmin()) for time in times} if scene.occupancy else set()
    return Plan(
        scene.replace(photos=photos, occupancy=[scene.occupancy[index] for index in sorted(used)]),
        chosen,
        times,
        fps,
        notes,
        request.is_steered,
    )


def _rate_of(clip: Clip, model: VideoModel) -> float:
    """A slow clip keeps its own rate, so that each of its frames is a frame of the output."""
    stamps = [time for time, _ in itertools.islice(clip.frames(), model.frames)]
    rate = (len(stamps) - 1) / stamps[-1] if stamps[-1] > 0 else model.fps
    return round(rate, 3) if 0.1 <= rate <= 12.5 else model.fps


def _load(request: Request, past: Past | None, duration: float, notes: list[str]) -> Scene:
    if past or not request.has_scene:
        return Scene(tracks=[ego_track([0], past.poses[-1:] if past else np.eye(4)[None])], seed=request.seed or 0)
    if request.is_scripted:
        scene = author(request, duration + (request.start or 0) if request.frames else None)
    elif request.scene == BUILT_IN_SCENE:
        duration = max(10, duration + (request.start or 0))
        if duration > MAX_SECONDS:
            raise InputError(f"the built-in street lasts at most {MAX_SECONDS} seconds")
        scene = street_scene(request.seed or 0, duration)
    else:
        scene = request.scene if isinstance(request.scene, Scene) else load_scene(request.scene)
    return as_requested(scene, request, notes)


def as_requested(scene: Scene, request: Request, notes: list[str]) -> Scene:
    """The scene with its clock starting at the first frame, and only the photos that will be used."""
    start = scene.checked_time(request.start)
    scene = scene.starting_at(start) if start else scene
    latest = max((photo.time for photo in scene.photos if -_FRESH <= photo.time <= SAME_MOMENT), default=np.inf)
    kept = {
        "first": [photo for photo in scene.photos if abs(photo.time - latest) < SAME_MOMENT],
        "all": [photo for photo in scene.photos if photo.time >= -_FRESH],
        "none": [],
    }[request.photos]
    if scene.photos and not kept and request.photos != "none":
        notes.append("The scene has no photos at the start, so it is simulated.")
    return scene.replace(photos=kept, seed=scene.seed if request.seed is None else request.seed)


def _path(request: Request, past: Past | None, duration: float) -> Trajectory | None:
    if (given := request.preset or request.trajectory) is None:
        return None
    if past:
        return past.path(given, duration, request.speed)
    return choose_trajectory(given, duration, SPEED if request.speed is None else request.speed)


def rig_for(request: Request, own: tuple[Camera, ...] | None, has_photos: bool) -> tuple[Camera, ...]:
    """The rig of a run, given the scene's own. Refuses what the scene's photos contradict."""
    asked = load_rig(request.rig) if isinstance(request.rig, str | os.PathLike) else tuple(request.rig or ())
    cameras = asked or own or rig.NUSCENES
    if has_photos and cameras != own:
        raise InputError("the scene's photos belong to its own rig; with another rig, pass --photos none")
    if has_photos and request.look:
        raise InputError("the scene's photos decide the weather and the time of day; for others, pass --photos none")
    rig.select(cameras, request.cameras)
    return cameras


def _one_frame(image: object) -> Frames:
    if isinstance(image, str | os.PathLike):
        pixels: Picture = read_image(Path(image))
    elif isinstance(image, Image.Image):
        pixels = as_picture(ImageOps.exif_transpose(image), "the image")
    else:
        pixels = np.asarray(image)
    if pixels.dtype != np.uint8 or pixels.shape[2:] != (3,) or min(pixels.shape[:2]) < MIN_SIDE:
        raise InputError(
            f"an image array must be uint8 RGB, at least {MIN_SIDE}x{MIN_SIDE}x3, not {pixels.dtype} {pixels.shape}"
        )
    return Frames([0], np.zeros(1), [np.ascontiguousarray(pixels)], pixels.shape[1::-1])


def _with_front_view(
    request: Request, scene: Scene, clip: Clip, frames: Frames, files: Path, notes: list[str]
) -> tuple[Scene, Camera]:
    """Make the image or video the photos of the rig's most forward camera."""
    cameras = scene.rig or ()
    old = front = rig.most_forward(cameras)
    calibrated = (request.rig is not None or cameras != rig.NUSCENES) and not request.describes_camera
    needs_odometry = request.front_video and not request.has_scene and request.trajectory is None
    if calibrated:
        check_shape(clip.path, frames.size, front)
    else:
        front = _describe(request, clip, frames, notes, guess_pitch=not needs_odometry)
    if needs_odometry:
        footage = follow(clip, frames, front, mounted=calibrated or request.camera_pitch is not None)
        front = front.model_copy(update={"rotation": footage.camera.rotation})
        scene = scene.replace(tracks=footage.scene().tracks)
        if clip.first_from_camera is None:
            notes.append(
                f"The car's motion was estimated from the video, for a camera {front.translation[2]:g} m high."
            )
    if not calibrated:
        place = (*old.translation[:2], front.translation[2]) if request.has_scene else front.translation
        front = front.model_copy(update={"name": old.name, "translation": place})
        offset = np.subtract(place, old.translation) * (not request.has_scene)
        moved = (
            camera.model_copy(update={"translation": tuple((offset + camera.translation).tolist())})
            for camera in cameras
        )
        cameras = tuple(front if camera.name == old.name else camera for camera in moved)

    photos = [photo for photo in scene.photos if photo.camera != front.name]
    for index, (time, image) in enumerate(zip(frames.times, frames.images, strict=True)):
        file = files / f"{front.name}_{index:06d}.png"
        write_png(file, image)
        photos.append(Photo(camera=front.name, time=time, file=file, depth=_store_depth(request.depth, front, files)))
    return scene.replace(rig=cameras, photos=photos), front


def _describe(request: Request, clip: Clip, frames: Frames, notes: list[str], guess_pitch: bool) -> Camera:
    camera = clip_camera(clip, frames, request.intrinsics, request.camera_height, request.camera_pitch or 0)
    if not (request.intrinsics or clip.intrinsics):
        notes.append("No intrinsics were given, so the camera is taken to see 65 degrees.")
    if guess_pitch and request.camera_pitch is None and (pitch := estimate_pitch(frames.images[0], camera)):
        notes.append(f"The street's lines put the camera's pitch at {pitch:.3f} radians (down is positive).")
        return clip_camera(clip, frames, request.intrinsics, request.camera_height, pitch)
    return camera


def _store_depth(source: Path | None, camera: Camera, files: Path) -> Path | None:
    if source is None:
        return None
    depth = read_depth(source)
    check_shape(source, depth.shape[1::-1], camera)
    np.save(stream := io.BytesIO(), depth)  # straight to a file, NumPy would not say that the disk is full
    (files / "depth.npy").write_bytes(stream.getvalue())
    return files / "depth.npy"
