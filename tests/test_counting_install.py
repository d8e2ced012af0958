"""The install for counting alone. `make test-counting` runs these in a real one."""

import json
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from editing import heads_in, post, state_at
from helpers import ROOT, command, rows_of, save_scene, wait_until

from crowdnet.errors import exit_on_error

BLOCK = "import sys; sys.modules.update(dict.fromkeys(['torch', 'hydra', 'lightning', 'polars']))"
WITHOUT_TRAINING = [sys.executable, "-c", f"{BLOCK}; from crowdnet.cli import app; app()"]


def test_its_bounds_are_those_of_the_whole_install():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    counting, (_, *summaries) = project["dependency-groups"].values()
    assert {*counting, *summaries} < set(project["project"]["dependencies"])


def test_count_and_eval_work():
    images = [save_scene(f"set/{seed}.jpg", seed) for seed in range(2)]
    Path("set/counts.csv").write_text("image,count\n0.jpg,9\n1.jpg,9")
    counts = [
        float(r["count"])
        for r in rows_of(command("count", *images, program=WITHOUT_TRAINING).stdout)
    ]
    done = command("eval", "set", "--out", "report", program=WITHOUT_TRAINING)
    assert json.loads(done.stdout)["bias"] == pytest.approx(sum(counts) / 2 - 9, abs=0.01)
    assert Path("report/report.html").is_file()


@pytest.mark.parametrize("arguments", ["train dataset=demo", "export a.ckpt", "eval dataset=mall"])
def test_the_other_commands_say_what_to_install(arguments):
    done = command(*arguments.split(), program=WITHOUT_TRAINING)
    assert done.returncode == 1
    assert done.stderr.count("\n") == 1
    assert "pip install ." in done.stderr


def test_a_library_that_lacks_an_optional_package_is_quoted():
    with pytest.raises(SystemExit, match=r"^error: install tensorboard$"), exit_on_error():
        raise ModuleNotFoundError("install tensorboard\nRequirement not met")


def test_label_works_and_its_train_step_says_what_to_install():
    save_scene("set/0.jpg")
    arguments = [*WITHOUT_TRAINING, "label", "set", "--port", "0"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = process.stdout.readline().split()[-1]
            wait_until(lambda: state_at(address)["frames"])
            key = state_at(address)["frames"][0]["id"]
            post(address, f"frames/{key}", shown=[[5, 5]], decision="confirm")
            assert "pip install ." in post(address, "training/start").json()["detail"]
        finally:
            process.kill()
    assert heads_in("set_labels/0.json") == {(5, 5)}


def test_summary_says_which_group_it_needs():
    done = command("summary", "rows.csv", program=WITHOUT_TRAINING)
    assert "pip install --group summaries" in done.stderr
