"""`edgekit demo` and `edgekit simulate`: the whole path, on simulated footage."""

from pathlib import Path

# By station. They are trained on the simulator alone, as CONTRIBUTING.md describes.
MODELS = {
    station: Path(__file__).with_name(f"simulated-{station}.onnx")
    for station in ("udder", "lane", "gait", "pasture")
}
