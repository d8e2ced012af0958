"""The shapes of a LabelMe file, whether they mark people or zones."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdnet.media.geometry import Size


class Shape(NamedTuple):
    label: str
    kind: str
    points: NDArray[np.float64]
    """(points, 2), in pixels. A circle has its centre and a point on its rim."""
    group: object


def read_shapes(document: dict[str, Any]) -> tuple[list[Shape], Size | None]:
    """Return the shapes, and the size of the frame that they were drawn on if the file has it."""
    shapes = [
        Shape(
            str(shape["label"]),
            shape.get("shape_type") or "polygon",
            np.array(shape["points"], float),
            shape.get("group_id"),
        )
        for shape in document["shapes"]
    ]
    width = document.get("imageWidth")
    return shapes, (int(width), int(document["imageHeight"])) if width else None
