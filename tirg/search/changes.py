"""How a folder's files differ from those that an index holds."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tirg.core.errors import TirgError
from tirg.data.images.folders import Listing, summarize
from tirg.data.images.screening import content_digests
from tirg.search.gallery import Gallery
from tirg.types import Array

_MAX_FORGOTTEN = 0.25  # As a fraction of the index.


@dataclass(frozen=True)
class Changes:
    """Each array has an entry for each of the folder's `ids`."""

    ids: list[str]
    stamps: Array
    digests: Array
    positions: Array
    """Where the old gallery has the same ID, or -1."""
    reused: Array
    """Where the old gallery has the same content, under any ID, or -1."""

    @classmethod
    def find(cls, root: Path, ids: list[str], old: Gallery | None) -> Changes:
        """Only a file whose size or modification time has changed is read."""
        stamps = np.array([_stamp(root / id_) for id_ in ids], np.int64)
        by_id = {id_: position for position, id_ in enumerate(old.ids if old else ())}
        positions, digests = np.array([by_id.get(id_, -1) for id_ in ids]), np.zeros(len(ids), np.uint64)
        reused = np.full(len(ids), -1)
        if old:
            same = (positions >= 0) & (old.stamps[positions] == stamps).all(1)
            reused[same], digests[same] = positions[same], old.digests[positions[same]]
        changes = cls(ids, stamps, digests, positions, reused)
        if (reused < 0).any():
            unknown = np.flatnonzero(digests == 0)  # Format 1 stored no digests.
            digests[unknown] = content_digests([root / ids[i] for i in unknown])
            changes._reuse_by_content(old.digests.tolist() if old else [])
        return changes

    def _reuse_by_content(self, old_digests: list[int]) -> None:
        known = self.reused >= 0
        by_digest = {digest: position for position, digest in enumerate(old_digests)}
        by_digest |= dict(zip(self.digests[known].tolist(), self.reused[known].tolist(), strict=True))
        for i in np.flatnonzero(~known & (self.digests != 0)):
            digest, position = int(self.digests[i]), self.positions[i]
            only_touched = position >= 0 and old_digests[position] == digest
            if is_storable(self.ids[i]):
                self.reused[i] = position if only_touched else by_digest.get(digest, -1)

    def to_encode(self) -> dict[str, list[int]]:
        """One ID for each content that is new, with the positions among `ids` of all its copies."""
        copies = defaultdict[int | str, list[int]](list)
        for i in np.flatnonzero(self.reused < 0).tolist():
            copies[(is_storable(self.ids[i]) and int(self.digests[i])) or self.ids[i]].append(i)
        return {self.ids[numbers[0]]: numbers for numbers in copies.values()}

    def forgotten(self, old: Gallery, same_folder: bool) -> list[str]:
        """The old IDs that are gone and have not moved. In another folder, new content is another image."""
        unchanged = self.reused == self.positions
        edited = (self.stamps[:, 0] >= 0) & (same_folder | (old.digests[self.positions] == 0))
        stayed = np.isin(np.arange(len(old.ids)), self.positions[unchanged | edited])
        moved = np.isin(old.digests, self.digests[(self.reused >= 0) & ~unchanged])
        return [old.ids[i] for i in np.flatnonzero(~stayed & ~moved)]


def require_few_forgotten(forgotten: list[str], old: Gallery, listing: Listing, root: Path) -> None:
    """A drive that is not mounted, or the wrong folder, must not cost an index its images."""
    excluded = set(listing.excluded)
    lost = [id_ for id_ in forgotten if excluded.isdisjoint([id_, *_folders(id_)])]
    if not lost:
        return
    before, gone = (Counter(folder for id_ in ids for folder in _folders(id_)) for ids in (old.ids, lost))
    emptied = {folder for folder, count in gone.items() if count == before[folder]}
    emptied -= {folder for id_ in set(listing.ids) - set(lost) for folder in _folders(id_)}
    if emptied or len(lost) > max(1, _MAX_FORGOTTEN * len(old.ids)):
        outermost = [folder for folder in emptied if emptied.isdisjoint(_folders(folder))]
        named = f"Whole folders: {summarize(outermost)}" if emptied else f"The first is {min(lost)}"
        raise TirgError(
            f"{len(lost):,} of the index's {len(old.ids):,} images are no longer in {root}. {named}. "
            "The index is unchanged. Check that this is the right folder and that its drives are mounted, "
            "or add --forget-missing to remove those images from the index."
        )


def is_storable(id_: str) -> bool:
    """False for a file name that is not UTF-8, which Python gives as surrogates."""
    return id_.isascii() or id_.encode(errors="replace").decode() == id_


def _folders(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


def _stamp(path: Path) -> tuple[int, int]:
    try:
        stat = path.stat()
    except OSError:
        return -1, -1
    return stat.st_size, stat.st_mtime_ns
