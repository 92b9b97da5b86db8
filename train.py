"""The same as `tirg train`."""

from tirg.cli import main

if __name__ == "__main__":
    main("train")
