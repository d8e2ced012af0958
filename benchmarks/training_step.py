"""What data loading and Lightning add to the default's training step on Mall.

python -m benchmarks.training_step [OVERRIDE]...

One fit is timed from inside, so that every part sees the same batches and the same machine.
"""

import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from unittest.mock import patch

import torch

from benchmarks.harness import MALL, dataset, hardware, prepared, table
from crowdnet.pipeline.config import compose
from crowdnet.training.datamodule import Batches
from crowdnet.training.module import CrowdModule
from crowdnet.training.optimiser import Muon

STEPS = 400
PARTS = {
    "data loading": (Batches, "step"),
    "forward pass and loss": (CrowdModule, "losses"),
    "backward pass": (torch.Tensor, "backward"),
    "clipping": (torch.nn.utils, "clip_grad_norm_"),
    "optimiser": (Muon, "update"),
}


def main():
    config = compose([*MALL, f"solver.steps={STEPS}", "solver.rounds=1", *sys.argv[1:]])
    spans = defaultdict(list)

    def timed(name, function):
        def wrapper(*args, **kwargs):
            began = time.perf_counter()
            result = function(*args, **kwargs)
            spans[name].append((began, time.perf_counter()))
            return result

        return wrapper

    with tempfile.TemporaryDirectory() as progress, ExitStack() as stack:
        run = prepared(config, dataset(MALL), progress)
        for frame in run.split.train:  # as in all but the first fiftieth of a whole run
            run.solver.cache.get(frame, run.task.framing.short_side)
        for name, (owner, method) in PARTS.items():
            stack.enter_context(patch.object(owner, method, timed(name, getattr(owner, method))))
        run.solver.fit(run.model, run.split, run.task)

    first, last = spans["optimiser"][19][1], spans["optimiser"][-1][1]
    each = 1000 / (len(spans["optimiser"]) - 20)
    parts = {
        name: each * sum(end - began for began, end in spans[name] if first <= began < last)
        for name in PARTS
    }
    parts["Lightning"] = each * (last - first) - sum(parts.values())
    bare = parts["forward pass and loss"] + parts["backward pass"]
    rows = [(name, ms, f"{ms / bare:.1%}") for name, ms in parts.items()]
    print(hardware(), table(["Part", "ms a step", "Of both passes"], rows), sep="\n\n")


if __name__ == "__main__":
    main()
