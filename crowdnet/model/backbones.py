"""Backbones: RGB frames in [0, 1] -> an attribute map whose channels sum to 1 at each pixel."""

from collections.abc import Iterator, Sequence
from typing import Any

import timm
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from crowdnet.errors import InputError
from crowdnet.media.geometry import LUMA
from crowdnet.model.layers import ConvNorm, with_conv_norms


def luma(frames: Tensor) -> Tensor:
    """(batch, 3 or 1, height, width) -> (batch, 1, height, width)"""
    if frames.shape[1] == 1:
        return frames
    with torch.autocast(frames.device.type, enabled=False):
        return F.conv2d(frames, frames.new_tensor(LUMA).view(1, 3, 1, 1))


class Backbone(nn.Module):
    """(batch, 3, height, width) -> (batch, attributes, height / stride, width / stride)."""

    stride = 8
    colour = True
    """Without colour it also takes frames of one channel."""
    mean: Tensor
    std: Tensor

    def __init__(self, attributes: int) -> None:
        super().__init__()
        self.attributes = attributes
        self.register_buffer("mean", torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1))
        self.register_buffer("std", torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1))

    def forward(self, frames: Tensor) -> Tensor:
        return self.logits(self.normalise(frames)).float().softmax(dim=1)

    def normalise(self, frames: Tensor) -> Tensor:
        return (frames - self.mean) / self.std

    def logits(self, frames: Tensor) -> Tensor:
        raise NotImplementedError

    def load_pretrained(self, folder: str | None = None) -> None:
        """Load the published weights, from their hub or a folder. Building never fetches any."""

    def pretrained_parameters(self) -> list[nn.Parameter]:
        """The weights that learn at the lower rate."""
        return list(self.parameters())

    def kept_in_tuning(self) -> Sequence[nn.Module]:
        """The parts that need not learn when a trained model is tuned to one camera."""
        return ()


class LearnedAttributes(Backbone):
    """An ImageNet encoder's stages, from stride 8 down, merged by a light top-down decoder.

    Without `colour` it sees grey levels only, so a picture counts the same in colour and in grey.
    `deep` keeps all of the encoder's stages and convolves every level of the decoder. That gives
    the receptive field that a person near the camera needs.
    """

    timm_name: str

    def __init__(
        self, attributes: int = 16, width: int = 48, colour: bool = False, deep: bool = False
    ) -> None:
        super().__init__(attributes)
        self.colour, self.deep = colour, deep
        stages, channels = self.cut(self.create())
        self.stages = nn.ModuleList(stages)
        self.laterals = nn.ModuleList(ConvNorm.new(inputs, width, 1) for inputs in channels)
        self.merges = nn.ModuleList(
            ConvNorm.new(width, width, 3) if deep else nn.Identity() for _ in channels[1:]
        )
        last = width // 2 if deep else width  # the finest level's convolution costs the most
        self.decoder = nn.Sequential(ConvNorm.new(width, last, 3), nn.Conv2d(last, attributes, 1))

    @property
    def inputs(self) -> int:
        return 3 if self.colour else 1

    def cut(self, encoder: Any) -> tuple[Sequence[nn.Module], Sequence[int]]:
        """The stages to keep, and the channels that each puts out."""
        raise NotImplementedError

    def normalise(self, frames: Tensor) -> Tensor:
        if self.colour:
            return super().normalise(frames)
        # One channel fits either layout, and torch would pick the one that is five times slower.
        return ((luma(frames) - 0.45) / 0.226).to(memory_format=torch.channels_last)

    def create(self, **options: Any) -> Any:
        return timm.create_model(self.timm_name, in_chans=self.inputs, **options)

    def levels(self, frames: Tensor) -> Iterator[Tensor]:
        """The encoder's maps, from stride 8 down."""
        for stage in self.stages:
            yield (frames := stage(frames))

    def logits(self, frames: Tensor) -> Tensor:
        return self.decode(self.projected(frames))

    def projected(self, frames: Tensor) -> list[Tensor]:
        """The encoder's maps, each at the decoder's width."""
        return [lateral(x) for x, lateral in zip(self.levels(frames), self.laterals, strict=True)]

    def decode(self, levels: Sequence[Tensor]) -> Tensor:
        *finer, merged = levels
        for level, merge in zip(reversed(finer), self.merges, strict=True):
            rows, columns = level.shape[2:]
            merged = level + F.interpolate(merge(merged), scale_factor=2.0)[..., :rows, :columns]
        logits: Tensor = self.decoder(merged)
        return logits

    def load_pretrained(self, folder: str | None = None) -> None:
        local = {"file": f"{folder}/model.safetensors"} if folder else None
        encoder = self.create(pretrained=True, pretrained_cfg_overlay=local)
        self.stages.load_state_dict(nn.ModuleList(self.cut(encoder)[0]).state_dict())

    def pretrained_parameters(self) -> list[nn.Parameter]:
        return list(self.stages.parameters())


