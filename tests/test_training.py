"""Whole runs on a few generated frames, mostly from random weights."""

import json
import os
import pickle
import signal
import socket
import subprocess
import sys
import time
from itertools import product
from pathlib import Path
from unittest.mock import patch

import layouts
import numpy as np
import onnxruntime
import pytest
import torch
from helpers import QUICK, ROOT, TINY, command, merged, pixels_of, rows_of, train

from crowdnet import Counter, InputError
from crowdnet.commands.export import export_checkpoint
from crowdnet.datasets import demo
from crowdnet.model.checkpoint import Model
from crowdnet.model.names import find
from crowdnet.pipeline import entry
from crowdnet.pipeline.config import CONF, build, compose, specs
from crowdnet.pipeline.stored_config import as_stored
from crowdnet.report.metrics import score
from crowdnet.training.prediction import predict
from crowdnet.training.samples import Framing

TRAIN = [sys.executable, str(ROOT / "train.py")]
HEIGHTS = "encoder.heights=[[0.3,0.12],[0.9,0.24]]"
ONE_THREAD = {**os.environ, "OMP_NUM_THREADS": "1"}


def weights(folder):
    return Model.load(Path(folder, "model.ckpt")).network.state_dict()


def same_weights(one, other):
    return all(map(torch.equal, weights(one).values(), weights(other).values(), strict=True))


def metrics_of(folder):
    return json.loads(Path(folder, "metrics.json").read_text())


@pytest.mark.parametrize(
    "choice", sorted(f"{f.parent.name}={f.stem}" for f in CONF.glob("*/*.yaml"))
)
def test_every_choice_composes(choice):
    config = compose([choice])
    assert all(find(spec["_target_"]) for spec in specs(config))
    assert not any("crowdnet" in spec["_target_"] for spec in specs(as_stored(config)))
    assert build(config["solver"]).folds >= 2


def test_a_run_learns_and_leaves_its_files(demo_run):
    names = {
        "model.ckpt",
        "model.onnx",
        "config.yaml",
        "predictions.csv",
        "report.html",
        "metrics.json",
    }
    assert {file.name for file in demo_run.iterdir() if file.is_file()} == names
    metrics, rows = metrics_of(demo_run), rows_of((demo_run / "predictions.csv").read_text())
    errors = np.array([float(row["count"]) - float(row["truth"]) for row in rows])
    expected = {"mae": abs(errors).mean(), "mse": (errors**2).mean(), "bias": errors.mean()}
    assert {name: metrics["test"][name] for name in expected} == pytest.approx(expected, abs=0.01)
    assert metrics["test"]["mae"] < metrics["mean_guess_mae"] / 3
    assert Counter(demo_run / "model.onnx")(rows[0]["source"]).count == pytest.approx(
        float(rows[0]["count"]), abs=0.05
    )


def test_the_export_stands_alone_in_onnx_runtime(model, stills):
    session = onnxruntime.InferenceSession(model.read_bytes())
    assert json.loads(session.get_modelmeta().custom_metadata_map["crowdnet"])["short_side"] > 0
    frames = np.stack([pixels_of(path)[:208, :272] for path in stills[:3]])
    counts, density, variance, offsets = session.run(None, {"frames": frames})
    with torch.no_grad():
        expected = Model.load(model.with_suffix(".ckpt")).network(torch.from_numpy(frames))
    np.testing.assert_allclose(counts, expected.count, atol=0.02)
    assert density.shape == (3, 13, 17)
    np.testing.assert_allclose(variance, expected.variance, rtol=0.01)
    np.testing.assert_allclose(offsets, expected.offsets, atol=0.01)


def test_export_gives_the_runs_own_model_again(model):
    export_checkpoint(model.with_suffix(".ckpt"), Path("again.onnx"))
    assert Path("again.onnx").read_bytes() == model.read_bytes()


@pytest.mark.parametrize(
    ("encoder", "head"),
    list(
        product(
            ["wvlad", "vlad", "spp", "holistic", "linear", "lbp", "handcrafted"],
            ["ldl", "maxent", "regression"],
        )
    ),
)
def test_every_pairing_trains_and_exports_or_is_refused(encoder, head, stills):
    extra = {"lbp": ["backbone=grey"], "handcrafted": ["backbone=grey", HEIGHTS]}.get(encoder, [])
    overrides = [f"encoder={encoder}", f"head={head}", *extra]
    if (encoder, head) == ("linear", "maxent"):
        with pytest.raises(InputError, match="one logit a count"):
            train("run", *overrides)
        return
    assert np.isfinite(train("run", *overrides)["test"]["mae"])
    has_map = encoder in ("wvlad", "vlad", "linear") and head != "maxent"
    assert (Counter("run/model.onnx")(stills[0]).density is not None) == has_map
    if not has_map:
        with pytest.raises(InputError, match="zones need a map"):
            Counter("run/model.onnx", zones="zones.yaml")


