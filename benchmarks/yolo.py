"""YOLO11n as a counter, from its OpenVINO export, at Ultralytics' default thresholds."""

from pathlib import Path

import cv2
import numpy as np

import crowdnet  # noqa: F401  (it turns off OpenVINO's usage reports)
from crowdnet.media.geometry import head_in_body

SIDE, PADDING = 640, 114
CONFIDENCE, OVERLAP = 0.25, 0.7


def read_graph(folder):
    import openvino as ov

    return ov.Core().read_model(next(Path(folder).glob("*.xml")))


class Yolo:
    def __init__(self, folder):
        import openvino as ov

        self.network = ov.compile_model(read_graph(folder), "CPU")

    def heads(self, pixels):
        """(people, 2), as shares of the frame."""
        heads = np.stack(head_in_body(*self.boxes(pixels)[0].T), axis=1)
        return (heads / pixels.shape[1::-1]).clip(0, 1 - 1e-6)

    def boxes(self, pixels, confidence=CONFIDENCE):
        """(people, 4): left, top, width and height in pixels; and their scores."""
        size = np.array(pixels.shape[1::-1])
        width, height = scaled = (size * SIDE / size.max()).round().astype(int)
        left, top = corner = (SIDE - scaled) // 2
        square = np.full((SIDE, SIDE, 3), PADDING, np.uint8)
        square[top : top + height, left : left + width] = cv2.resize(pixels, (width, height))
        rows = self.network(cv2.dnn.blobFromImage(square, 1 / 255))[0][0].T
        rows = rows[(rows[:, 4] > confidence) & (rows[:, 4:].argmax(axis=1) == 0)]
        boxes = np.hstack([rows[:, :2] - rows[:, 2:4] / 2, rows[:, 2:4]])
        kept = list(cv2.dnn.NMSBoxes(boxes.tolist(), rows[:, 4].tolist(), confidence, OVERLAP))
        return (boxes[kept] - (*corner, 0, 0)) * np.tile(size / scaled, 2), rows[kept, 4]
