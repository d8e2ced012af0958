import shutil
from pathlib import Path

import numpy as np

from crowdnet.labels import digests
from crowdnet.labels.digests import count_trained_on, pack_digests
from crowdnet.labels.records import LabelledFrame


def frames_of(*contents):
    for content in contents:
        Path(f"{hash(content)}.jpg").write_bytes(content)
    return [LabelledFrame.of_image(Path(f"{hash(content)}.jpg"), 0) for content in contents]


def test_frames_are_known_by_content_and_not_by_name():
    large = np.random.default_rng(0).bytes(1_000_000)
    frames = frames_of(b"one", large, b"two", large[::-1])
    packed = pack_digests(frames[:2])
    shutil.copy(frames[1].source, "renamed.jpg")
    Path(frames[0].source).write_bytes(b"another picture under the old name")
    renamed = LabelledFrame.of_image(Path("renamed.jpg"), 0)
    assert [count_trained_on([f], packed) for f in [*frames, renamed]] == [0, 1, 0, 0, 1]


def test_a_videos_frames_are_known_one_by_one():
    Path("door.mp4").write_bytes(b"video")
    frames = [LabelledFrame("door.mp4", None, 0, frame=number) for number in range(10)]
    assert count_trained_on(frames, pack_digests(frames[::3])) == 4


def test_the_earlier_models_frames_are_kept_while_there_is_room(monkeypatch):
    monkeypatch.setattr(digests, "MAX_DIGESTS", 5)
    frames = frames_of(*(bytes([number]) for number in range(8)))
    packed = pack_digests(frames[:3], earlier=pack_digests(frames[3:]))
    assert (count_trained_on(frames[:3], packed), count_trained_on(frames, packed)) == (3, 5)