@pytest.mark.parametrize(
    "overrides",
    [
        ["experiment=sheng2016", "backbone=mobilenet", "start=ready", "short_side=320"],
        ["experiment=zhang2015", HEIGHTS, "solver.iterations=100"],
        ["experiment=zhang2015_carr", HEIGHTS],
    ],
)
def test_the_papers_pipelines_beat_guessing(overrides):
    metrics = train(
        "run", "dataset.train_frames=60", "dataset.test_frames=20", *overrides, base=TINY
    )
    assert metrics["test"]["mae"] < 0.7 * metrics["mean_guess_mae"]


@pytest.mark.parametrize(
    ("overrides", "reason"),
    [
        (["encoder=lbp"], "use backbone=grey"),
        (["solver=ridge"], "fits head=regression"),
        (["solver=iis", "head=maxent"], "over its limit"),
        (["encoder=spp", "dataset.supervision=points"], "needs cells"),
        (["experiment=zhang2015"], "no perspective map"),
        (["backbone=lraspp", "start=ready", "backbone.weights=nowhere"], "could not be loaded"),
    ],
)
def test_a_refused_run_gives_the_reason_and_leaves_nothing(overrides, reason):
    with pytest.raises(InputError, match=reason):
        train("run", *overrides, base=TINY)
    assert not Path("run").exists()


@pytest.mark.parametrize("name", ["lraspp", "deeplabv3", "segformer"])
def test_segmentation_weights_load_from_a_folder(name, tmp_path):
    """With a randomly initialised copy, saved as its publisher saves it."""
    from torchvision.models import get_model

    spec = {"_target_": compose([f"backbone={name}"])["backbone"]["_target_"]}
    backbone = build(spec)
    if name == "segformer":
        published = backbone.network
        published.save_pretrained(tmp_path)
    else:
        published = get_model(f"{name}_mobilenet_v3_large", weights_backbone=None, aux_loss=None)
        torch.save(published.state_dict(), tmp_path / Path(backbone.published.url).name)
    first = next(published.parameters())
    for frozen in (True, False):
        settings = [f"backbone.weights={tmp_path}", f"backbone.frozen={frozen}", "start=pretrained"]
        train(f"run{frozen}", f"backbone={name}", *settings)
        loaded = next(Model.load(Path(f"run{frozen}/model.ckpt")).network.parameters())
        assert torch.equal(loaded, first) == frozen
        assert torch.allclose(loaded, first, atol=0.01)


def test_the_seed_decides_the_result():
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        train(name, f"seed={seed}", "dataset.supervision=counts")
    assert same_weights("a", "b")
    assert not same_weights("a", "c")


def test_a_run_never_overwrites_another(demo_run):
    with pytest.raises(InputError, match="not empty"):
        train(demo_run)
    with pytest.raises(InputError, match="has finished"):
        entry.train({"resume": demo_run})
    assert (demo_run / "model.onnx").exists()


def test_a_late_failure_keeps_what_was_learned():
    failing = patch("crowdnet.pipeline.run.export", side_effect=OSError("disk full"))
    with failing, pytest.raises(OSError, match="disk full"):
        train("run", "experiment=lbp", base=TINY)
    assert entry.train({"resume": "run"})["test"]["frames"] == 4


def test_a_loss_that_turns_nan_stops_the_run():
    with pytest.raises(InputError, match="NaN or infinite at step"):
        train("run", "solver.rate=1e12", "solver.steps=20")
    assert not Path("run/model.onnx").exists()


def test_a_spawned_rank_whose_loss_turns_nan_ends_the_run_with_its_message():
    done = command("train", *merged(*DDP, "trainer.devices=2", "solver.rate=1e12"), env=ONE_THREAD)
    assert done.stderr.splitlines()[-1].startswith("error: the loss became NaN")
    assert "Traceback" not in done.stderr


