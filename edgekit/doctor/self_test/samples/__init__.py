"""What the self-test runs on, since a device has no exporter, and may have no encoder. All is simulated."""

from pathlib import Path

FOLDER = Path(__file__).parent
BUNDLE = FOLDER / "pasture.ekb"
CLIPS = {"H.264": FOLDER / "h264.mp4", "H.265": FOLDER / "h265.mp4"}
SIZE, FRAMES = (1920, 1080), 25
