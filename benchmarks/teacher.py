"""Let DETR label sparse photographs for the ready model's mix, and vouch for the empty ones.

python -m benchmarks.teacher OUT PICTURE...

OUT gets `images/` and YOLO `labels/`. A picture in which the teacher is in doubt is left out.
"""

import shutil
import sys
from pathlib import Path

import torch
from tqdm import tqdm

from crowdnet.datasets.coco import MOST_BOXES
from crowdnet.media.images import read_image
from crowdnet.training.prediction import quickly

TEACHER = "facebook/detr-resnet-50"  # Apache-2.0
SHORT_SIDE = 416
DOUBTFUL, SURE = 0.3, 0.8
MEAN, STD = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])


def main():
    from transformers import DetrForObjectDetection

    out, *pictures = map(Path, sys.argv[1:])
    teacher = DetrForObjectDetection.from_pretrained(TEACHER).to(memory_format=torch.channels_last)
    for folder in ("images", "labels"):
        (out / folder).mkdir(parents=True)
    for path in tqdm(pictures, disable=None):
        pixels = torch.tensor(read_image(path, SHORT_SIDE).at(SHORT_SIDE))[None]
        with quickly():
            found = teacher(((pixels / 255 - MEAN) / STD).permute(0, 3, 1, 2))
        scores = found.logits[0].float().softmax(dim=1)[:, teacher.config.label2id["person"]]
        boxes = found.pred_boxes[0, scores > DOUBTFUL].tolist()
        if len(boxes) == (scores > SURE).sum() <= MOST_BOXES:
            shutil.copy(path, out / "images")
            rows = ("0 {:.4f} {:.4f} {:.4f} {:.4f}\n".format(*box) for box in boxes)
            (out / f"labels/{path.stem}.txt").write_text("".join(rows))


if __name__ == "__main__":
    main()
