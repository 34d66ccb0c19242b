"""The models that ship, each beside its model card."""

from pathlib import Path

READY = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.onnx"))}
