"""Settings are obeyed or refused, on whatever devices and launcher a run finds itself."""

import os
import resource
import subprocess
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
import torch
import yaml
from helpers import CROWDNET, QUICK, TINY, command, merged, scene, train
from torch.testing import assert_close

from crowdnet import Counter, InputError
from crowdnet.inference.model_file import READY
from crowdnet.labels.records import LabelledFrame
from crowdnet.labels.splits import Split
from crowdnet.media.geometry import Picture
from crowdnet.model.checkpoint import Model
from crowdnet.model.segmentation import DeepLabV3
from crowdnet.model.stages import build_network
from crowdnet.pipeline.comparison import compare
from crowdnet.pipeline.config import CONF, build, compose
from crowdnet.pipeline.entry import start_alike
from crowdnet.pipeline.preparation import architecture_of
from crowdnet.solvers.trainer import RunTrainer
from crowdnet.training.first_weights import Start
from crowdnet.training.samples import Framing
from crowdnet.training.working_size import choose_short_side


def test_two_ranks_with_loader_processes_train_within_a_slurm_job():
    slurm = {"NTASKS": "2", "NTASKS_PER_NODE": "2", "JOB_NAME": "job", "JOB_ID": "7"}
    slurm |= {"PROCID": "0", "LOCALID": "0", "NODEID": "0", "NODELIST": "localhost"}
    environment = {**os.environ, **{f"SLURM_{key}": value for key, value in slurm.items()}}
    ddp = ["trainer=ddp", "trainer.devices=2", "solver.workers=1", "solver.rounds=1"]
    arguments = merged(*TINY, *QUICK, *ddp, "run_dir=run")
    done = command("train", *arguments, env={**environment, "OMP_NUM_THREADS": "1"})
    assert done.returncode == 0, done.stderr
    assert Path("run/model.onnx").is_file()


def test_loader_processes_change_no_weight():
    for workers in (0, 2):
        train(f"run{workers}", f"solver.workers={workers}")
    alone, fed = (Model.load(Path(f"run{n}/model.ckpt")).network.state_dict() for n in (0, 2))
    assert_close(fed, alone, rtol=0, atol=0)


def test_another_strategy_is_refused():
    with pytest.raises(InputError, match="strategy is auto or ddp, not fsdp"):
        train("run", "trainer.strategy=fsdp")


@pytest.mark.parametrize("argument", ["max_epoch=2", "enable_checkpointing=false"])
def test_an_argument_that_the_trainer_refuses_gets_a_short_error(argument):
    with pytest.raises(InputError, match=f"trainer settings.*{argument.partition('=')[0]}"):
        train("run", f"+trainer.{argument}")


