import os
import sys

import pytest
from hypothesis import HealthCheck, settings

# First, so that onnxruntime's telemetry is off in the tests that import it themselves.
import apkscan.cli

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def write(tmp_path):
    """Put bytes or text into a file of the test's folder, and give its path."""

    def write_file(content, name="app.apk"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file


@pytest.fixture
def read(write):
    """Read a package's bytes as `extract` does."""
    return lambda content: apkscan.read_app(write(content))


@pytest.fixture
def cli(capfd, monkeypatch):
    """Run the command in this process; gives its exit code, stdout and stderr."""
    # What the command sets for its own process must not outlast it in this one.
    monkeypatch.setattr(apkscan.cli, "_prepare_process", lambda: None)
    monkeypatch.setattr("gc.freeze", lambda: None)
    monkeypatch.setenv("COLUMNS", "80")

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["apkscan", *map(os.fspath, arguments)])
        with pytest.raises(SystemExit) as stop:
            apkscan.cli.main()
        return stop.value.code, *capfd.readouterr()

    return run
