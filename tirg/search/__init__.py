"""Answering queries: an index of a folder, and exports for faiss."""
