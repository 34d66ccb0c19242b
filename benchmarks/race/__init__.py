"""edgekit against Ultralytics, side by side. `make bench` runs it, and docs/speed.md has the method."""
