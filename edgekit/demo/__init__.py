"""`edgekit demo`: the whole path, on simulated footage."""
