"""Short runs of the soak test and of the kills."""

import sys

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")]


def test_answers_are_right_under_load_and_change(tmp_path):
    from benchmarks.soak import soak

    outcome = soak(tmp_path, seconds=12)
    assert (outcome.wrong, outcome.errors) == ([], [])
    assert outcome.statuses[200] > 32 and outcome.file_changes and outcome.releases


def test_each_restart_after_a_kill_serves_what_was_acknowledged(tmp_path):
    from benchmarks.kills import kills

    assert kills(tmp_path, 6)["kills while materializing"] == 2


def test_a_full_disk(tmp_path):
    from benchmarks.kills import full_disks

    assert full_disks(tmp_path, 2)["changes refused"]
