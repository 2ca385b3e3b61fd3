import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from PIL import Image

import roadcast
from roadcast.cli import main
from roadcast.geometry import rig

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    root = Path(os.environ.get("ROADCAST_TEST_DATA", "/nonexistent")) / "data"
    if not root.is_dir():
        pytest.skip("needs real driving data in the folder that ROADCAST_TEST_DATA names")
    return root


@pytest.fixture(autouse=True, scope="session")
def private_index_cache(tmp_path_factory):
    from roadcast import jit

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NUMBA_CACHE_DIR", str(jit.CACHE))  # or each subprocess would compile the kernels again
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def street():
    return roadcast.street_scene(3)


@pytest.fixture(scope="session")
def front():
    return rig.NUSCENES[1].resized((448, 256))


@pytest.fixture(scope="session")
def photo(tmp_path_factory, street, front):
    """A rendered street, standing in for a user's photo."""
    path = tmp_path_factory.mktemp("photo") / "my photo é.png"
    Image.fromarray(roadcast.Renderer(street, [front.scaled((672, 384))]).render(0).views[0].draft).save(path)
    return path


@pytest.fixture(scope="session")
def drive(tmp_path_factory, street):
    """A run of the street's front camera, standing in for a dashcam's video."""
    out = tmp_path_factory.mktemp("drive") / "run"
    options = {"cameras": ["CAM_FRONT"], "size": (640, 360), "frames": 12, "lossless": True}
    return roadcast.generate(scene=street, out=out, model="draft", **options)


@pytest.fixture
def refused(capsys):
    """Runs a command that must fail as a user's mistake does, and returns its one message."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        message = capsys.readouterr().err.strip()
        assert stop.value.code == 2
        assert len(message.splitlines()) == 1, message
        return message

    return run


@pytest.fixture(scope="session")
def scene_of():
    """Builds a scene of a standing or cruising ego and cars given as (x, y) or (x, y, speed)."""

    def build(*cars, speed=0.0, category="car", size=(4.5, 1.9, 1.6), **fields):
        def states(x, y, speed=0.0):
            return [[t, x + speed * t, y, 0] for t in np.arange(0, 5.5, 0.5).tolist()]

        tracks = [roadcast.Track(id="ego", category="car", size=(4.1, 1.75, 1.55), states=states(1.3, 0, speed))]
        tracks += [
            roadcast.Track(id=f"a{n}", category=category, size=size, states=states(*car)) for n, car in enumerate(cars)
        ]
        return roadcast.Scene(tracks=tracks, **fields)

    return build
