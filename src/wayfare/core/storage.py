"""Atomic, versioned and private saving.

A saved thing is a folder with `manifest.json` and one `data-*` folder whose files never change. A save fills a new
data folder, then replaces the manifest in one step, so a kill at any moment leaves the old result or the new one.
All writing is done inside a folder that only its owner can enter.
"""

import errno
import json
import os
import shutil
import stat
import time
import uuid
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from filelock import FileLock, Timeout

from wayfare.core.errors import InputError, StorageError
from wayfare.core.types import Array, PathLike

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
_LOCK = ".wayfare-lock"  # also marks the folder as ours before its first manifest exists
_TOKEN = "[0-9a-f]" * 12
_FLUSHES = 8  # at once: a disk commits them together
_OTHERS = stat.S_IRWXG | stat.S_IRWXO


@contextmanager
def atomic_file(path: PathLike, *, shared: bool = False) -> Iterator[Path]:
    """A scratch path with the same name, to write in place of `path`; it replaces `path` if all goes well.

    Only its owner can read the file, unless it is `shared`: made to be handed on, as it holds no individual's data.
    """
    path = Path(path)
    try:
        with scratch_folder(path.parent) as folder:
            scratch = folder / path.name
            scratch.touch()
            usual = stat.S_IMODE(scratch.stat().st_mode)  # the umask cannot be read safely among threads
            scratch.unlink()
            yield scratch
            _flush(scratch)
            _set_access(scratch, path, usual, shared=shared)
            _replace(scratch, path)
    except OSError as error:
        raise StorageError(f"Cannot write {path}: {error.strerror or error}.") from error


def _replace(new: Path, old: Path) -> None:
    """Windows refuses while either is open elsewhere, which a virus scanner or another reader does for a moment."""
    for wait in (0.01, 0.05, 0.2, 0.5):
        with suppress(PermissionError):
            new.replace(old)
            return
        time.sleep(wait)
    try:
        new.replace(old)
    except PermissionError as error:
        raise PermissionError(error.errno, f"{error.strerror}. If another program has it open, close it") from error


def make_private(path: Path) -> None:
    """Close a file or folder to other accounts."""
    _chmod(path, stat.S_IMODE(path.stat().st_mode) & ~_OTHERS)


def remove_abandoned(folder: Path) -> None:
    """Remove the scratch folders that killed writers left here. A live writer holds the lock beside its own."""
    for scratch in folder.glob(f".wayfare-{_TOKEN}"):
        with suppress(OSError), _owning(scratch):  # a lock's Timeout is an OSError too
            pass


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A private folder that goes at the end or, after a kill, when Wayfare next writes in `parent`."""
    parent.mkdir(parents=True, exist_ok=True)
    remove_abandoned(parent)
    scratch = parent / f".wayfare-{uuid.uuid4().hex[:12]}"
    with _owning(scratch):
        scratch.mkdir(mode=0o700)
        yield scratch


@contextmanager
def _owning(scratch: Path) -> Iterator[None]:
    """Hold a scratch folder's lock, then remove both."""
    lock = scratch.with_name(f"{scratch.name}.lock")
    held = FileLock(lock, timeout=0).acquire()
    try:
        with held:
            try:
                yield
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
    finally:
        with suppress(OSError):
            lock.unlink()


def _set_access(new: Path, old: Path, usual: int, *, shared: bool) -> None:
    """No account gains access by a file being written again."""
    mode = usual
    if old.exists():
        before = old.stat()
        mode = stat.S_IMODE(before.st_mode)
        if shared and before.st_gid != new.stat().st_gid:
            try:
                os.chown(new, -1, before.st_gid)
            except OSError:
                mode &= ~stat.S_IRWXG
    _chmod(new, mode if shared else mode & ~_OTHERS)


def _chmod(path: Path, mode: int) -> None:
    try:
        path.chmod(mode)
    except OSError as error:
        if error.errno not in (errno.EPERM, errno.ENOTSUP):  # a memory stick or a network share may have no modes
            raise


