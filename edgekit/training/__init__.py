"""Training: the only package that uses torch."""
