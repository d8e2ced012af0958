import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler

import layouts
import numpy as np
import pytest
from helpers import serving

from crowdnet import InputError
from crowdnet.datasets import caltech, mall, shanghaitech, ucsd

UNUSED = "http://127.0.0.1:9/unused"


def counts(frames):
    return [frame.count for frame in frames]


@pytest.fixture
def site(tmp_path):
    """A server with both data sets' archives."""
    layouts.mall(tmp_path / "source")
    layouts.ucsd(tmp_path / "source")
    for name in ("mall_dataset", "ucsdpeds", "vidf-cvpr"):
        shutil.make_archive(tmp_path / "site" / name, "zip", tmp_path / "source", name)
    (tmp_path / "site/page.zip").write_text("<html>Moved</html>")
    with serving(partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")) as address:
        yield f"http://{address}"


def test_missing_data_sets_are_downloaded_with_progress(tmp_path, site, capsys):
    data = mall.read(tmp_path / "mall", f"{site}/mall_dataset.zip")
    assert (counts(data.train), len(data.test)) == ([3, 200, 5, 6], 6)
    assert "100%" in capsys.readouterr().err
    assert counts(ucsd.read(tmp_path / "ucsd", site, [3], [9]).test) == [10, 10, 10]


@pytest.mark.parametrize("name", ["absent.zip", "page.zip"])
def test_a_failed_download_says_what_to_put_where(tmp_path, site, name):
    with pytest.raises(InputError, match=f"put {name} in {tmp_path / 'mall'}"):
        mall.read(tmp_path / "mall", f"{site}/{name}")
    assert not list((tmp_path / "mall").glob("[!.]*"))


def test_an_archive_that_the_user_fetched_is_unpacked(tmp_path, site):
    assert len(mall.read(tmp_path / "site", f"{UNUSED}/mall_dataset.zip").train) == 4


@pytest.mark.parametrize("video", ["ucsdpeds/vidf", "video/vidf"])
def test_ucsd_counts_within_its_region(tmp_path, video):
    layouts.ucsd(tmp_path, video=video)
    data = ucsd.read(tmp_path, UNUSED, [3, 4], [0])
    assert counts(data.train) == [len(frame.points) for frame in data.train] == [4, 4, 4, 5, 5, 5]
    assert counts(ucsd.read(tmp_path, UNUSED, [3], [], whole_frame=True).train) == [5, 5, 5]


def test_a_partial_ucsd_names_the_missing_clips_and_the_override(tmp_path):
    layouts.ucsd(tmp_path, clips=[2, 4, 5, 8])
    with pytest.raises(InputError, match="lacks clips 0, 1, 3, 6, 7, 9") as error:
        ucsd.read(tmp_path, UNUSED, [3, 4, 5, 6], [0, 1, 2, 7, 8, 9])
    assert '"dataset.train_clips=[4,5]" "dataset.test_clips=[2,8]"' in str(error.value)
    with pytest.raises(InputError, match="both"):
        ucsd.read(tmp_path, UNUSED, [4], [4])


@pytest.mark.parametrize(
    ("part", "truth"), [("part_B", "ground-truth"), ("x/part_B_final", "ground_truth")]
)
def test_shanghaitech_in_either_spelling(tmp_path, part, truth):
    layouts.shanghaitech(tmp_path, part, truth)
    data = shanghaitech.read(tmp_path, "B")
    assert counts(data.test) == [1, 2, 10]
    assert counts(data.train) == [2, 10, 1]  # every tenth image comes last, to be held out
    np.testing.assert_allclose(data.train[0].points * layouts.SIZE, layouts.heads(2), atol=1e-4)
    with pytest.raises(InputError, match="has no part_A"):
        shanghaitech.read(tmp_path, "A")


@pytest.mark.parametrize("padding", [8, 16])
def test_caltech_takes_every_third_crowded_frame(tmp_path, padding):
    layouts.caltech(tmp_path, [9, 0, 6, 9, 9, 5, 9, 9, 7, 0, 0, 8], padding)
    data = caltech.read(tmp_path, every=3, min_people=6, frames=3, train_frames=2)
    assert (counts(data.train), counts(data.test)) == ([6, 7], [8])
    assert data.train[1].read(None).pixels.mean() == pytest.approx(160, abs=1)
    np.testing.assert_allclose(data.train[0].points[0] * layouts.SIZE, (15, 7))
    with pytest.raises(InputError, match="3 of the 2000"):
        caltech.read(tmp_path, every=3, min_people=6, frames=2000, train_frames=800)


def test_real_mall(real_data):
    data = mall.read(real_data("mall"), UNUSED)
    assert (len(data.train), sum(counts(data.train + data.test))) == (800, 62_315)


def test_real_ucsd(real_data):
    data = ucsd.read(real_data("ucsd"), UNUSED, [4, 5], [2, 8])
    assert all(len(frame.points) == frame.count for frame in data.train + data.test)
    guess = np.mean(counts(data.train))
    assert np.abs(counts(data.test) - guess).mean() == pytest.approx(2.10, abs=0.005)


def test_real_caltech_files(real_data):
    frames = caltech.read_vbb(real_data("caltech/annotations/set06/V001.vbb"))
    assert (len(frames), sum(map(len, frames))) == (1842, 1735)
    size, spans = caltech.index_seq(path := real_data("caltech/peds30.seq"))
    assert len(spans) == 30
    assert caltech.read_seq_frame(path, spans[-1], None).size == size == (640, 480)
