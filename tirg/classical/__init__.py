"""The mathematics of the classical methods. Nothing here knows a file, a label or a config."""