@pytest.mark.parametrize(
    ("runs", "columns"),
    [
        (["encoder=wvlad", "encoder=vlad", "encoder=linear"], ["encoder", "encoder.kappa"]),
        (["seed=0", "+trainer.max_steps=9"], ["trainer.max_steps"]),
        (["seed=0", "callbacks=early_stopping"], ["callbacks.early_stopping"]),
        (["solver=gradient", "solver=ridge solver.folds=2"], ["solver"]),
    ],
)
def test_a_comparison_shows_a_setting_that_only_some_runs_have(runs, columns):
    for number, overrides in enumerate(runs):
        (folder := Path(f"runs/{number}")).mkdir(parents=True)
        config = compose(overrides.split())
        (folder / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    header = compare([Path("runs")]).partition("validation.mae")[0]
    assert header.replace("|", " ").split() == ["run", *columns]


def test_auto_never_picks_mps():
    mps = patch("lightning.pytorch.accelerators.MPSAccelerator.is_available", return_value=True)
    with patch("torch.cuda.is_available", return_value=False), mps:
        trainer = RunTrainer(Path("model.ckpt"), **compose([])["trainer"])
    assert trainer.strategy.root_device.type == "cpu"


@pytest.mark.parametrize("experiment", sorted(f.stem for f in CONF.glob("experiment/*.yaml")))
def test_steps_are_obeyed_in_every_experiment(experiment):
    assert compose([f"experiment={experiment}", "steps=100"])["solver"].get("steps", 100) == 100


def test_a_start_that_is_kept_works_at_the_size_that_was_asked_for(demo_run, caplog):
    start = [f"start={demo_run / 'model.ckpt'}", "solver.rate=0.02", "short_side=304"]
    train("run", *start, "dataset.train_frames=20", "validation.share=0.4")
    assert "keeps its first weights" in caplog.text
    assert Counter("run/model.onnx").model.description.short_side == 304


@pytest.mark.parametrize(
    ("swept", "expected"),
    [
        (["seed", "solver.rate", "backbone.frozen"], ("ready", True)),
        (["encoder.kappa"], ("ready", False)),
        (["head"], ("ready", False)),
        (["backbone.width"], ("pretrained", True)),
    ],
)
def test_a_sweep_keeps_only_the_first_weights_that_every_job_can_have(swept, expected):
    config = compose([])
    start_alike(config, swept)
    assert (config["start"], config["keep_codebook"]) == expected


def test_every_job_of_a_sweep_over_kappa_starts_its_own_codebook():
    sweep = merged(*TINY, *QUICK, "start=ready", "encoder.kappa=1,null", "run_dir=sweep")
    done = command("train", "-m", *sweep)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("Starting the codebook") == 2
    assert yaml.safe_load(Path("sweep/1/config.yaml").read_bytes())["keep_codebook"] is False


def test_tuning_takes_no_longer_for_near_copies_of_its_frames():
    solver, picture = build(compose(["dataset=mall"])["solver"]), Picture(scene(), (320, 240))
    frames = [LabelledFrame("", lambda _: picture, n % 7) for n in range(100)]

    def steps(start, repeats):
        task = SimpleNamespace(
            start=start, framing=Framing(96, None), seed=0, frozen_backbone=False
        )
        split = Split([frame for frame in frames for _ in range(repeats)], [])
        return solver.plan(split, task, is_trial=False)[1].steps_per_round

    assert steps(Start.WHOLE, 9) == steps(Start.WHOLE, 1) < steps(Start.NOTHING, 1)
    assert steps(Start.NOTHING, 4) == pytest.approx(2 * steps(Start.NOTHING, 1), abs=1)


@pytest.mark.parametrize(("frames", "anchor"), [(20, 0.3), (260, 0.075), (6500, 0.003)])
def test_many_counts_free_a_fit_from_its_start(frames, anchor):
    solver, picture = build(compose(["dataset=mall"])["solver"]), Picture(scene(), (320, 240))
    split = Split([LabelledFrame("", lambda _: picture, n % 7) for n in range(frames)], [])
    task = SimpleNamespace(start=Start.WHOLE, framing=Framing(96, None), seed=0, loss=None)
    plan, ready = solver.plan(split, task, is_trial=False), Model.load(READY / "model.ckpt")
    settings = solver._module(ready, split, task, *plan).hparams
    assert (settings.anchor_weight, settings.rate) == pytest.approx((anchor, 2.4e-4))


def test_tuning_from_few_counts_moves_only_the_middle_stage_and_only_part_of_the_way():
    def stages(folder):
        backbone = Model.load(Path(folder, "model.ckpt")).network.backbone
        return [torch.cat([w.flatten() for w in stage.parameters()]) for stage in backbone.stages]

    tuning = "start=ready", "dataset.supervision=counts", "keep_better_start=false"
    train("default", *tuning)
    train("whole_way", *tuning, "solver.start_share=0")
    start, tuned, whole_way = map(stages, (READY, "default", "whole_way"))
    assert [a.equal(b) for a, b in zip(start, tuned, strict=True)] == [True, False, True]
    assert_close(tuned[1], start[1].lerp(whole_way[1], 0.6), atol=1e-6, rtol=1e-6)


def test_deeplabv3_learns_its_batch_norm_from_one_frame():
    assert DeepLabV3().train()(torch.rand(1, 3, 64, 64)).isfinite().all()


def test_a_disk_that_fills_ends_the_run_with_one_line():
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (7_000_000,) * 2)  # the first weights still fit

    arguments = [*CROWDNET, "train", *TINY, *QUICK, "run_dir=run"]
    done = subprocess.run(arguments, capture_output=True, text=True, preexec_fn=limit, timeout=300)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].endswith("File too large")
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(("gap", "sides"), [(0.2, [624]), (0.02, [768]), (0.001, [768])])
def test_heads_that_lie_close_get_a_larger_working_size(gap, sides):
    picture, points = Picture(scene(size=(640, 480)), (640, 480)), [[0.5, 0.4], [0.5, 0.4 + gap]]
    frame = LabelledFrame("", lambda _: picture, 2, np.float32(points))
    assert choose_short_side([frame], None, Model.load(READY / "model.ckpt")) in sides


@pytest.mark.parametrize(
    ("encoder", "size", "kappa"),
    [("wvlad", 6400, 10), ("vlad", 6400, 1), ("spp", 336, None), ("holistic", 16, None)],
)
def test_the_first_paper_runs_with_each_of_its_baselines(encoder, size, kappa):
    config = compose(["experiment=sheng2016", "backbone=mobilenet", f"encoder={encoder}"])
    built = build_network(architecture_of(config, 50, whole_vector=True)).encoder
    assert (built.output_size, getattr(built, "kappa", None)) == (size, kappa)
