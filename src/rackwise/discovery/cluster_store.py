"""The cluster file that discovery keeps current, and what may replace it."""

from pathlib import Path

from rackwise.formats.cluster_file import dump_cluster, parse_cluster
from rackwise.formats.text import read_bytes, read_text, write_atomically
from rackwise.model.cluster import Cluster
from rackwise.model.errors import InputError
from rackwise.model.shrinkage import extent_of, sharp_loss
from rackwise.slurm.install import BACKUP_SUFFIX


def stored_cluster(path: Path) -> Cluster | None:
    """What the file holds now. Any other kind of file is refused, so that it is not overwritten."""
    export = "for Slurm's files, run `rackwise topology export` on the cluster file"
    if path.suffix == ".conf":
        raise InputError(f"{path}: a cluster file is YAML, so name it like cluster.yaml; {export}")
    try:
        text = read_text(path) if path.is_file() else ""
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}; check the path") from None
    if not text.strip():
        return None
    try:
        return parse_cluster(text, str(path))
    except InputError as error:
        raise InputError(
            f"{path} is left as it is, since it does not read as a cluster file ({error}); "
            f"remove it or name another file; {export}"
        ) from None


def store_cluster(path: Path, old: Cluster | None, new: Cluster, *, allow_shrink: bool) -> bool:
    """Replace `old` with `new` and keep a copy of it. False if there was nothing to change."""
    text = dump_cluster(new)
    if old:
        if text == dump_cluster(old):
            return False
        if not allow_shrink and (loss := sharp_loss(extent_of(old), extent_of(new))):
            raise InputError(
                f"{path} is left as it is: {loss}; check the source, "
                "or pass --allow-shrink if that is meant"
            )
        write_atomically(path.with_name(path.name + BACKUP_SUFFIX), read_bytes(path))
    write_atomically(path, text)
    return True
