"""The mathematics of the classical methods. It reads no file and knows no data set."""
