"""The harness, and what it reports."""
