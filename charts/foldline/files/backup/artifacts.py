"""Copy artifacts between the object store and a backup. It runs in the Foldline image.

A backup is the directory BACKUP_ROOT/BACKUP_NAME. It contains `jobs.sql`, which database.sh writes, the store's objects
under `artifacts/`, and `SHA256SUMS` for all of them. Its name ends in `.partial` until it is complete.
"""

import hashlib
import os
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import psycopg
from obstore.store import ObjectStore, from_url

CHECKSUM_FILE_NAME = "SHA256SUMS"
ARTIFACT_KEY_PATTERN = re.compile("[0-9a-f]{2}/[0-9a-f]{64}")
TRANSFER_THREAD_COUNT = 8
DATABASE_TIMEOUT_SECONDS = 600


def open_store() -> ObjectStore:
    """Open the bucket FOLDLINE_STORE, with the provider's usual environment variables."""
    return from_url(
        os.environ["FOLDLINE_STORE"],
        client_options={"allow_http": True, "timeout": timedelta(hours=1)},
        retry_config={"max_retries": 100, "retry_timeout": timedelta(minutes=4)},
    )


def compute_sha256(path: Path) -> str:
    """Return the file's SHA-256 digest in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def save_artifact(store: ObjectStore, key: str, directory: Path, previous_directory: Path | None) -> bool:
    """Write the object `key` under `directory`. Return False, and write nothing, if it does not match its digest.

    An intact copy under `previous_directory` is hard-linked instead. An object deleted since the listing is skipped.
    """
    path = directory / key
    path.parent.mkdir(parents=True, exist_ok=True)
    with suppress(OSError):  # absent from the previous backup, or a file system without hard links
        if previous_directory and compute_sha256(previous_directory / key) == path.name:
            path.hardlink_to(previous_directory / key)
            return True
    try:
        response = store.get(key)
    except FileNotFoundError:
        return True
    with path.open("wb") as file:
        file.writelines(response.stream())
    if compute_sha256(path) != path.name:
        path.unlink()
        return False
    return True


def create_backup(backup_directory: Path) -> None:
    """Add the artifacts and checksums to the partial backup that holds the dump, and give it its final name."""
    partial_directory = backup_directory.with_name(f"{backup_directory.name}.partial")
    artifact_directory = partial_directory / "artifacts"
    checksum_paths = list(backup_directory.parent.glob(f"*/{CHECKSUM_FILE_NAME}"))
    previous_directory = max(checksum_paths, key=os.path.getmtime).with_name("artifacts") if checksum_paths else None

    store = open_store()
    keys = [entry["path"] for page in store.list() for entry in page if ARTIFACT_KEY_PATTERN.fullmatch(entry["path"])]
    with ThreadPoolExecutor(TRANSFER_THREAD_COUNT) as executor:
        results = executor.map(lambda key: save_artifact(store, key, artifact_directory, previous_directory), keys)
        corrupt_keys = [key for key, is_intact in zip(keys, results, strict=True) if not is_intact]

    artifact_paths = sorted(artifact_directory.glob("*/*"))
    lines = [f"{compute_sha256(partial_directory / 'jobs.sql')}  jobs.sql\n"]
    lines += [f"{path.name}  {path.relative_to(partial_directory)}\n" for path in artifact_paths]
    (partial_directory / CHECKSUM_FILE_NAME).write_text("".join(lines))
    os.sync()
    partial_directory.rename(backup_directory)
    print(f"wrote the backup {backup_directory.name}, with {len(artifact_paths)} artifacts")
    if corrupt_keys:
        sys.exit(f"error: the backup omits these artifacts, which are corrupt in the store: {', '.join(corrupt_keys)}")


def read_schema_comment() -> str | None:
    """Return the comment on the job database's schema: "" if it has none, and None if the database is empty."""
    deadline = time.monotonic() + DATABASE_TIMEOUT_SECONDS
    query = "SELECT coalesce(obj_description(oid, 'pg_namespace'), '') FROM pg_namespace WHERE nspname = 'dbos'"
    while True:
        try:
            with psycopg.connect(os.environ["FOLDLINE_JOB_DATABASE"], connect_timeout=5) as connection:
                row = connection.execute(query).fetchone()
            return row[0] if row else None
        except psycopg.OperationalError as error:  # in a new installation PostgreSQL is still starting
            if time.monotonic() > deadline:
                raise
            print(f"waiting for PostgreSQL: {str(error).splitlines()[0]}", flush=True)
            time.sleep(2)


def verify_backup(backup_directory: Path) -> list[Path]:
    """Return the backup's artifact paths. Exit with an error if any of its files is missing or corrupt."""
    checksum_path = backup_directory / CHECKSUM_FILE_NAME
    if not checksum_path.is_file():
        names = sorted(path.parent.name for path in backup_directory.parent.glob(f"*/{CHECKSUM_FILE_NAME}"))
        sys.exit(f"error: backup.restoreFrom is {backup_directory.name!r}, but the volume's backups are {names}")
    digest_by_name = {name: digest for digest, name in map(str.split, checksum_path.read_text().splitlines())}
    for name, digest in digest_by_name.items():
        if not (backup_directory / name).is_file() or compute_sha256(backup_directory / name) != digest:
            sys.exit(f"error: {name} of the backup {backup_directory.name} is missing or corrupt; nothing was restored")
    return [backup_directory / name for name in digest_by_name if name.startswith("artifacts/")]


def restore_artifacts(backup_directory: Path) -> None:
    """Upload the backup's artifacts if the database is empty, and signal database.sh to load the dump."""
    pending_path = Path(os.environ["RESTORE_PENDING_FILE"])
    pending_path.unlink(missing_ok=True)
    schema_comment = read_schema_comment()
    if schema_comment == f"restored from {backup_directory.name}":
        print(f"{backup_directory.name} is already restored")
        return
    if schema_comment is not None:
        sys.exit("error: the job database is not empty, so nothing was restored; unset backup.restoreFrom to start")

    artifact_paths = verify_backup(backup_directory)
    store = open_store()
    with ThreadPoolExecutor(TRANSFER_THREAD_COUNT) as executor:
        list(
            executor.map(
                lambda path: store.put(f"{path.parent.name}/{path.name}", path, max_concurrency=2), artifact_paths
            )
        )
    pending_path.touch()
    print(f"restored {len(artifact_paths)} artifacts of {backup_directory.name}")


if __name__ == "__main__":
    action = {"backup": create_backup, "restore": restore_artifacts}[sys.argv[1]]
    action(Path(os.environ["BACKUP_ROOT"], os.environ["BACKUP_NAME"]))
