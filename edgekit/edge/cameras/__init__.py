"""Frames from GStreamer, scaled to a model's input."""
