"""Starts the `graphmill` command, which a wheel carries inside the package."""

import os
import sys
from pathlib import Path


def main() -> None:
    os.execv(Path(__file__).with_name("graphmill"), ["graphmill", *sys.argv[1:]])


if __name__ == "__main__":
    main()
