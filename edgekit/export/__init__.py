"""From a run, an ONNX file or a ready model to a bundle."""
