"""Encoders, composers and the loss."""
