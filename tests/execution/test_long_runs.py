"""Runs that are stopped, and files that take their worker down."""

import errno
import itertools
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from functools import partial
from pathlib import Path

import psutil
import pyarrow.parquet as pq
import pytest

import apkscan
from apkscan.execution import journal, runner
from apkscan.execution.journal import open_journal, work_folder
from apkscan.inputs import opening
from apkscan.reading import reader
from apkscan.scanning import files as file_scanning
from apkscan.tables import output as table_output
from dex_factory import build_dex
from factories import build_apk

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="workers inherit patches by fork")
outputs = pytest.mark.parametrize("name", ["table.parquet", "parts"])


def killed_at_step(last, work):
    """Run `work` in a process that is killed before its `last` rename or deletion."""
    steps = itertools.count(1)

    def counted(real):
        def step(*arguments, **options):
            if next(steps) == last:
                os.kill(os.getpid(), signal.SIGKILL)
            return real(*arguments, **options)

        return step

    def main():
        os.replace, os.unlink = counted(os.replace), counted(os.unlink)
        work()

    process = multiprocessing.get_context("fork").Process(target=main)
    process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return bool(process.exitcode)


@pytest.fixture
def corpus(write):
    for number in range(130):
        path = write(build_apk(apis=[f"java.A.m{number}"]), f"in/{number:03}.apk")
    return path.parent


def unbroken(corpus):
    apkscan.extract(corpus, corpus.parent / "unbroken.parquet")
    return pq.read_table(corpus.parent / "unbroken.parquet")


def stop_after_first_part(done, _):
    if done:
        raise KeyboardInterrupt


@outputs
def test_kill_at_any_step_leaves_a_whole_table_and_the_run_carries_on(
    name, write, extract, monkeypatch
):
    # So that the old table has two parts, of which one stays, and the new rows take two.
    monkeypatch.setattr(journal, "_WINDOW_ROWS", 1)
    monkeypatch.setattr(table_output, "_WINDOWS_IN_PART", 2)
    apps = [write(build_apk(apis=[f"java.A.m{n}"]), f"{n}.apk").name for n in range(6)]
    extract(apps[:4], f"old/{name}")
    del apps[3]
    old, new = (pq.read_table(table) for table in (f"old/{name}", extract(apps).output))
    for step in itertools.count(1):
        shutil.copytree("old", str(step))
        out = Path(str(step), name)
        if not killed_at_step(step, partial(extract, apps, out)):
            break
        if not (out / ".apkscan-unfinished").exists():
            assert pq.read_table(out) in (old, new)
        assert extract(apps, out).reused >= (3 if step == 1 else 5)
        assert pq.read_table(out).equals(new)
        assert not list(out.parent.rglob("*apkscan*"))
    assert step > 3


