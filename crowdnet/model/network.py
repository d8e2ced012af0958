"""The stack: frame -> attribute map -> descriptors -> vector -> count."""

import torch
from torch import Tensor, nn

from crowdnet.errors import InputError
from crowdnet.model.backbones import Backbone
from crowdnet.model.encoders import CellEncoder, Encoder
from crowdnet.model.heads import Head, Prediction


class CrowdNet(nn.Module):
    """(batch, height, width, 3) uint8 RGB, with sides in whole cells -> a Prediction."""

    def __init__(self, backbone: Backbone, encoder: Encoder, head: Head) -> None:
        super().__init__()
        for stage, base in ((backbone, Backbone), (encoder, Encoder), (head, Head)):
            if not isinstance(stage, base):
                raise InputError(f"{type(stage).__name__} must subclass crowdnet's {base.__name__}")
        if encoder.additive and not head.splits_by_cell:
            raise InputError(
                "head=maxent, like any head with one logit a count, cannot be split into cells: "
                "use encoder=wvlad with encoder.normalise=true, or head=ldl"
            )
        if encoder.reads_pixels != (backbone.stride == 1):
            raise InputError(
                "hand-crafted encoders (handcrafted, lbp) read grey pixels and the others read "
                "attribute maps: use backbone=grey with the former, and only with them"
            )
        self.backbone, self.encoder, self.head = backbone, encoder, head

    @property
    def takes_crops(self) -> bool:
        """Whether a part of a frame is counted as it is within the whole."""
        encoder = self.encoder
        return isinstance(encoder, CellEncoder) and encoder.additive and not encoder.pooling.grid

    def attributes(self, frames: Tensor) -> Tensor:
        attributes: Tensor = self.backbone(frames.permute(0, 3, 1, 2).float() / 255)
        return attributes

    def forward(self, frames: Tensor, region: Tensor | None = None) -> Prediction:
        attributes = self.attributes(frames)
        # Whitening magnifies rounding errors, and so does a sum over thousands of cells.
        with torch.autocast(frames.device.type, enabled=False):
            encoding = self.encoder(attributes, region)
            prediction: Prediction = self.head(encoding)
        if encoding.cells is not None and (prediction.density is None or prediction.rate is None):
            raise InputError("the head gives no density and rate; set its splits_by_cell to False")
        return prediction
