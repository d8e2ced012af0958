from dataclasses import replace
from pathlib import Path

import numpy as np
from helpers import save_video, scene

from crowdnet import Status
from crowdnet.labels import video_frames
from crowdnet.pipeline.config import compose
from crowdnet.pipeline.data import frames_to_test, read_dataset


def test_training_leaves_out_blind_and_damaged_frames_with_one_message(
    monkeypatch, caplog, tmp_path
):
    video = save_video("door.mp4", [*map(scene, range(5)), np.zeros_like(scene())])
    Path("door.csv").write_text("frame,count\n" + "".join(f"{n},3\n" for n in range(6)))
    frames = list(video_frames.read_video(video))
    frames[1] = replace(frames[1], status=Status.DAMAGED)
    monkeypatch.setattr(video_frames, "read_video", lambda _: frames)
    settings = ["dataset=folder", "dataset.root=door.mp4"]
    data = read_dataset(compose(settings), tmp_path)
    assert [frame.frame for frame in data.train] == [0, 2, 3, 4]
    said = "Leaving out 2 blind or damaged frame(s), such as door.mp4, frame 1"
    assert caplog.messages.count(said) == 1
    assert len(frames_to_test(settings, tmp_path).train) == 6  # `eval` counts them as left out
