import os
import subprocess
import sys
from pathlib import Path

import yaml

from factories import FIXTURES


def test_scan_step_fails_the_job_and_still_writes_the_reports(tmp_path, write):
    step = yaml.safe_load((FIXTURES.parent / "action.yml").read_text())["runs"]["steps"][-1]
    (tmp_path / "apkscan").symlink_to(Path(sys.executable).parents[1])
    app = write((FIXTURES / "notes-next.apk").read_bytes(), "-my $(touch ran) app.apk")
    runner = {"RUNNER_TEMP": tmp_path, "GITHUB_OUTPUT": "out", "GITHUB_STEP_SUMMARY": "summary"}
    inputs = {"APP": app.name, "BASELINE": FIXTURES / "notes.apk", "REPORTS": "my reports"}
    assert inputs.keys() < step["env"].keys()
    environment = os.environ | dict.fromkeys(step["env"], "") | inputs | runner
    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", step["run"]], cwd=tmp_path, env=environment
    )
    assert done.returncode == 1
    assert (tmp_path / "out").read_text() == "exit-code=1\n"
    assert "com.example.growth" in (tmp_path / "summary").read_text()
    assert len(os.listdir(tmp_path / "my reports")) == 5
    assert not (tmp_path / "ran").exists()
