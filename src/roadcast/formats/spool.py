"""JSON files too large to hold: their items wait on disk."""

import json
import secrets
import shutil
from pathlib import Path
from typing import Any, TextIO


class Spool:
    """A JSON list, or with `kind=dict` an object, that grows in a hidden file in `folder`."""

    def __init__(self, folder: Path, kind: type = list) -> None:
        self._file, self._brackets = folder / f".spool-{secrets.token_hex(8)}", json.dumps(kind())
        self._file.touch()
        self.count = 0

    def extend(self, items: list[Any] | dict[str, Any]) -> None:
        if items:
            with self._file.open("a") as stream:
                stream.write(",\n" * (self.count > 0) + json.dumps(items, separators=(",", ":"))[1:-1])
            self.count += len(items)

    def move_to(self, stream: TextIO) -> None:
        stream.write(self._brackets[0])
        with self._file.open() as items:
            shutil.copyfileobj(items, stream)
        stream.write(self._brackets[1])
        self._file.unlink()


def write_spooled(path: Path, content: Spool | dict[str, Any]) -> None:
    """Write a spool, or an object some of whose values are spools. They are used up."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as stream:
        if isinstance(content, Spool):
            return content.move_to(stream)
        for number, (name, value) in enumerate(content.items()):
            stream.write(f"{',' if number else '{'}\n{json.dumps(name)}: ")
            if isinstance(value, Spool):
                value.move_to(stream)
            else:
                json.dump(value, stream)
        stream.write("\n}\n")