def test_callbacks_and_trainer_arguments_come_from_the_config():
    stop = ["callbacks=early_stopping", "callbacks.early_stopping.min_delta=1e9"]
    best = "+callbacks.best={_target_:lightning.pytorch.callbacks.ModelCheckpoint,dirpath:best}"
    length = ["solver.steps=20", "solver.rounds=10", "solver.cross_fit_below=200"]
    train("run", *stop, best, *length, "+trainer.accumulate_grad_batches=2")
    logged = rows_of(Path("run/logs/version_0/metrics.csv").read_text())
    assert sum(bool(row["val/mae"]) for row in logged) == 3  # the first round, and the patience
    assert Model.load(Path("best/epoch=2-step=3.ckpt")).description.short_side == 96


def test_the_trainer_s_own_callbacks_and_sparse_validation_keep_the_report_s_curves():
    best = (
        "+trainer.callbacks=[{_target_:lightning.pytorch.callbacks.ModelCheckpoint,dirpath:best}]"
    )
    train("run", best, "+trainer.check_val_every_n_epoch=2")
    page = Path("run/report.html").read_text("utf-8")
    assert list(Path("best").glob("*.ckpt"))
    assert "Training loss" in page
    assert "Validation MAE" in page


def test_training_that_does_harm_keeps_the_first_weights(demo_run):
    start = [f"start={demo_run / 'model.ckpt'}", "solver.cross_fit_below=200"]
    train("run", *start, "solver.rate=0.02", "dataset.train_frames=8", "short_side=320")
    assert torch.equal(weights("run")["encoder.words"], weights(demo_run)["encoder.words"])


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_resumes_to_the_same_weights(stop, caplog):
    length = ["solver.steps=60", "solver.rounds=6"]
    threads = {**os.environ, "OMP_NUM_THREADS": str(torch.get_num_threads())}
    arguments = [*TRAIN, *merged(*TINY, *QUICK, *length), "run_dir=stopped"]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, env=threads) as process:
        while process.poll() is None and not Path("stopped/progress/model.ckpt").exists():
            time.sleep(0.01)
        process.send_signal(stop)
        assert stop == signal.SIGKILL or "resume=stopped" in process.stderr.read()
    assert not Path("stopped/model.onnx").exists()
    with pytest.raises(InputError, match="seed differs"):
        entry.train(compose(["resume=stopped", "seed=5"]), ["seed"])
    with caplog.at_level("INFO", "crowdnet"):
        entry.train({"resume": "stopped"})
    assert "Training on" in caplog.text
    assert "codebook" not in caplog.text
    train("whole", *length)
    assert same_weights("stopped", "whole")


def test_stored_files_run_no_code(demo_run, tmp_path):
    class Payload:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    torch.save({"crowdnet": Payload()}, "pickled.ckpt")
    Path("bare.ckpt").write_bytes(pickle.dumps(Payload()))
    stored = torch.load(demo_run / "model.ckpt")
    stored["crowdnet"]["architecture"]["backbone"] = {"class": "os.mkdir", "path": "ran"}
    torch.save(stored, "target.ckpt")
    for name in ("pickled.ckpt", "bare.ckpt"):
        with pytest.raises(InputError, match=f"{name}: not a crowdnet checkpoint"):
            Model.load(Path(name))
    with pytest.raises(InputError, match=r"target\.ckpt: refusing to run os\.mkdir"):
        Model.load(Path("target.ckpt"))
    Path("run").mkdir()
    Path("run/config.yaml").write_text(
        "allow: [os.mkdir]\nsolver: [{_target_: os.mkdir, path: ran}]"
    )
    with pytest.raises(InputError, match=r"refusing to run os\.mkdir"):
        entry.train({"resume": "run"})
    assert not Path("ran").exists()


