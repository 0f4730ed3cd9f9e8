"""The commands that the manual shows do what it says."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.test_docs import blocks


@pytest.mark.slow
def test_a_rename_is_found_and_mended(tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    (script,) = blocks("docs/evolution.md", "sh")
    options = {"cwd": tmp_path, "env": os.environ | {"PATH": path}, "text": True}
    shown = subprocess.check_output(["sh", "-ec", script], **options)
    assert "something broke" in shown
    assert "TargetApp: application" in (tmp_path / "wrappers/w3.yaml").read_text()
