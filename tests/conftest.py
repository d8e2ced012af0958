import os
import shutil
from pathlib import Path

import pytest
from helpers import train
from hypothesis import settings

settings.register_profile("quick", max_examples=30, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def demo_run(tmp_path_factory):
    """The folder of a short run on the generated scene, from the ready model."""
    folder = tmp_path_factory.mktemp("demo") / "run"
    sizes = ["dataset.train_frames=60", "dataset.test_frames=12", "short_side=320"]
    steps = ["solver.steps=200", "solver.crops=4", "solver.crop_size=160", "augment.empty=0.08"]
    train(folder, *sizes, *steps, "start=ready")
    return folder


@pytest.fixture(scope="session")
def model(demo_run):
    return demo_run / "model.onnx"


@pytest.fixture(scope="session")
def stills(demo_run):
    return sorted((demo_run / "frames/test").iterdir())


@pytest.fixture(scope="session")
def real_data():
    root = Path(__file__).parents[1] / os.environ.get("CROWDNET_DATA", "data")

    def find(name):
        if not (root / name).exists():
            pytest.skip(f"needs {name} under $CROWDNET_DATA")
        return root / name

    return find


@pytest.fixture(scope="module")
def chromium():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)
