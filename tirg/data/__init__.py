"""Benchmarks, and the pixels and words in them."""
