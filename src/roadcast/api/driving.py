"""Testing a driving policy in closed loop."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from roadcast.api.arguments import File, RigOrFile, RoadOrFile, SceneOrFile, ScriptOrFile, Size
from roadcast.errors import InputError

if TYPE_CHECKING:
    PolicyOrName: TypeAlias = Callable[..., Any] | str
else:
    PolicyOrName = str

MAX_EPISODES = 10_000
_LISTED = 20


def drive(
    text: str | None = None,
    /,
    *,
    policy: PolicyOrName = "rules",
    out: File = "runs/drive",
    suite: File | None = None,
    only: Sequence[str] = (),
    script: ScriptOrFile | None = None,
    scene: SceneOrFile | None = None,
    road: RoadOrFile | None = None,
    episodes: int = 3,
    seed: int = 0,
    time_limit: float | None = None,
    observe: Sequence[str] | None = None,
    control: Literal["steering", "waypoints"] | None = None,
    model: File = "small",
    rig: RigOrFile | None = None,
    cameras: Sequence[str] = (),
    size: Size = "224x128",
    device: str = "auto",
    overwrite: bool = False,
) -> dict[str, Any]:
    """Run a driving policy over a suite of scenarios, score it, and film each failure.

    Args:
        text: A sentence to drive in place of a suite, such as "a truck cuts in and we brake".
        policy: module:function or file.py:function, from an observation to an action; or "rules".
        out: The folder for report.json and the failures' videos.
        suite: A JSON file of scenarios, or a .txt file with a sentence a line. By default the built-in twelve.
        only: The names of the suite's scenarios to drive. By default all.
        script: A script's file to drive in place of a suite.
        scene: A scene.json, such as an imported log, to drive in place of a suite.
        road: For a sentence or script: a map to set it on. By default a road is built.
        episodes: For each scenario.
        seed: That of each scenario's first episode; the others count on from it.
        time_limit: For an episode, in seconds. By default it is generous for the scenario.
        observe: Besides ego and route: cameras, depth, semantics, occupancy, objects, map, signal. By default the
            policy's attribute `observes`, or else cameras.
        control: What the actions are. By default the policy's attribute `acts_by`, or else steering and acceleration.
        model: For the cameras: "small", a model folder, or "draft" for geometry only.
        rig: "nuscenes", "front" or a rig file. By default the scene's own, or else the nuScenes six.
        cameras: Which of the rig's cameras to draw. By default the most forward one.
        size: Of each view, as WIDTHxHEIGHT.
        device: For the model: auto, cpu or cuda.
        overwrite: Replace an earlier report in the same folder.
    """
    shared = ("text", "suite", "script", "scene", "road", "time_limit", "model", "rig", "cameras", "size", "device")
    asked = {name: value for name, value in locals().items() if name in shared}
    from roadcast.formats.files import staged_folder, write_json
    from roadcast.simulation import trials
    from roadcast.simulation.environment import DriveEnv

    if not (1 <= episodes <= MAX_EPISODES and 0 <= seed < 2**62):
        raise InputError(f"give 1 to {MAX_EPISODES} episodes for each scenario, and a seed from 0 to 2^62")
    driver = trials.load_policy(policy) if isinstance(policy, str) else policy
    observe = getattr(driver, "observes", ["cameras"]) if observe is None else observe
    control = control or getattr(driver, "acts_by", "steering")
    env = DriveEnv(**asked, observe=observe, control=control, render_mode="rgb_array")
    if missing := set(getattr(driver, "observes", ())) - set(env.settings.observe):
        raise InputError(f"the policy needs to observe {' and '.join(sorted(missing))}; add that to --observe")
    names = list(dict.fromkeys([only] if isinstance(only, str) else only or env.scenarios))
    if unknown := set(names) - set(env.scenarios):
        raise InputError(f"unknown scenario {min(unknown)!r}; the suite has {', '.join(env.scenarios)}")
    with staged_folder(Path(out), overwrite, (trials.REPORT, trials.FAILURES)) as folder:
        scores = trials.run_trials(env, driver, names, range(seed, seed + episodes), folder)
        report = {
            "format": trials.FORMAT,
            "policy": policy if isinstance(policy, str) else getattr(policy, "__name__", type(policy).__name__),
            "folder": str(out),
            "settings": env.settings.model_dump(mode="json", exclude={"render_mode"}),
            "model": env.model.description,
            **scores,
        }
        write_json(folder / trials.REPORT, report)
    return report


def describe_trials(report: dict[str, Any]) -> str:
    """The report as a table, and then the failures."""
    rows = [*report["scenarios"].items(), ("all", report["summary"])]
    width = max(len("scenario"), *(len(name) for name, _ in rows))
    lines = [f"{'scenario':<{width}}   passed  collisions  progress  comfort  time to collision"]
    lines += [
        f"{name:<{width}}{row['passed']:>5}/{row['episodes']:<4}{row['collisions']:>11}{row['progress']:>10.0%}"
        f"{row['comfort']:>9.0%}{row['time_to_collision']:>17.1f} s"
        for name, row in rows
    ]
    failures = [episode for episode in report["episodes"] if not episode["passed"]]
    lines += [""] + [f"{Path(report['folder'], one['video'])}: {_fault(one)}" for one in failures[:_LISTED]]
    if len(failures) > _LISTED:
        lines.append(f"And {len(failures) - _LISTED} more.")
    licence = report["model"]["licence"]
    wrote = f"Wrote {Path(report['folder'], 'report.json')}."
    return "\n".join([*lines, wrote + (f" The model's licence is {licence}." if licence else "")])


def _fault(episode: dict[str, Any]) -> str:
    faults = {
        "arrived": "ran a red light or a stop sign, and arrived",
        "collision": f"{'hit' if episode['at_fault'] else 'was hit by'} {episode['hit']}",
        "off_road": "left the road",
        "off_route": "left the route",
        "timeout": "ran out of time",
    }
    return f"{faults[episode['outcome']]} at {episode['time']:.1f} s"
