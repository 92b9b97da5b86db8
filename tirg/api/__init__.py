"""What the public Python names do. The commands are thin calls to these."""
