"""A drawn farm with exact ground truth, for the demo and for tests."""
