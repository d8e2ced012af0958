"""YOLO11n as a counter, from its OpenVINO export, at Ultralytics' default thresholds.

python -m benchmarks.yolo FOLDER VIDEO prints a row for each frame.
"""

import sys
import threading
from pathlib import Path

import cv2
import numpy as np

import crowdnet  # noqa: F401  (it turns off OpenVINO's usage reports)
from crowdnet.commands.start import load_counter
from crowdnet.media.ahead import map_ahead
from crowdnet.media.cores import cores
from crowdnet.media.geometry import head_in_body
from crowdnet.media.planes import as_rgb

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
        square, corner = letterboxed(cv2.resize(pixels, scaled := fitted(size)))
        boxes, scores = people(self.network(cv2.dnn.blobFromImage(square, 1 / 255))[0], confidence)
        return (boxes - (*corner, 0, 0)) * np.tile(size / scaled, 2), scores


def fitted(size):
    return tuple(round(side * SIDE / max(size)) for side in map(int, size))


def letterboxed(pixels):
    """The pixels in the middle of a square, and their top left corner in it."""
    height, width = pixels.shape[:2]
    left, top = (SIDE - width) // 2, (SIDE - height) // 2
    square = np.full((SIDE, SIDE, 3), PADDING, np.uint8)
    square[top : top + height, left : left + width] = pixels
    return square, (left, top)


def people(output, confidence=CONFIDENCE):
    """Their boxes in the square and their scores, after non-maximum suppression."""
    rows = output[0][:, output[0, 4] > confidence].T
    rows = rows[rows[:, 4:].argmax(axis=1) == 0]
    boxes = np.hstack([rows[:, :2] - rows[:, 2:4] / 2, rows[:, 2:4]])
    kept = list(cv2.dnn.NMSBoxes(boxes.tolist(), rows[:, 4].tolist(), confidence, OVERLAP))
    return boxes[kept], rows[kept, 4]


def count_video(folder, video):
    """With all that makes `crowdnet count` fast: its start, decoder, scaling and threads."""
    load_counter()
    import av
    import openvino as ov

    steps = ov.preprocess.PrePostProcessor(read_graph(folder))
    steps.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
    steps.input().model().set_layout(ov.Layout("NCHW"))
    steps.input().preprocess().convert_element_type(ov.Type.f32).scale(255.0)
    settings = {"NUM_STREAMS": str(cores()), "ENABLE_CPU_PINNING": "NO"}
    network, own = ov.compile_model(steps.build(), "CPU", settings), threading.local()
    # As in crowdnet's runtime, the first inference must not meet a second one.
    network(np.zeros((1, SIDE, SIDE, 3), np.uint8))

    def count(frames):
        (frame,) = frames
        own.request = getattr(own, "request", None) or network.create_infer_request()
        square, _ = letterboxed(as_rgb(frame, fitted((frame.width, frame.height))))
        output = own.request.infer([square[None]], share_inputs=True, share_outputs=True)[0]
        return [(frame.time, len(people(output)[1]))]

    print("frame,time,count")
    with av.open(video) as file:
        codec = file.streams.video[0].codec_context
        codec.thread_type, codec.thread_count = "AUTO", 2
        for number, row in enumerate(map_ahead(count, file.decode(video=0), cores() + 1)):
            print(number, *row, sep=",", flush=True)


if __name__ == "__main__":
    count_video(*sys.argv[1:])
