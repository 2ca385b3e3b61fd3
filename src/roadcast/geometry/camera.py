"""A pinhole camera with OpenCV's lens distortion. Pixel centres lie at whole numbers."""

import functools
import math
from typing import Annotated, Any, Self

import numpy as np
from jaxtyping import Float, UInt8
from pydantic import BaseModel, ConfigDict, Field, model_validator

from roadcast.geometry import pose

Intrinsics = tuple[float, float, float, float]
_Bounded = Annotated[float, Field(ge=-1e7, le=1e7)]
_Focal = Annotated[_Bounded, Field(gt=0)]
MAX_SIDE = 16384
USUAL_SIZE = (448, 256)
STRETCH_TOLERANCE = 0.03  # aspect ratios this close are met by stretching, others by cropping
EGO_FROM_OPTICAL = pose.from_parts([[0, 0, 1], [-1, 0, 0], [0, -1, 0]], (0, 0, 0))


class Record(BaseModel):
    """An immutable value that refuses unknown fields and numbers that are not finite."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def distort(x: Any, y: Any, coefficients: Any) -> tuple[Any, Any]:
    """Bend normalised image coordinates by k1, k2, p1, p2, k3. Serves arrays and compiled kernels alike."""
    k1, k2, p1, p2, k3 = coefficients
    r2 = x * x + y * y
    radial = 1 + r2 * (k1 + r2 * (k2 + r2 * k3))
    return x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x * x), y * radial + p1 * (r2 + 2 * y * y) + 2 * p2 * x * y


class Camera(Record):
    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$")]
    width: Annotated[int, Field(ge=8, le=MAX_SIDE)]
    height: Annotated[int, Field(ge=8, le=MAX_SIDE)]
    intrinsics: tuple[_Focal, _Focal, _Bounded, _Bounded]
    """fx, fy, cx, cy in pixels."""
    translation: tuple[_Bounded, _Bounded, _Bounded]
    """Position in the ego frame."""
    rotation: tuple[float, float, float, float]
    """`ego_from_camera` as a quaternion w, x, y, z."""
    distortion: tuple[float, float, float, float, float] = (0.0, 0.0, 0.0, 0.0, 0.0)
    """k1, k2, p1, p2, k3."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if abs(np.hypot.reduce(self.rotation) - 1) > 0.01:
            raise ValueError(f"the rotation of {self.name} is not a unit quaternion (w, x, y, z)")
        if any(self.distortion):
            corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * [self.width - 1.0, self.height - 1.0]
            if not np.allclose(self.to_pixels(self.to_rays(corners)), corners, atol=0.5):
                raise ValueError(f"the distortion of {self.name} folds over inside the picture")
        return self

    @classmethod
    def mounted(
        cls,
        size: tuple[int, int],
        intrinsics: Intrinsics | None = None,
        height: float = 1.5,
        pitch: float = 0.0,
        yaw: float = 0.0,
    ) -> Self:
        """CAM_FRONT above the ego's origin; a positive pitch looks down. Without intrinsics it sees 65 degrees."""
        width, rows = size
        focal = max(size) / 2 / np.tan(np.radians(65 / 2))
        ego_from_camera = pose.from_state([0, 0, yaw, height, pitch, 0]) @ EGO_FROM_OPTICAL
        return cls(
            name="CAM_FRONT",
            width=width,
            height=rows,
            intrinsics=intrinsics or (focal, focal, (width - 1) / 2, (rows - 1) / 2),
            translation=(0, 0, height),
            rotation=tuple(pose.to_quaternion(ego_from_camera)),
        )

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    @property
    def ego_from_camera(self) -> pose.Pose:
        return pose.from_quaternion(self.rotation, self.translation)

    @property
    def matrix(self) -> Float[np.ndarray, "3 3"]:
        fx, fy, cx, cy = self.intrinsics
        return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])

    @property
    def yaw(self) -> float:
        """Where it looks, left of straight ahead."""
        x, y = self.ego_from_camera[:2, 2]
        return float(np.arctan2(y, x))

    @property
    def field_of_view(self) -> float:
        """From the left edge to the right."""
        return float(np.ptp(np.arctan(self.bounds()[:2])))

    def bounds(self) -> Float[np.ndarray, "4"]:
        """x/z at the left and right edges, then y/z at the top and bottom, through the principal point."""
        _, _, cx, cy = self.intrinsics
        rays = self.to_rays(np.array([[-0.5, cy], [self.width - 0.5, cy], [cx, -0.5], [cx, self.height - 0.5]]))
        return rays[[0, 1, 2, 3], [0, 0, 1, 1]]

    def to_pixels(self, rays: Float[np.ndarray, "*batch 2"]) -> Float[np.ndarray, "*batch 2"]:
        """Pixel positions of x/z, y/z."""
        fx, fy, cx, cy = self.intrinsics
        x, y = distort(rays[..., 0], rays[..., 1], self.distortion)
        return np.stack([fx * x + cx, fy * y + cy], axis=-1)

    def to_rays(self, pixels: Float[np.ndarray, "*batch 2"]) -> Float[np.ndarray, "*batch 2"]:
        """x/z, y/z of pixel positions."""
        fx, fy, cx, cy = self.intrinsics
        bent = (pixels - np.array([cx, cy])) / np.array([fx, fy])
        rays = bent
        with np.errstate(all="ignore"):  # diverges where the lens model folds over, which `_check` refuses
            for _ in range(60 if any(self.distortion) else 0):
                rays = rays + 0.7 * (bent - np.stack(distort(rays[..., 0], rays[..., 1], self.distortion), axis=-1))
        return rays

    def project(self, points: Float[np.ndarray, "*batch 3"]) -> Float[np.ndarray, "*batch 2"]:
        """Pixel positions of points in front of the camera, given in its own frame."""
        return self.to_pixels(points[..., :2] / points[..., 2:])

    def rays(self) -> Float[np.ndarray, "height width 2"]:
        """x/z, y/z of every pixel. The array is shared between callers."""
        return _pixel_rays(self)

    def directions(self) -> Float[np.ndarray, "height width 3"]:
        """The point of every pixel at a depth of 1."""
        return np.pad(self.rays(), ((0, 0), (0, 0), (0, 1)), constant_values=1)

    def ray_bounds(self) -> Float[np.ndarray, "2 2"]:
        """The least x/z, y/z of any pixel, then the greatest."""
        rays = self.rays()
        rim = np.concatenate([rays[0], rays[-1], rays[:, 0], rays[:, -1]])
        return np.array([rim.min(axis=0), rim.max(axis=0)])

    def cropped(self, left: int, top: int, width: int, height: int) -> Self:
        fx, fy, cx, cy = self.intrinsics
        return self.model_copy(update={"width": width, "height": height, "intrinsics": (fx, fy, cx - left, cy - top)})

    def scaled(self, size: tuple[int, int]) -> Self:
        """The same view, sampled at another size."""
        fx, fy, cx, cy = self.intrinsics
        sx, sy = size[0] / self.width, size[1] / self.height
        intrinsics = (fx * sx, fy * sy, (cx + 0.5) * sx - 0.5, (cy + 0.5) * sy - 0.5)
        return self.model_copy(update={"width": size[0], "height": size[1], "intrinsics": intrinsics})

    def resized(self, size: tuple[int, int]) -> Self:
        """The camera of pictures passed through `fit`."""
        return self.cropped(*_centre_crop(self.size, size)).scaled(size)


