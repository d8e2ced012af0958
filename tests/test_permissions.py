"""A file that the user may not reach is not taken for a missing one."""

import os
from pathlib import Path

import pytest
from helpers import CROWDNET, command, save_scene
from sites import program


@pytest.mark.parametrize(
    "arguments",
    [
        "count locked/a.jpg",
        "count set/a.jpg --model locked/model.onnx",
        "count set/a.jpg --zones locked/zones.yaml",
        "eval locked/set",
        "eval set --labels locked/counts.csv",
        "summary locked/rows.csv",
        "serve locked/site.yaml",
        "serve site.yaml",
    ],
)
def test_the_error_says_that_permission_is_denied(arguments):
    save_scene("set/a.jpg")
    Path("site.yaml").write_text("cameras: {door: {url: set/a.jpg, zones: locked/zones.yaml}}")
    Path("locked").mkdir(mode=0)
    as_user = []
    if os.geteuid() == 0:
        as_user = [program("setpriv"), "--bounding-set=-dac_override,-dac_read_search"]
    done = command(*arguments.split(), program=[*as_user, *CROWDNET])
    assert done.returncode == 1
    assert done.stderr.count("\n") == 1
    assert "locked/" in done.stderr
    assert "Permission denied" in done.stderr
