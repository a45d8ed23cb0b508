"""A folder of results, which a later run can go on with."""

import pickle
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from xxhash import xxh3_128, xxh3_128_hexdigest

from .. import __version__
from ..fields import Fields
from ..io.atomic import recover, refuse_if_foreign, remove, write_atomically
from ..report import page, review, tables
from ..report.stored import PRIVATE_FOLDER, pictures_name, read_records
from .jobs import Job, Outcome, Outputs
from .parts import PartFiles

# Each with how it starts, which tells it from a user's own file of that name.
_SUMMARIES = {
    "results.csv": tables.START,
    "defects.csv": tables.START,
    "report.html": page.START,
}


def fields_digest(fields: Fields) -> str:
    digest = xxh3_128()
    for name, value in sorted(fields.items()):
        digest.update(name.encode())
        if isinstance(value, str):
            digest.update(value.encode())
        else:
            digest.update(np.asarray(value, getattr(value, "dtype", float)).tobytes())
    return digest.hexdigest()


class ResultFolder:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._parts = PartFiles(path)

    def plan(self, jobs: Sequence[Job], recipe: Any, outputs: Outputs) -> list[Job]:
        """The jobs, with their names, and with what an earlier run did for them."""
        masks = {id(job.ignore): job.ignore for job in jobs}
        recipe_digest = fields_digest(recipe._fields)
        digests = {
            key: {
                "recipe": recipe_digest,
                "settings": xxh3_128_hexdigest(pickle.dumps((__version__, outputs, mask), 5)),
            }
            for key, mask in masks.items()
        }
        planned = []
        for job, name in zip(jobs, self._parts.names([job.path for job in jobs]), strict=True):
            wanted: Any = digests[id(job.ignore)]
            known = self._parts.known.get(name)
            current = (
                known is not None
                and wanted.items() <= known["digests"].items()
                and all((self._path / file).exists() for file in known["files"])
            )
            done_for = known["digests"]["image"] if known and current else None
            planned.append(
                replace(job, name=name, outputs=outputs, digests=wanted, done_for=done_for)
            )
        return planned

    def store(self, job: Job, outcome: Outcome | None) -> Outcome:
        """Writes the job's files. With no outcome, gives the stored one."""
        assert job.name is not None
        if outcome is None:
            known = self._parts.known[job.name]
            shape = known["height"], known["width"]
            return Outcome(
                known["verdict"], known["reason"], False, {}, shape, grade=known["grade"]
            )
        self._parts.store(job.name, outcome)
        return outcome

    def summarise(self) -> None:
        """Writes the tables and the report, over all results in the folder."""
        results, defects, report = (self._path / name for name in _SUMMARIES)
        reviewed, table = review.Review(), tables.ResultTable()

        def defect_rows() -> Iterator[bytes]:
            yield tables.defect_header()
            for file, record in read_records(self._path):
                reviewed.add(record, self._path / pictures_name(file.stem))
                table.add(record)
                yield tables.defect_rows(record)

        write_atomically(defects, defect_rows())
        write_atomically(results, table.content())
        write_atomically(report, reviewed.html().encode())


@contextmanager
def open_folder(path: Path) -> Iterator[ResultFolder]:
    """For one run at a time. It has no summaries, which could be out of date, until the end."""
    (path / PRIVATE_FOLDER).mkdir(parents=True, exist_ok=True)
    lock = FileLock(path / PRIVATE_FOLDER / "lock")
    try:
        lock.acquire(0)
    except Timeout:
        print(f"flawline: waiting for another run that writes to {path}", file=sys.stderr)
        lock.acquire()
    try:
        for name, start in _SUMMARIES.items():
            refuse_if_foreign(path / name, start)
        recover(path, PRIVATE_FOLDER)
        folder = ResultFolder(path)
        for name in _SUMMARIES:
            remove(path / name)
        yield folder
        folder.summarise()
    finally:
        lock.release()