def fit(image: UInt8[np.ndarray, "rows columns 3"], size: tuple[int, int]) -> UInt8[np.ndarray, "height width 3"]:
    """Resize, cropping the middle where the shape differs."""
    left, top, width, height = _centre_crop((image.shape[1], image.shape[0]), size)
    import cv2  # slow to load, and scenes do without it

    method = cv2.INTER_AREA if size[0] <= width else cv2.INTER_CUBIC
    return cv2.resize(image[top : top + height, left : left + width], size, interpolation=method)


def size_with_area(size: tuple[int, int], pixels: int) -> tuple[int, int]:
    """A size of about this many pixels in the shape of `size`, in multiples of 16."""
    aspect = size[0] / size[1]
    height = max(2, round((pixels / aspect) ** 0.5 / 16)) * 16
    return max(2, round(height * aspect / 16)) * 16, height


def default_size(size: tuple[int, int]) -> tuple[int, int]:
    """448x256 if that shows the whole of a picture of this size, or else as many pixels in its own shape."""
    return (
        USUAL_SIZE if _centre_crop(size, USUAL_SIZE)[2:] == tuple(size) else size_with_area(size, math.prod(USUAL_SIZE))
    )


def _centre_crop(source: tuple[int, int], target: tuple[int, int]) -> tuple[int, int, int, int]:
    width, height = source
    excess = (width / height) / (target[0] / target[1])
    if excess > 1 + STRETCH_TOLERANCE:
        width = max(1, round(width / excess))
    elif excess < 1 - STRETCH_TOLERANCE:
        height = max(1, round(height * excess))
    return (source[0] - width) // 2, (source[1] - height) // 2, width, height


@functools.lru_cache(maxsize=32)
def _pixel_rays(camera: Camera) -> Float[np.ndarray, "height width 2"]:
    pixels = np.stack(np.meshgrid(np.arange(camera.width), np.arange(camera.height)), axis=-1)
    return camera.to_rays(pixels).astype(np.float32)
