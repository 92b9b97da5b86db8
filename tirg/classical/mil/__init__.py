"""Multiple-instance learning: an image is a bag of regions, and only the bag has a label."""
