"""The same as `tirg eval`."""

from tirg.cli import main

if __name__ == "__main__":
    main("eval")
