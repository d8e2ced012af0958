"""Average two stages of one model's training, which gives fewer phantoms than either has.

python -m benchmarks.average EARLIER.ckpt LATER.ckpt OUT.ckpt
"""

import sys
from pathlib import Path

from crowdnet.model.checkpoint import Model
from crowdnet.training.first_weights import blend


def main():
    earlier, later, out = map(Path, sys.argv[1:])
    model = Model.load(later)
    blend(model.network, Model.load(earlier).network, 0.5)
    model.int8 = None  # the rounding was fitted to the later weights
    model.save(out)


if __name__ == "__main__":
    main()
