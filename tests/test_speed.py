"""The benchmark's table, and what keeps a command's start short. Nothing here is timed."""

import functools
import os
import shlex
import shutil
import subprocess
import sys

import pytest

from roadcast import jit
from roadcast.benchmarks import scaling
from roadcast.benchmarks.inputs import Inputs
from roadcast.cli import COMMANDS, Command, main
from roadcast.exporting import workers


def python(code, **options):
    return subprocess.run([sys.executable, "-B", "-c", code], check=True, capture_output=True, text=True, **options)


def test_a_single_row_prints_as_a_table(capsys, refused):
    main(["bench", "--rows", "edit", "--rounds", "1"])
    header, _, row = ([cell.strip() for cell in line.split("|")] for line in capsys.readouterr().out.splitlines())
    cells = dict(zip(header, row, strict=True))
    assert (cells["Row"], cells["Through"], cells["The job grew"]) == ("`edit`", "CLI", "10.0x")
    assert "export-coco" in refused("bench", "--rows", "coco")


def test_every_row_names_inputs_and_options_that_exist(tmp_path, monkeypatch):
    called = []
    for name, (call, *_) in COMMANDS.items():
        monkeypatch.setitem(COMMANDS, name, Command(functools.wraps(call)(lambda *a, **k: called.append(1))))
    for maker in (name for name in vars(Inputs) if name.startswith("_make_")):
        monkeypatch.setattr(Inputs, maker, lambda *_: None)
    codes = [code for job in scaling.JOBS.values() for code in job.filled(Inputs(tmp_path))]
    commands = [code for code in codes if code.startswith("roadcast ")]
    for code in codes:
        main(shlex.split(code)[1:]) if code in commands else compile(code, "job", "exec")
    assert len(called) == len(commands) > 40


def test_weights_are_checked_without_torchs_compiler():
    code = (
        "import sys, roadcast; from roadcast.checkpoints import painter_folder as painters\n"
        "assert painters.load_painter(painters.SHIPPED['small']) and roadcast.load_forecaster('occupancy')\n"
        "print(*sys.modules)"
    )
    assert not {"torch._dynamo", "diffusers"} & set(python(code).stdout.split())


@pytest.mark.parametrize("has_cache", [True, False])
def test_kernels_of_a_read_only_install(tmp_path, has_cache):
    package = tmp_path / "roadcast"
    (package / "toy").mkdir(parents=True)
    shutil.copy(jit.__file__, package)
    (package / "__init__.py").touch()
    (package / "toy" / "__init__.py").write_text("from roadcast.jit import kernel\n@kernel\ndef one(): return 1\n")
    (blocked := package / "toy" / "__pycache__").touch()  # permissions would not stop root
    home = str(tmp_path / "home" if has_cache else blocked)
    settings = os.environ | {"HOME": home, "XDG_CACHE_HOME": home, "NUMBA_CACHE_DIR": ""}
    code = "from roadcast.toy import one; print(one(), len(one.stats.cache_hits))"
    first, second = (python(code, cwd=tmp_path, env=settings) for _ in range(2))
    assert (first.stdout, second.stdout) == ("1 0\n", f"1 {has_cache:d}\n")
    assert ("set NUMBA_CACHE_DIR" in second.stderr) != has_cache


@pytest.mark.parametrize(("worth", "here"), [(3600, 5), (0, 2)])
def test_an_export_starts_processes_only_for_enough_work(monkeypatch, worth, here):
    monkeypatch.setattr(workers, "cores", lambda: 2)
    monkeypatch.setattr(workers, "_WORTH_PROCESSES", worth)
    with workers.each(lambda run, threads: (run, threads, os.getpid()), range(5), "") as results:
        runs, threads, processes = zip(*results, strict=True)
    assert runs == (0, 1, 2, 3, 4)
    assert threads == (2,) * here + (1,) * (5 - here)
    assert processes.count(os.getpid()) == here
