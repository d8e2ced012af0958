"""`crowdnet export`: from a checkpoint to a model file."""

import csv
import logging
import tempfile
from collections.abc import Collection
from itertools import islice
from pathlib import Path

from crowdnet.datasets import demo
from crowdnet.errors import InputError
from crowdnet.export.graph import export
from crowdnet.inference.model_file import ModelFile
from crowdnet.media.files import is_image, read_text, refuse_to_replace
from crowdnet.media.images import read_image
from crowdnet.media.receipts import holds_data, refusal
from crowdnet.model.checkpoint import Model, read_checkpoint
from crowdnet.pipeline.folder import RunFolder

log = logging.getLogger(__name__)


def export_checkpoint(
    checkpoint: Path,
    out: Path | None,
    int8: bool = True,
    overwrite: bool = False,
    allow: Collection[str] = (),
) -> None:
    out = out or checkpoint.with_suffix(".onnx")
    refuse_to_replace(out, [checkpoint])
    if out.suffix.lower() != ".onnx":
        raise InputError(f"{out}: --out takes a .onnx file")
    if holds_data(out) and not overwrite:
        try:
            ModelFile.read(out)
        except InputError:
            raise refusal(out) from None
    model = Model.load(checkpoint, allow)
    if not int8:
        model.int8 = None
    pictures, kind = [read_image(path) for path in _frames_of_run(checkpoint.parent)], "the run's"
    if not pictures:
        with tempfile.TemporaryDirectory() as scratch:
            drawn = demo.read(Path(scratch), train_frames=3, test_frames=0).train
            pictures, kind = [frame.read(None) for frame in drawn], "generated"
    out.parent.mkdir(parents=True, exist_ok=True)
    difference = export(model, out, pictures)
    log.info(
        "Wrote %s, in %s. On %s and blank frames it is within %.4f people.",
        *(out, "int8" if model.int8 else "floating point", kind, difference),
    )
    if "loops" in read_checkpoint(checkpoint):
        log.warning("A Trainer saved this checkpoint, so its intervals are not calibrated.")


def _frames_of_run(folder: Path) -> list[Path]:
    table = RunFolder(folder).predictions
    rows = csv.DictReader(read_text(table).splitlines()) if table.is_file() else ()
    paths = (Path(row.get("source") or "") for row in rows)
    return list(islice((path for path in paths if is_image(path) and path.is_file()), 3))
