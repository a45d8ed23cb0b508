"""The files of each part in a folder of results, and when they may be replaced.

A result is the record of a part. Only an inspection of the same pixels replaces it. The newest
part at a path has the image's name, so that nobody reads an earlier part's "pass" there.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, count
from pathlib import Path

import orjson
from xxhash import xxh3_64_hexdigest

from ..errors import printable
from ..io.atomic import write_atomically, write_together
from ..io.paths import OVERLAY_SUFFIX
from ..report.klarf import is_own_klarf
from ..report.record import Record
from ..report.stored import pictures_name, read_record, read_records
from .jobs import Outcome

_KEPT = ("width", "height", "path", "verdict", "reason", "digests", "files")
_LONGEST_NAME = 200  # bytes; file systems allow 255, and the suffixes need the rest
# In UTF-16 units. Windows allows more only where that is switched on, and not to every program.
_LONGEST_PATH = 259 if os.name == "nt" else None
_DIGEST_LENGTH = 12
_RESERVED = ("trend", "evaluation")  # other commands write JSON under these names
_EARLIER = re.compile(r"\.earlier-\d+$")
# A KLARF file has no verdict, so it stays true while the same defects are rejected.
_IN_KLARF = ("defects", "tiles", "pixel_size_um", "inspected_px", "grade")
_IN_PICTURES = ("defects", "tiles", "verdict", "reason", "grade")


def output_files(name: str) -> dict[str, str]:
    """Those beside the record, by their role."""
    return {
        "pictures": pictures_name(name),  # written first: it marks the overlay as flawline's
        "overlay": f"{name}{OVERLAY_SUFFIX}",
        "klarf": f"{name}.klarf",
    }


def _shortened(stem: str, folder: Path) -> str:
    """As much of the stem as leaves room for a digest and for the longest suffix."""
    short = stem.encode()[:_LONGEST_NAME].decode(errors="ignore")
    if _LONGEST_PATH is None:
        return short
    longest = os.path.abspath(folder / pictures_name(".earlier-99999"))  # noqa: PTH100
    room = (
        _LONGEST_PATH - len(longest.encode("utf-16-le", "replace")) // 2 - len("-") - _DIGEST_LENGTH
    )
    return short.encode("utf-16-le")[: 2 * max(room, 0)].decode("utf-16-le", "ignore")


def _still_true(role: str, old: Record, new: Record) -> bool:
    """Whether a file of a replaced result also shows the new one."""
    if role == "klarf" and new["verdict"] == "not_inspected":
        return False
    keys = _IN_KLARF if role == "klarf" else _IN_PICTURES
    return all(orjson.dumps(old.get(key)) == orjson.dumps(new[key]) for key in keys)


class PartFiles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.known: dict[str, Record] = {}  # by name, without the defects
        self._names_at: dict[str, set[str]] = defaultdict(set)  # by the image's path
        for file, record in read_records(folder):
            self._remember(file.stem, record)

    def names(self, paths: Sequence[Path]) -> list[str]:
        """Each image keeps its name. A new one gets its stem, and a digest if that is taken."""
        files = [file.name.casefold() for file in self._folder.iterdir()]
        taken = {file.removesuffix(".json") for file in files if file.endswith(".json")}
        stems = [printable(path.stem).replace("\\", "_") for path in paths]
        wanted = Counter([*(stem.casefold() for stem in stems), *taken, *_RESERVED])
        names = []
        for path, stem in zip(paths, stems, strict=True):
            short = _shortened(stem, self._folder)
            if wanted[stem.casefold()] > 1 or short != stem or _EARLIER.search(stem):
                short += f"-{xxh3_64_hexdigest(os.fsencode(path))[:_DIGEST_LENGTH]}"
            names.append(self._newest(printable(path)) or short)
        return names

    def store(self, name: str, outcome: Outcome) -> None:
        record = outcome.record
        assert record is not None
        path, files = record["path"], dict(outcome.files)
        newest = self._newest(path)
        # The record of an error has no digest, and no result that could be lost.
        digests = {one: self.known[one]["digests"]["image"] for one in self._names_at[path]}
        same = [one for one in sorted(digests) if digests[one] and digests[one] == outcome.digest]
        no_other_part = newest in same or outcome.is_missing
        if outcome.is_error and newest and digests[newest] and no_other_part:
            return  # the stored result says more than the error
        changes: dict[str, bytes | None] = {}
        if same and not outcome.is_error:
            old, old_files = self._taken_out(newest if newest in same else same[0], changes)
            files = {k: v for k, v in old_files.items() if _still_true(k, old, record)} | files
            if "klarf" in old_files and "klarf" not in files:
                # Kept, but where a yield system does not take it for the present result.
                klarf = old_files["klarf"]
                changes[f"{name}.klarf.{xxh3_64_hexdigest(klarf)[:12]}.old"] = klarf
        if newest and newest in self.known:
            old, old_files = self._taken_out(newest, changes)
            if digests[newest]:
                numbered = (f"{newest}.earlier-{k}" for k in count(len(digests)))
                self._put(numbered, old, old_files, changes)
        # A journal costs a wait for the disk. A later run writes over a new part's stray pictures.
        needs_journal = bool(changes) or "klarf" in files
        others = (f"{name}-{k}" for k in count(2))
        self._put(chain([name], others), record, files, changes)
        if needs_journal:
            write_together(self._folder, changes)
        else:
            for file, content in changes.items():
                assert content is not None
                write_atomically(self._folder / file, content)

    def _remember(self, name: str, record: Record) -> None:
        self.known[name] = {key: record[key] for key in _KEPT} | {"grade": record.get("grade")}
        self._names_at[record["path"]].add(name)

    def _newest(self, path: str) -> str | None:
        """The shortest name, since a user's copy of a record has a longer one."""
        names = self._names_at[path]
        own = Path(path).stem
        current = [name for name in names if name == own or not _EARLIER.search(name)]
        return min(current, key=lambda name: (len(name), name), default=None)

    def _taken_out(
        self, name: str, changes: dict[str, bytes | None]
    ) -> tuple[Record, dict[str, bytes]]:
        """A stored part, less any file that another program has written over since."""
        record, files = read_record(self._folder / f"{name}.json"), {}
        assert record is not None
        self._names_at[self.known.pop(name)["path"]].remove(name)
        changes[f"{name}.json"] = None
        for role, file in output_files(name).items():
            if file in record["files"] and (self._folder / file).is_file():
                content = (self._folder / file).read_bytes()
                if role in record["digests"]:
                    is_own = record["digests"][role] == xxh3_64_hexdigest(content)
                else:  # release 0.1.0 kept no digests of its files
                    is_own = role != "klarf" or is_own_klarf(content)
                if is_own:
                    files[role], changes[file] = content, None
        return record, files

    def _put(
        self,
        names: Iterator[str],
        record: Record,
        files: dict[str, bytes],
        changes: dict[str, bytes | None],
    ) -> None:
        """Under the first of the names that overwrites nothing."""

        def is_free(file: str) -> bool:
            if file in changes:
                return changes[file] is None
            return not os.path.lexists(self._folder / file)

        for name in names:
            places = output_files(name)
            needed = {places[role] for role in files} - {places["pictures"]}
            if not is_free(places["pictures"]):
                # Its record was deleted, or a run was killed before writing it.
                needed.discard(places["overlay"])
            if all(map(is_free, [f"{name}.json", *needed])):
                break
        digests = {key: value for key, value in record["digests"].items() if key not in places}
        digests |= {role: xxh3_64_hexdigest(content) for role, content in files.items()}
        written = {file: files[role] for role, file in places.items() if role in files}
        record = record | {"digests": digests, "files": list(written)}
        # The record comes last, so that whoever waits for it finds the rest.
        for file, content in (written | {f"{name}.json": orjson.dumps(record)}).items():
            changes.pop(file, None)
            changes[file] = content
        self._remember(name, record)