class MobileNet(LearnedAttributes):
    """MobileNetV4-Small. Unless `deep`, it ends after two blocks at stride 32."""

    timm_name = "mobilenetv4_conv_small.e2400_r224_in1k"

    def cut(self, encoder: Any) -> tuple[Sequence[nn.Module], Sequence[int]]:
        # The first layers are frozen, since their gradients are costly and change little. So are
        # the 5x5 filters, whose gradients have no fast kernel on a CPU.
        stem = ConvNorm({"0": encoder.conv_stem, "1": encoder.bn1}, relu=True).requires_grad_(False)
        blocks: Any = with_conv_norms(encoder.blocks)
        blocks[0].requires_grad_(False)
        for layer in blocks.modules():
            if isinstance(layer, nn.Conv2d) and layer.kernel_size == (5, 5):
                layer.requires_grad_(False)
        stages = [nn.Sequential(stem, blocks[0], blocks[1]), blocks[2]]
        if self.deep:
            return [*stages, nn.Sequential(*blocks[3], *blocks[4])], [64, 96, 960]
        return [*stages, blocks[3][:2]], [64, 96, 128]

    def kept_in_tuning(self) -> Sequence[nn.Module]:
        # The last stage has most of the weights, enough to memorise a few frames' people.
        return self.stages[0], self.stages[2]


class ResNet(LearnedAttributes):
    """ResNet-18. Unless `deep`, it ends at stride 16."""

    timm_name = "resnet18.a1_in1k"

    def cut(self, encoder: Any) -> tuple[Sequence[nn.Module], Sequence[int]]:
        early = encoder.conv1, encoder.bn1, encoder.act1, encoder.maxpool, encoder.layer1
        stages = [nn.Sequential(*early, encoder.layer2), encoder.layer3]
        return ([*stages, encoder.layer4], [128, 256, 512]) if self.deep else (stages, [128, 256])


class Timm(LearnedAttributes):
    """The last three feature maps of any timm encoder, resized to strides 8, 16 and 32.

    An encoder with a fixed input size, such as a ViT, sees the frame in tiles of that size.
    """

    def __init__(self, name: str, attributes: int = 16, width: int = 64) -> None:
        if not timm.is_model(name):  # which also keeps a stored name from being a hub's address
            raise InputError(f"backbone.name: timm has no {name}; timm.list_models() lists them")
        self.timm_name = name
        super().__init__(attributes, width, colour=True, deep=True)

    def create(self, **options: Any) -> Any:
        return super().create(features_only=True, **options)

    def cut(self, encoder: Any) -> tuple[Sequence[nn.Module], Sequence[int]]:
        published = encoder.pretrained_cfg
        self.mean, self.std = (torch.tensor(published[n]).view(3, 1, 1) for n in ("mean", "std"))
        self.tile = published["input_size"][1] if published.get("fixed_input_size") else None
        return [encoder], encoder.feature_info.channels()[-3:]

    def levels(self, frames: Tensor) -> Iterator[Tensor]:
        (encoder,), (batch, _, height, width), side = self.stages, frames.shape, self.tile or 32
        rows, columns = (height + side - 1) // side, (width + side - 1) // side
        frames = F.pad(frames, (0, columns * side - width, 0, rows * side - height))
        if self.tile:
            tiles = frames.reshape(batch, 3, rows, side, columns, side).permute(0, 2, 4, 1, 3, 5)
            frames = tiles.flatten(0, 2)
        for stride, level in zip((8, 16, 32), encoder(frames)[-3:], strict=False):
            if getattr(encoder, "output_fmt", None) == "NHWC":
                level = level.permute(0, 3, 1, 2)
            if self.tile:
                tiles = level.reshape(batch, rows, columns, *level.shape[1:])
                level = tiles.permute(0, 3, 1, 4, 2, 5).flatten(4).flatten(2, 3)
            size = [(n * side + stride - 1) // stride for n in (rows, columns)]
            level = F.interpolate(level, size, mode="bilinear")
            yield level[..., : (height + stride - 1) // stride, : (width + stride - 1) // stride]
