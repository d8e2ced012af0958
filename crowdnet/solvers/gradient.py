"""Train the whole network end to end, through Lightning."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from crowdnet.errors import InputError
from crowdnet.labels.splits import Split, different_frames, evenly_spaced
from crowdnet.media.geometry import CELL, working_size
from crowdnet.model.checkpoint import Model, read_checkpoint
from crowdnet.model.network import CrowdNet
from crowdnet.solvers.solver import History, Solver, Task
from crowdnet.solvers.trainer import Rounds, RunTrainer
from crowdnet.training import gain
from crowdnet.training.augment import GREY, RGB
from crowdnet.training.datamodule import Batches, Crops, CrowdData, Schedule
from crowdnet.training.first_weights import Start, blend
from crowdnet.training.module import CrowdModule
from crowdnet.training.motion import Background
from crowdnet.training.samples import FrameCache, Sampler


@dataclass(frozen=True)
class Recipe:
    """The number of steps and the learning rates for one kind of label.

    conf/solver/gradient.yaml explains them.
    """

    steps_per_root_frame: float
    min_steps: int
    max_steps: int
    rate: float
    tuning_rate: float
    tuning_length: float = 1.0
    partial_min_steps: int | None = None

    def steps(self, frames: int, tuning: bool, partial: bool) -> float:
        wanted = self.steps_per_root_frame * math.sqrt(frames)
        wanted *= self.tuning_length if tuning else 1
        least = (partial and self.partial_min_steps) or self.min_steps
        return min(max(wanted, least), self.max_steps) if frames else 0


@dataclass
class GradientDescent(Solver):
    steps: int | None
    rate: float | None
    points: dict[str, Any]
    counts: dict[str, Any]
    crops: int
    crop_size: int
    early_crops: int
    early_crop_size: int
    frames: int
    rounds: int
    weight_decay: float
    fix_norm_after: float
    cross_fit_below: float
    folds: int
    fold_length: float
    cache_megabytes: int
    workers: int
    count_weight: float = 1.0
    phantom_weight: float = 0.0
    anchor_weight: float = 0.0
    start_share: float = 0.0
    anchor_frames: float = math.inf
    match_mean: bool = True
    merge_repeats: bool = False
    later_rate: float = 3.0
    freeze: Sequence[str] = ()
    partial_below: float = 0

    def __post_init__(self) -> None:
        sizes = self.crops, self.frames, self.rounds, self.folds - 1, self.crop_size
        if min(*sizes, 1 if self.steps is None else self.steps) < 1 or self.crop_size % CELL:
            raise InputError(
                "solver.steps, crops, frames and rounds must be 1 or more, solver.folds 2 or more, "
                f"and solver.crop_size a multiple of {CELL}"
            )
        self.cache = FrameCache(self.cache_megabytes)

    def check(self, network: CrowdNet) -> None:
        if unknown := set(self.freeze) - set(dict(network.named_modules())):
            raise InputError(f"solver.freeze: the network has no part {min(unknown)}")

    def plan(self, split: Split, task: Task, is_trial: bool) -> tuple[Recipe, Schedule]:
        """Each kind of label gets its own number of steps. The longer one sets the rates."""
        tuning, partial = task.start is Start.WHOLE, self._is_partial(split, task)
        labels = [(frame.points is not None, frame.count) for frame in split.train]
        if self.merge_repeats and tuning:
            labels = [label for label, _ in groupby(labels)]
        with_points = sum(has_points for has_points, _ in labels)
        points, counts = Recipe(**self.points), Recipe(**self.counts)
        # Larger whole frames get fewer steps, so that training takes about as long.
        weight = max(0.5, task.framing.batch(split.train[0]).frames[..., 0].numel() / 500_000)
        lengths = (
            points.steps(with_points, tuning, partial),
            counts.steps(len(labels) - with_points, tuning, partial) / weight,
        )
        longest = max(lengths)
        steps = math.ceil((self.steps or longest) * (self.fold_length if is_trial else 1))
        rounds = min(1 if is_trial else self.rounds, steps)
        shares = lengths[0] / longest, lengths[1] / longest
        learns_norm = task.start is Start.NOTHING and not task.frozen_backbone
        steps -= steps % rounds
        schedule = Schedule(
            rounds,
            steps // rounds,
            Crops(self.crops, self.crop_size),
            Crops(self.early_crops, min(self.early_crop_size, self.crop_size)),
            round(self.fix_norm_after * steps) if learns_norm else 0,
            self.frames,
            task.seed,
            shares,
        )
        return points if lengths[0] == longest else counts, schedule

    def fit(self, model: Model, split: Split, task: Task, fold: int | None = None) -> History:
        network, is_final = model.network, fold is None
        recipe, schedule = self.plan(split, task, is_trial=not is_final)
        # Absolute, since Lightning takes a path that starts with "http" for an address.
        saved = task.progress.resolve() / ("model.ckpt" if is_final else f"fold-{fold}.ckpt")
        if not saved.exists() and task.start is not Start.WHOLE:
            gain.start_at_mean(network, task.framing, split.train)
        for name in (*self.freeze, *["backbone"] * task.frozen_backbone):
            network.get_submodule(name).requires_grad_(False)
        for part in network.backbone.kept_in_tuning() if self._is_partial(split, task) else ():
            part.requires_grad_(False)
        module = self._module(model, split, task, recipe, schedule)
        sampler = self._sampler(network, split, task, anchored=bool(module.anchor))
        title = "Training" if fold is None else f"Trial fit {fold + 1} of {self.folds}"
        arguments = {
            "max_epochs": schedule.rounds,
            "logger": (is_final and task.logger) or False,
            "log_every_n_steps": min(50, schedule.steps_per_round),
            "default_root_dir": task.progress,
            "reload_dataloaders_every_n_epochs": 1,
            "use_distributed_sampler": False,
            "num_sanity_val_steps": 0,
            "enable_progress_bar": sys.stdout.isatty(),
            "enable_model_summary": False,
            **task.trainer,
            "callbacks": [Rounds(saved, title), *(task.callbacks if is_final else ())],
            **({} if split.held_out and is_final else {"limit_val_batches": 0}),
        }
        RunTrainer(saved, **arguments).fit(
            module,
            datamodule=CrowdData(Batches(split, sampler, schedule), self.workers),
            ckpt_path=saved if saved.exists() else None,
            weights_only=True,
        )
        network.cpu().eval()
        if module.anchor and not schedule.shares[0]:
            blend(network, module.anchor[0].cpu(), self.start_share / self._evidence(split))
        if self.match_mean and (schedule.shares[0] or task.start is Start.WHOLE):
            gain.match_mean(network, task.framing, evenly_spaced(split.train, 128))
        # Spawned ranks hand back their weights, but not their history.
        history: History = read_checkpoint(saved)["history"] if saved.exists() else []
        return history

    def _evidence(self, split: Split) -> float:
        """The start is a prior, whose weight is divided by this."""
        return max(1, different_frames(split.train) / self.anchor_frames)

    def _is_partial(self, split: Split, task: Task) -> bool:
        with_points = sum(frame.points is not None for frame in split.train)
        return task.start is Start.WHOLE and with_points < self.partial_below

    def _module(
        self, model: Model, split: Split, task: Task, recipe: Recipe, schedule: Schedule
    ) -> CrowdModule:
        cold, tuning = self.rate or recipe.rate, self.rate or recipe.tuning_rate
        anchored = task.start is Start.WHOLE and schedule.shares[1] > 0
        rate = cold if task.start is Start.NOTHING else tuning
        later = self.later_rate * (cold / tuning if task.start is Start.BACKBONE else 1)
        kept = self._is_partial(split, task) and model.network.backbone.kept_in_tuning()
        if kept and not self.rate:
            rate, later = rate * later, 1
        return CrowdModule(
            model,
            task.loss,
            task.framing.short_side,
            rate=rate,
            later_rate=later,
            weight_decay=self.weight_decay,
            fix_norm_after=self.fix_norm_after if schedule.fix_norm_at else 0,
            count_weight=self.count_weight,
            phantom_weight=self.phantom_weight,
            anchor_weight=self.anchor_weight / self._evidence(split) if anchored else 0,
        )

    def _sampler(self, network: CrowdNet, split: Split, task: Task, anchored: bool) -> Sampler:
        background, side = None, task.framing.short_side
        if anchored:
            pictures = [self.cache.get(frame, side) for frame in evenly_spaced(split.train, 41)]
            size = working_size(pictures[0].size, side)
            background = Background((picture.pixels for picture in pictures), size)
        channels = RGB if network.backbone.colour else GREY
        return Sampler(task.framing, task.augmentation, self.cache, channels, background)
