"""The gate: from each cell's expected people to the people counted there, and their variance."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

WINDOWS = (3, 7, 15)
"""The sides, in cells, of the windows that sum the rate: a far head, a near head and a group."""
CROWD = 12
"""The number of sure people in a frame at which the gate has half of its effect on the count."""


class Gate(nn.Module):
    """Reweight each cell by the rate in its neighbourhood and in the whole frame.

    Summed as they are, thousands of faint cells make a person in an empty room. In a crowd the
    same faint cells are people. So the gate learns to drop a blob or to round it up, and its
    effect fades as the frame fills, which leaves a crowd's sum alone.

    The rate and the body logits, each (batch, 1, rows, columns) -> three factors of the rate,
    (batch, 3, rows, columns): for the count, for errors that are independent, and for errors that
    a frame's cells share. All start at 1.
    """

    def __init__(self, width: int = 24) -> None:
        super().__init__()
        self.cell = nn.Conv2d(2 * len(WINDOWS) + 4, width, 1)
        self.frame = nn.Conv2d(4, width, 1, bias=False)
        self.hidden = nn.Conv2d(width, width, 1)
        self.output = nn.Conv2d(width, 3, 1)
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.get_parameter("bias"))

    def forward(self, rate: Tensor, bodies: Tensor) -> Tensor:
        bodies = bodies.sigmoid()
        blobs = [_sum(rate, side) for side in WINDOWS]
        # Cells in blobs of a whole person keep their rate, and faint ones lose nearly all of it.
        sure = rate * blobs[0].clamp(max=1).square()
        sums = torch.cat([rate, *blobs, *(_sum(sure, side) for side in WINDOWS)], dim=1)
        peak = F.max_pool2d(blobs[0], 5, stride=1, padding=2)
        cells = torch.cat([_squash(sums), _squash(peak), 2 * bodies, _sum(bodies, 7) / 25], dim=1)
        means = torch.cat([1000 * rate, 1000 * sure, 10 * bodies], dim=1).mean((2, 3), keepdim=True)
        frame = _squash(torch.cat([means, peak.amax((2, 3), keepdim=True)], dim=1))
        hidden = F.relu(self.cell(cells) + self.frame(frame))
        logits = 3 * self.output(F.relu(self.hidden(hidden)))
        effect = 1 / (1 + (sure.sum((2, 3), keepdim=True) / CROWD).square().square())
        gain = 1 + effect * (2 * logits[:, :1].sigmoid() - 1)
        return torch.cat([gain, logits[:, 1:].clamp(max=6).exp()], dim=1)


def _sum(maps: Tensor, side: int) -> Tensor:
    """A separable box filter."""
    across = F.avg_pool2d(maps, (1, side), stride=1, padding=(0, side // 2))
    return side**2 * F.avg_pool2d(across, (side, 1), stride=1, padding=(side // 2, 0))


def _squash(people: Tensor) -> Tensor:
    """A logarithm, which resolves fractions of a person and keeps hundreds in range."""
    return (4 * people + 0.25).log()
