"""From a checkpoint to an ONNX file, in floating point or int8."""
