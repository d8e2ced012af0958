"""A model that was trained on one camera, shown other views."""

import math
from dataclasses import replace

import numpy as np
import pytest
from helpers import command, pixels_of, rows_of, scene, train
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from crowdnet import Counter
from crowdnet.datasets import demo
from crowdnet.export.graph import export
from crowdnet.model.checkpoint import Model
from crowdnet.report.rows import never_whole


def panned(path):
    pixels = pixels_of(path)
    return np.roll(pixels, pixels.shape[1] // 5, axis=1)


def test_its_own_view_is_ok_by_day_and_by_night(model, stills):
    frames = [pixels_of(path) // darker for path in stills for darker in (1, 4)]
    assert {result.status for result in Counter(model).map(frames)} == {"ok"}


def test_after_a_pan_it_keeps_its_count_with_a_wider_interval(model, stills):
    counter = Counter(model)
    for path in stills:
        before, after = counter(path), counter(panned(path))
        assert after.status == "moved"
        assert after.low <= before.low <= before.high < after.high
        assert after.density.sum() == pytest.approx(after.count, rel=0.01)


def test_a_model_with_a_region_has_no_count_on_another_view(model, stills, tmp_path):
    trained = Model.load(model.with_suffix(".ckpt"))
    side, picture = trained.description.short_side, demo.read(tmp_path, 1, 0).train[0].read(None)
    view = picture.at(side).shape[1::-1]
    region = np.ones((view[1] // 16, view[0] // 16)).tolist()
    trained.description = replace(trained.description, view=view, region=region)
    export(trained, tmp_path / "region.onnx", [picture])
    counter = Counter(tmp_path / "region.onnx")
    assert counter(stills[0]).status == "ok"
    assert counter(panned(stills[0])).status == "moved"
    assert math.isnan(counter(panned(stills[0])).count)


def test_the_ready_model_knows_no_view(stills):
    assert {r.status for r in Counter().map([panned(stills[0]), scene()])} == {"ok"}


def test_the_command_says_once_that_the_camera_has_moved(model, stills):
    for number, path in enumerate(stills[:3]):
        Image.fromarray(panned(path)).save(f"{number}.png")
    done = command("count", stills[0], "0.png", "1.png", "2.png", "--model", model)
    assert [row["status"] for row in rows_of(done.stdout)] == ["ok", "moved", "moved", "moved"]
    assert (done.returncode, done.stderr.count("not the view")) == (0, 1)


def test_frames_in_black_bars_train_the_model_that_they_would_without(stills, tmp_path):
    for name, bar in (("plain", 0), ("barred", 80)):
        (tmp_path / name).mkdir()
        for n, path in enumerate(stills):
            padded = np.pad(pixels_of(path), ((bar, bar), (0, 0), (0, 0)))
            Image.fromarray(padded).save(f"{name}/{n}.png")
        rows = (f"{n}.png,{n}" for n in range(len(stills)))
        (tmp_path / name / "counts.csv").write_text("\n".join(["image,count", *rows]))
        settings = "solver.steps=1", "solver.fold_length=1", "logger=csv", "int8=false"
        train(
            f"{name}_run", "dataset=folder", f"dataset.root={name}", "short_side=160", base=settings
        )
    plain, barred = (Counter(f"{name}_run/model.onnx") for name in ("plain", "barred"))
    assert barred.check.view.size == plain.check.view.size
    assert barred("barred/0.png").status == "ok"


@given(st.integers(0, 500), st.floats(-0.002, 0.002))
def test_a_models_count_is_never_written_as_a_whole_number_but_zero(whole, excess):
    given_count = abs(whole + excess)
    count, low, high = never_whole(given_count, min(whole, given_count), max(whole, given_count))
    assert low <= count <= high
    assert abs(count - given_count) < 0.0011
    assert round(count, 3) == 0 or not round(count, 3).is_integer()
