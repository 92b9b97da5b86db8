"""Near-duplicate search: min-Hash, sim-min-Hash and partitioned sim-min-Hash (PsmH)."""
