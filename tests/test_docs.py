"""The manual's examples run. Those of the formats also stand for files that users have stored."""

import functools
import re
import shlex
from pathlib import Path

import pytest

import roadcast
from roadcast.cli import COMMANDS, Command, main
from roadcast.formats.poses_file import write_poses
from roadcast.render.voxelise import voxelise_scene
from roadcast.traffic.calls import CALLS

ROOT = Path(__file__).parent.parent
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES = ["README.md", "docs/generating.md", "docs/sentences.md"]
RESUMED = "--dry-run|--resume|--overwrite|roadcast batch"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("PATH.csv").write_text(blocks("docs/formats.md", "csv")[0])


@pytest.mark.parametrize(
    "block", [block for page in PAGES for block in blocks(page, "sh")], ids=lambda b: b.split()[-1]
)
def test_commands(block, request, photo, drive):
    names = {"PHOTO": photo, "VIDEO": drive.folder / "cameras/CAM_FRONT.mp4"}
    if "NUSCENES" in block:
        names["NUSCENES"] = request.getfixturevalue("data") / "nuscenes"
    for program, *words in (shlex.split(line, comments=True) for line in block.splitlines()):
        if program == "make":  # CI runs these itself
            assert f"make {words[0]}" in (ROOT / ".ci/run").read_text()
        elif program == "roadcast":
            shorter = ["--frames", "5"] if words[0] == "generate" and "--frames" not in words else []
            main([str(names.get(word, word)) for word in words] + shorter)
            out = Path(words[words.index("--out") + 1])
            assert (out if words[0] == "scene" else out / "scene.json").is_file()


def test_every_documented_command_fits_its_options(monkeypatch):
    called = []
    for name, (call, *_) in COMMANDS.items():
        monkeypatch.setitem(COMMANDS, name, Command(functools.wraps(call)(lambda *a, **k: called.append(1)), str))
    text = "".join(page.read_text() for page in [ROOT / "Makefile", *ROOT.glob("docs/*.md")]).replace("\\\n", " ")
    verbs = "|".join({name.split()[0] for name in COMMANDS})
    lines = re.findall(rf"^(?:\$ |\t\$\(BIN\)/|.* -m )?roadcast ((?:{verbs}) [^$\n].*)", text, re.MULTILINE)
    for line in lines:
        main(shlex.split(line.partition("&&")[0].replace("$(LOADERS)", "0"), comments=True))
    assert len(called) > 50
    assert not [name for name in COMMANDS if name not in text]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / path if path else page).resolve(), anchor


def test_every_link_leads_somewhere_and_the_readme_to_every_page():
    def anchors(page):
        titles = re.findall(r"^#+ (.*)", prose(page).lower(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles}

    broken = [
        f"{page.name}: {file.name}#{anchor}"
        for page in MANUAL
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert not broken
    assert {page.resolve() for page in MANUAL[1:]} <= {file for file, _ in links(MANUAL[0])}


def test_each_part_of_the_papers_has_its_code_and_its_test():
    """That the code is there is the test of the links."""
    lines = [line for line in prose(ROOT / "docs/papers.md").splitlines() if line.startswith("| ")]
    rows = [line.split("|")[2:4] for line in lines if not line.startswith("| Part |")]
    assert len(rows) > 30
    for code, test in rows:
        file, name = test.strip("` ").split("::")
        assert "](../" in code and f"\ndef {name}(" in (ROOT / "tests" / file).read_text(encoding="utf-8"), test


def test_no_example_writes_where_one_before_it_on_the_page_has():
    for page in MANUAL:
        lines = [line for line in page.read_text(encoding="utf-8").splitlines() if not re.search(RESUMED, line)]
        outs = [out.rstrip("/") for line in lines for out in re.findall(r'(?:--out |out=")([\w./-]+)', line)]
        assert len(outs) == len(set(outs)), page.name


def test_the_forecasting_page():
    grids, poses = voxelise_scene(roadcast.street_scene(1, 5))
    for name, labels in zip("ABCD", grids, strict=False):
        roadcast.write_occupancy(f"{name}.npz", labels)
    write_poses("PAST.txt", poses[:4])
    write_poses("POSES.txt", poses[:10])
    for line in blocks("docs/forecasting.md", "sh")[0].splitlines():
        words = shlex.split(line)[1:]
        main(words + ["--frames", "2", "--cameras", "CAM_FRONT"] * (words[0] == "generate"))
        assert (Path(words[-1]) / "scene.json").is_file()
    names = {}
    exec(blocks("docs/forecasting.md", "python")[0], names)
    assert names["run"].report["forecaster"]["licence"] == "CC-BY-NC-SA-4.0"
    assert next(names["run"].frames("CAM_FRONT")).std() > 10


@pytest.mark.parametrize("page", PAGES)
def test_python(page, photo):
    (block,) = blocks(page, "python")
    names = {}
    exec(block.replace('"PHOTO"', repr(str(photo))), names)
    assert next(names["run"].frames("CAM_FRONT")).std() > 10


def test_the_script_page():
    Path("script.json").write_text(blocks("docs/scripts.md", "json")[0])
    assert [event.call for event in roadcast.make_scene(script="script.json").story.events] == [
        "cut_in",
        "brake",
        "stop",
    ]
    assert all(f"| `{call}` |" in (ROOT / "docs/scripts.md").read_text() for call in CALLS)


def test_formats():
    for name, text in zip(("scene.json", "rig.json"), blocks("docs/formats.md", "json"), strict=True):
        Path(name).write_text(text)
    run = roadcast.generate(scene="scene.json", rig="rig.json", out="run", frames=1, model="draft")
    assert [(box["camera"], box["track"]) for box in run.labels("boxes2d")] == [("dash", "lorry")]