@dataclass(frozen=True)
class Saved:
    """An opened diary or model."""

    path: Path
    kind: str
    meta: dict[str, Any]
    data: Path
    version: int = FORMAT_VERSION

    @contextmanager
    def reading(self) -> Iterator[Path]:
        """The data folder; a failure to read from it is explained."""
        try:
            yield self.data
        except (OSError, ValueError, EOFError, pl.exceptions.PolarsError) as error:
            if not self.data.exists() and (self.path / MANIFEST).exists() and open_saved(self.path).data != self.data:
                raise StorageError(f"{self.path} was replaced after it was loaded. Load it again.") from error
            raise StorageError(f"{self.path} is damaged: {error}") from error

    def table(self, name: str) -> pl.DataFrame:
        with self.reading() as data:
            return pl.read_parquet(data / f"{name}.parquet", glob=False)

    def array(self, name: str) -> Array:
        with self.reading() as data:
            return np.asarray(np.load(data / f"{name}.npy", allow_pickle=False))

    def text(self, name: str) -> str:
        with self.reading() as data:
            return (data / f"{name}.txt").read_text(encoding="utf-8")


def open_saved(path: PathLike, kind: str | None = None) -> Saved:
    """Open what `save_parts` or `drafting` wrote, which must be of this `kind` if one is given."""
    path = Path(path)
    if not path.exists():
        raise StorageError(f"{path} does not exist.")
    try:
        manifest = json.loads((path / MANIFEST).read_bytes())
        version = int(manifest["wayfare_format"])
        if version > FORMAT_VERSION:
            raise StorageError(
                f"{path} was saved in format {version} by a later Wayfare; this one reads up to format "
                f"{FORMAT_VERSION}. Upgrade Wayfare to open it."
            )
        saved = Saved(path, manifest["kind"], manifest["meta"], path.absolute() / Path(manifest["data"]).name, version)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise StorageError(f"{path} is not a saved Wayfare {kind or 'diary or model'}.") from error
    if kind not in (None, saved.kind):
        raise StorageError(f"{path} holds a saved {saved.kind}; a {kind} is needed here.")
    return saved


def saved_kind(path: PathLike) -> str | None:
    """What is saved at `path`, or None if nothing of ours is."""
    try:
        manifest = json.loads((Path(path) / MANIFEST).read_bytes())
        return str(manifest["kind"]) if "wayfare_format" in manifest else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _is_unfinished(path: Path) -> bool:
    """Whether a first save was begun here. On Windows the lock's file goes when the lock is released."""
    return (path / _LOCK).exists() or any(path.glob(f".draft-{_TOKEN}"))


def check_replaceable(path: PathLike, kind: str) -> None:
    """Refuse, before any long work, a destination that holds anything but an earlier result of this kind."""
    path = Path(path)
    if saved_kind(path):
        open_saved(path, kind)
    elif path.is_file() or (path.is_dir() and any(path.iterdir()) and not _is_unfinished(path)):
        raise StorageError(f"{path} exists and Wayfare did not write it. Choose a new or empty folder.")


@dataclass
class Draft:
    """A save in progress: write files under `data`, and what the manifest should say into `meta`.

    Once it is saved, `data` is where those files are.
    """

    data: Path
    meta: dict[str, Any]


