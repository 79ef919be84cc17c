"""The stored files stand for those of users, who cannot make theirs again. If one fails to replay, fix the runtime."""

import hashlib
from pathlib import Path

HERE = Path(__file__).parent


def test_no_stored_file_has_changed_or_gone():
    pinned = dict(reversed(line.split()) for line in (HERE / "SHA256SUMS").read_text().splitlines())
    files = (HERE / "files").iterdir()
    assert {f"files/{file.name}": hashlib.sha256(file.read_bytes()).hexdigest() for file in files} == pinned
