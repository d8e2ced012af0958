"""CrowdModule as a Lightning user meets it."""

from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import examples_in, pixels_of, rows_of
from lightning import Trainer
from torch.testing import assert_close
from torch.utils.data import DataLoader, TensorDataset

from crowdnet import Counter, CrowdModule, InputError
from crowdnet.commands.export import export_checkpoint
from crowdnet.datasets import demo
from crowdnet.inference.model_file import READY
from crowdnet.model.checkpoint import Model

QUIET = {"accelerator": "cpu", "enable_progress_bar": False, "enable_model_summary": False}


@pytest.fixture(scope="module")
def tensors(tmp_path_factory):
    labelled = demo.read(tmp_path_factory.mktemp("frames"), 10, 0).train
    frames = torch.from_numpy(np.stack([pixels_of(frame.source) for frame in labelled]))
    points = [torch.from_numpy(frame.points) * torch.tensor([448, 320]) for frame in labelled]
    padded = torch.nn.utils.rnn.pad_sequence(points, batch_first=True, padding_value=torch.nan)
    return frames, torch.tensor([frame.count for frame in labelled]), padded


def test_the_manuals_example(tensors):
    frames, counts, _ = tensors
    torch.save((frames, counts), "lobby.pt")
    torch.manual_seed(0)
    exec(examples_in("extending.md", "python")[0], names := {})
    errors = torch.cat([prediction.count for prediction in names["predictions"]]) - counts[8:]
    assert names["metrics"]["test/mae"] == pytest.approx(errors.abs().mean().item(), abs=1e-3)
    before = CrowdModule(short_side=320)(frames[8:]).count - counts[8:]
    assert errors.abs().mean() < before.abs().mean() / 2
    # The ready model's int8 weights must not stand in for the trained ones.
    export_checkpoint(Path("lobby.ckpt"), None)
    counted = Counter("lobby.onnx")(frames[8].numpy()).count
    assert counted == pytest.approx(float(counts[8] + errors[0]), rel=0.02)


def test_forward_counts_a_frame_of_any_size_as_the_counter_does(demo_run, stills):
    frame = np.kron(pixels_of(stills[0]), np.ones((2, 2, 1), np.uint8))[:-7, :-3]
    module = CrowdModule.load_from_checkpoint(demo_run / "model.ckpt")
    prediction, result = module(torch.tensor(frame)[None]), Counter(demo_run / "model.onnx")(frame)
    assert prediction.count.item() == pytest.approx(result.count, rel=0.01)
    assert prediction.density.shape[1:] == result.density.shape


def test_points_are_resized_with_their_frames_and_padding_is_dropped(tensors):
    frames, counts, points = (each[:2] for each in tensors)
    batch = CrowdModule(short_side=160)._framed(frames, counts, points)
    assert batch.frames.shape == (2, 160, 224, 3)
    assert (batch.points[..., 2] > 0).sum(dim=1).tolist() == counts.tolist()
    assert_close(batch.points[..., :2], points.nan_to_num() / 2)


def test_a_fit_logs_and_resumes_with_its_hyperparameters(tensors):
    loader = DataLoader(TensorDataset(*tensors), batch_size=5)
    trainer = Trainer(max_epochs=2, log_every_n_steps=1, **QUIET)
    trainer.fit(CrowdModule(short_side=96, rate=1e-4), loader, loader)
    logged = rows_of(Path(trainer.log_dir, "metrics.csv").read_text())
    rates = [float(row["lr"]) for row in logged if row["lr"]]
    assert rates == pytest.approx([1e-4, 0.75e-4, 0.5e-4, 0.25e-4])
    saved = trainer.checkpoint_callback.best_model_path
    module = CrowdModule.load_from_checkpoint(saved, weight_decay=0)
    assert (module.hparams.rate, module.hparams.weight_decay) == (1e-4, 0)
    (again,) = Trainer(logger=False, **QUIET).validate(module, loader, verbose=False)
    assert again["val/mae"] == pytest.approx(trainer.callback_metrics["val/mae"].item())
    (longer := Trainer(max_epochs=3, **QUIET)).fit(module, loader, ckpt_path=saved)
    assert longer.global_step == 6


def test_a_trainer_takes_a_runs_checkpoint(tensors):
    Model.load(READY / "model.ckpt").save(Path("model.ckpt"))
    module, frames = CrowdModule(short_side=96), tensors[0][:1]
    expected = module(frames).count
    module.network.head.scale.mul_(2)
    (prediction,) = Trainer(**QUIET).predict(module, DataLoader(frames), ckpt_path="model.ckpt")
    assert_close(prediction.count, expected)


def test_lightnings_own_hook_for_code_in_a_checkpoint_is_not_followed():
    stored = torch.load(READY / "model.ckpt")
    torch.save({**stored, "hyper_parameters": {"_instantiator": "planted.make"}}, "model.ckpt")
    with pytest.raises(TypeError, match="unexpected keyword argument '_instantiator'"):
        CrowdModule.load_from_checkpoint("model.ckpt")


@pytest.mark.parametrize("frames", [torch.rand(1, 64, 64, 3), torch.zeros(1, 3, 64, 64).byte()])
def test_frames_in_another_layout_are_refused(frames):
    with pytest.raises(InputError, match="frames are uint8 RGB"):
        CrowdModule()(frames)
