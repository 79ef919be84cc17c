"""Stores each of cases.py that has no files yet: python -m tests.stored.add"""

import hashlib
from pathlib import Path

from tests.stored.cases import CASES

FILES = Path(__file__).with_name("files")
SUMS = Path(__file__).with_name("SHA256SUMS")


def main():
    for name, record in CASES.items():
        if f"/{name}.gmill\n" in SUMS.read_text():
            continue
        paths = record().save(FILES, name)
        with SUMS.open("a") as sums:
            sums.writelines(f"{hashlib.sha256(path.read_bytes()).hexdigest()}  files/{path.name}\n" for path in paths)
        print(f"Stored {name}, in {sum(path.stat().st_size for path in paths)} bytes")


if __name__ == "__main__":
    main()