@contextmanager
def drafting(path: PathLike, kind: str, *, resume_key: str | None = None, wait_s: float = 0) -> Iterator[Draft]:
    """Fill a draft, which becomes the saved result on success. With a `resume_key`, an interrupted draft is kept
    for the next save that brings the same key. Another writer is waited for only so long."""
    path = Path(path)
    check_replaceable(path, kind)
    is_new = not path.exists()
    draft = Draft(path.absolute() / f".draft-{resume_key or uuid.uuid4().hex[:12]}", {})
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        make_private(path)
        with FileLock(path / _LOCK, timeout=wait_s):
            make_private(path / _LOCK)
            _remove(path, ".draft-*", keep=draft.data)
            draft.data.mkdir(mode=0o700, exist_ok=True)
            try:
                yield draft
                _publish(path, kind, draft)
            except BaseException as error:
                if not resume_key or isinstance(error, InputError):
                    shutil.rmtree(path if is_new else draft.data, ignore_errors=True)
                raise
    except Timeout:
        raise StorageError(f"Another run is writing {path}. Wait for it to finish.") from None
    except OSError as error:
        raise StorageError(f"Cannot write {path}: {error.strerror or error}. Any earlier result is whole.") from error


def remove_saved(path: Path, kind: str) -> None:
    """Remove a saved result of this kind, or what a killed save left of one. Other files in its folder stay."""
    if not (saved_kind(path) == kind or (saved_kind(path) is None and _is_unfinished(path))):
        return
    with FileLock(path / _LOCK):
        remove_abandoned(path)
        for folder in [*path.glob(".draft-*"), *path.glob(f"data-{_TOKEN}")]:
            shutil.rmtree(folder)
        (path / MANIFEST).unlink(missing_ok=True)
    with suppress(OSError):
        if [file.name for file in path.iterdir()] in ([], [_LOCK]):
            shutil.rmtree(path)


def save_parts(path: PathLike, kind: str, meta: Mapping[str, Any], parts: Mapping[str, Any]) -> None:
    """Save JSON-ready `meta` with named parts: frames as Parquet, arrays as .npy, strings as text."""
    with drafting(path, kind) as draft:
        draft.meta.update(meta)
        for name, part in parts.items():
            if isinstance(part, pl.DataFrame):
                write_parquet(part, draft.data / f"{name}.parquet")
            elif isinstance(part, str):
                (draft.data / f"{name}.txt").write_text(part, encoding="utf-8")
            else:
                np.save(draft.data / f"{name}.npy", part, allow_pickle=False)


def write_parquet(table: pl.DataFrame, path: Path) -> None:
    """Through a Python file, so that a full disk is an OSError."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("wb") as file:
            table.write_parquet(file, compression="zstd", compression_level=1)
    except pl.exceptions.ComputeError as error:
        raise OSError(str(error)) from error


def link_file(source: PathLike, target: PathLike) -> None:
    """Put a saved file, which never changes, into a draft."""
    try:
        os.link(source, target)
    except OSError:  # another disk, or a file system without links
        shutil.copyfile(source, target)


def _publish(path: Path, kind: str, draft: Draft) -> None:
    with ThreadPoolExecutor(_FLUSHES) as pool:
        list(pool.map(_flush, _settle(draft.data)))
    data = path / f"data-{uuid.uuid4().hex[:12]}"
    manifest = {"wayfare_format": FORMAT_VERSION, "kind": kind, "data": data.name, "meta": draft.meta}
    with atomic_file(path / MANIFEST) as scratch:
        scratch.write_text(json.dumps(manifest, indent=1), encoding="utf-8")
        _replace(draft.data, data)
    draft.data = data
    _remove(path, f"data-{_TOKEN}", keep=data)


def _settle(folder: PathLike) -> Iterator[Path]:
    """Make what was written private, so that a copy is private too. Gives the files that are still to be flushed."""
    for entry in list(os.scandir(folder)):
        found = entry.stat()
        if entry.is_dir():
            yield from _settle(entry.path)
        elif found.st_nlink <= 1:  # a linked file was flushed by an earlier save; Windows gives no count here
            yield Path(entry.path)
        if found.st_mode & _OTHERS:
            make_private(Path(entry.path))


def _remove(path: Path, pattern: str, keep: Path) -> None:
    for folder in path.glob(pattern):
        if folder.name != keep.name:
            shutil.rmtree(folder, ignore_errors=True)


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())