def test_the_bare_ucsd_command_on_the_full_layout(tmp_path):
    layouts.ucsd(tmp_path / "sets/ucsd")
    environment = {**os.environ, "CROWDNET_DATA": str(tmp_path / "sets")}
    done = command("dataset=ucsd", "head=ldl", *QUICK[:3], program=TRAIN, env=environment, input="")
    assert done.returncode == 0, done.stderr
    assert "always guessing the mean" in done.stderr
    assert done.stderr.splitlines()[-1].startswith("Report: ")
    (run,) = Path("runs").iterdir()
    assert metrics_of(run)["test"]["frames"] == 18
    result = Counter(run / "model.onnx")(next((tmp_path / "sets").rglob("*.png")))
    assert result.density.any()
    assert not result.density[:, result.density.shape[1] // 2 + 1 :].any()
    with pytest.raises(InputError, match="another shape"):
        Counter(run / "model.onnx")(np.zeros((128, 96, 3), np.uint8))

    (logged,) = run.glob("wandb/offline-run-*")
    record = next(logged.glob("*.wandb")).read_bytes()
    assert all(key in record for key in (b"train_clips", b"train/loss", b"test/mae"))
    assert list(logged.rglob("figures/*.png"))
    assert not list(logged.rglob("worst_frames*"))


def test_going_online_without_a_key_is_an_error_not_a_prompt(tmp_path):
    clean = {name: value for name, value in os.environ.items() if not name.startswith("WANDB")}
    clean |= {"HOME": str(tmp_path), "WANDB_BASE_URL": "http://127.0.0.1:9"}
    done = command(*merged(*TINY, "logger=wandb"), "logger.mode=online", program=TRAIN, env=clean)
    assert done.returncode == 1
    assert "needs `wandb login`" in done.stderr


def assert_validation_counted_each_frame_once(folder):
    """The ranks' joint metric equals that of one process with the final weights."""
    logged = rows_of(next(Path(folder).glob("logs/*/metrics.csv")).read_text())
    last = [row for row in logged if row["val/mae"]][-1]
    network = Model.load(Path(folder, "model.ckpt")).network
    if network.encoder.additive:
        network.head.scale.fill_(1)  # the gains come after the last validation
    held_out = demo.read(Path(folder, "frames"), 24, 4).train[-5:]
    counts = [estimate.count for estimate in predict(network, Framing(96, None), held_out)]
    for name, value in score(counts, [frame.count for frame in held_out]).items():
        assert float(last[f"val/{name}"]) == pytest.approx(
            value, abs=0.02, rel=0.002 * (name == "mse")
        )


DDP = [*TINY, *QUICK, "trainer=ddp", "validation.share=0.2"]  # five frames for two ranks


def test_a_sweep_on_two_processes():
    sweep = ["-m", *DDP, "trainer.devices=2", "encoder.normalise=true,false", "run_dir=sweep"]
    done = command("train", *sweep, env=ONE_THREAD)
    assert done.returncode == 0, done.stderr
    assert_validation_counted_each_frame_once("sweep/0")
    assert_validation_counted_each_frame_once("sweep/1")
    table = done.stdout[done.stdout.index("| run") :]
    header, _, *runs = ([cell.strip() for cell in line.split("|")] for line in table.splitlines())
    assert header[1:4] == ["run", "encoder.normalise", "validation.mae"]
    expected = sorted((metrics_of(f"sweep/{n}")["validation"]["mae"], n) for n in (0, 1))
    assert [run[1:4] for run in runs] == [
        [f"sweep/{n}", str(n == 0), f"{e:.2f}"] for e, n in expected
    ]
    assert command("compare", "sweep").stdout == table
    assert Counter("sweep/1/model.onnx").model.has_density


def test_two_nodes_under_torchrun():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launch = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2", "--nproc-per-node=1"]
    launch += ["--master-addr=127.0.0.1", f"--master-port={port}"]
    script = [TRAIN[1], *DDP, "trainer.devices=1", "trainer.num_nodes=2"]
    nodes = [
        subprocess.Popen([*launch, f"--node-rank={n}", *script], env=ONE_THREAD) for n in (0, 1)
    ]
    assert [node.wait(timeout=200) for node in nodes] == [0, 0]
    (run,) = Path("runs").iterdir()
    assert_validation_counted_each_frame_once(run)


def test_train_and_eval_on_a_folder_with_an_awkward_name(demo_run, stills):
    folder = Path("Café [2024_01] a=b ${x}")
    folder.mkdir()
    truth = rows_of((demo_run / "predictions.csv").read_text())
    names = [f"<b>{number}.jpg" for number in range(len(stills))]
    for name, still in zip(names, stills, strict=True):
        (folder / name).write_bytes(still.read_bytes())
    lines = [f"{name},{row['truth']}" for name, row in zip(names, truth, strict=True)]
    (folder / "counts.csv").write_text("\n".join(["image,count", *lines]))
    done = command(
        "train", folder, "--out", "2024_01", "solver.steps=4", "logger=csv", "short_side=160"
    )
    assert done.returncode == 0, done.stderr
    assert metrics_of("2024_01")["test"]["frames"] == 12

    done = command("eval", folder, "--model", demo_run / "model.onnx", "--out", "report")
    assert json.loads(done.stdout)["mae"] == pytest.approx(metrics_of(demo_run)["test"]["mae"])
    page = Path("report/report.html").read_text()
    assert page.count('src="') == page.count('src="data:image') == 9
    assert "/&lt;b&gt;" in page
    assert "/<b>" not in page
