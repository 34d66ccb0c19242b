"""edgekit against Ultralytics, side by side. `make bench` runs it, and docs/benchmarks.md has the method."""