@outputs
def test_interrupted_run_keeps_its_parts(name, corpus, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        apkscan.extract(corpus, tmp_path / name, jobs=2, progress=stop_after_first_part)
    assert 0 < apkscan.extract(corpus, tmp_path / name).reused < 130
    assert pq.read_table(tmp_path / name).equals(unbroken(corpus))


def test_interrupted_classify_carries_on(corpus, tmp_path):
    out, starts = tmp_path / "report.json", []
    with pytest.raises(KeyboardInterrupt):
        apkscan.classify(corpus, output=out, jobs=2, progress=stop_after_first_part)
    assert not out.exists()
    resumed = apkscan.classify(corpus, output=out, progress=lambda done, _: starts.append(done))
    assert 0 < starts[0] < 130
    assert resumed.results == apkscan.classify(corpus).results
    assert not work_folder(out).exists()


def test_full_disk_is_named_and_loses_nothing(corpus, tmp_path, monkeypatch):
    def fsync_until_full(_, room=iter(range(2))):  # noqa: B008
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(apkscan.UsageError, match="No space left"):
        patch.setattr(os, "fsync", fsync_until_full)
        apkscan.extract(corpus, tmp_path / "t.parquet", jobs=2)
    assert apkscan.extract(corpus, tmp_path / "t.parquet").reused > 0
    assert pq.read_table(tmp_path / "t.parquet").equals(unbroken(corpus))


def test_file_that_hangs_or_kills_its_worker_gets_an_error_row(corpus, tmp_path, monkeypatch):
    def open_app(path, *options):
        if path.endswith("010.apk"):
            time.sleep(600)
        if path.endswith("060.apk"):
            os.kill(os.getpid(), signal.SIGKILL)
        return 1 / 0 if path.endswith("100.apk") else reader.open_app(path, *options)

    with monkeypatch.context() as patch:
        patch.setattr(opening, "open_app", open_app)
        # Only an object in a bucket is tried again.
        patch.setattr(runner, "RETRY_PAUSES", ["never"])
        done = apkscan.extract(corpus, tmp_path / "t.parquet", jobs=2, timeout=1.5)
    assert (done.ok, done.errors) == (127, 3)
    causes = [": not read within the time", ": its worker died", ": apkscan failed on it: Zero"]
    for problem, cause in zip(done.problems, causes, strict=True):
        assert cause in problem
    again = apkscan.extract(corpus, tmp_path / "t.parquet")
    assert (again.ok, again.reused) == (130, 127)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_no_worker_outlives_the_run(stop, corpus, tmp_path):
    script = (
        "import os, time, apkscan.cli, apkscan.inputs.opening as opening;"
        "opening.open_app = lambda *_: (os.write(1, b'busy'), time.sleep(600));"
        "apkscan.cli.main()"
    )
    command = [sys.executable, "-c", script, "extract", corpus, "-o", tmp_path / "t", "-j", "2"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as run:
        assert run.stdout.read(8) == b"busybusy"
        assert len(psutil.Process(run.pid).children()) == 2
        run.send_signal(stop)
        # The pipes close only when every worker has ended.
        assert run.communicate(timeout=60) == (b"", b"")


@pytest.mark.parametrize("command", ["extract", "classify"])
def test_stopped_run_leaves_no_row_of_a_file_that_was_lost(command, corpus, tmp_path, monkeypatch):
    def open_app(path, *options):
        if path.endswith("000.apk"):
            raise MemoryError
        return reader.open_app(path, *options)

    def run(**options):
        return getattr(apkscan, command)(corpus, output=tmp_path / "out.parquet", jobs=1, **options)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(opening, "open_app", open_app)
        run(progress=stop_after_first_part)
    starts = []
    assert run(progress=lambda done, _: starts.append(done)).exit_code == 0
    assert starts == [129, 130]


@pytest.mark.parametrize(
    ("names", "options"), [("ab", {"findings": False}), ("ab", {}), ("a", {"timeout": 60})]
)
def test_classify_reports_a_file_that_kills_its_worker(names, options, write, monkeypatch):
    def open_app(path, *options, parent=os.getpid()):  # noqa: B008
        if path.endswith("a") and os.getpid() != parent:
            os.kill(os.getpid(), signal.SIGKILL)
        return reader.open_app(path, *options)

    monkeypatch.setattr(opening, "open_app", open_app)
    report = apkscan.classify([write(build_apk(), name) for name in names], jobs=1, **options)
    assert [result.status for result in report.results] == ["error", "ok"][: len(names)]
    assert (report.exit_code, report.results[0].error) == (3, "its worker died (exit code -9)")


RULE = """[[rule]]
id = "mine"
title = "Mine"
advice = "Look."
severity = "high"
needs = ["api:java.lang.Runtime.%s"]
"""


@pytest.mark.parametrize("change", ["nothing", "rules", "mapping", "model", "release"])
def test_stopped_classify_carries_on_only_with_the_same_settings(change, write, here, monkeypatch):
    code = build_dex(
        classes={"a.a": "java.lang.Object"}, code={"a.a.m": ["java.lang.Runtime.exec"]}
    )
    apps = [write(build_apk(files={"classes.dex": code}), name) for name in "ab"]
    options = {
        "rules": write(RULE % "exit", "r.toml"),
        "mapping": write("a.A -> a.a:\n", "m.txt"),
    }
    with pytest.raises(KeyboardInterrupt):
        apkscan.classify(apps, output="r.csv", jobs=1, progress=stop_after_first_part, **options)
    match change:
        case "rules":
            write(RULE % "exec", "r.toml")
        case "mapping":
            write("a.Other -> a.a:\n", "m.txt")
        case "model":
            options["model"] = Path(__file__).parents[1] / "released/0.1.0/model"
        case "release":
            monkeypatch.setattr(file_scanning, "__version__", "99.0")
    starts = []
    report = apkscan.classify(
        apps, output="r.csv", jobs=1, progress=lambda done, _: starts.append(done), **options
    )
    assert (starts, report.exit_code) == ([] if change == "nothing" else [0, 2], change == "rules")


@pytest.mark.parametrize("in_main_thread", [True, False])
def test_one_file_has_the_default_time_limit(in_main_thread, write, monkeypatch):
    ended, reports = threading.Event(), []

    def spin(*_):
        try:
            while True:
                time.sleep(0.01)
        finally:
            ended.set()

    monkeypatch.setattr(opening, "open_app", spin)
    monkeypatch.setattr(runner, "DEFAULT_TIMEOUT", 0.05)
    caller = threading.Thread(target=lambda: reports.append(apkscan.classify(write(build_apk()))))
    caller.run() if in_main_thread else (caller.start(), caller.join())
    assert reports[0].exit_code == 3
    assert reports[0].results[0].error == "not read within the time limit of 0.05 s"
    assert ended.wait(30)


def test_second_run_on_one_output_is_refused(corpus, tmp_path):
    out = Path(tmp_path / "t.parquet")
    with (
        open_journal(work_folder(out), out),
        pytest.raises(apkscan.UsageError, match="another run"),
    ):
        apkscan.extract(corpus, out)
