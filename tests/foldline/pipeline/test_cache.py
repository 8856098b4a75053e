import os
import time

from foldline.pipeline.cache import LocalCache, measure_directory


def write_old_artifact(cache, content, age_seconds):
    artifact = cache.store.write_artifact(content)
    os.utime(cache.store.directory / artifact.key, (time.time() - age_seconds,) * 2)
    return artifact


def test_eviction_deletes_oldest_files_and_nothing_outside_the_cache(tmp_path):
    cache, stored_by_server = LocalCache(tmp_path), tmp_path / "artifacts/ab/abcd"
    stored_by_server.parent.mkdir(parents=True)
    stored_by_server.write_bytes(bytes(10**6))
    artifacts = [write_old_artifact(cache, bytes([age]) * 10**7, 1000 * age) for age in (1, 2, 3)]
    (partial := cache.directory / ".killed.partial").write_bytes(b"x")
    assert cache.store.has_artifact(artifacts[2])  # a lookup counts as a use
    cache.evict_files(max_bytes=45 * 10**6)
    assert list(map(cache.store.has_artifact, artifacts)) == [True, False, True]
    assert not partial.exists()
    cache.evict_files(max_bytes=0)
    assert (measure_directory(cache.directory), stored_by_server.exists()) == (0, True)


def test_eviction_spares_files_of_a_running_job(tmp_path):
    cache = LocalCache(tmp_path)
    old = write_old_artifact(cache, b"old", 1000)
    with cache.hold_lease():
        new = cache.store.write_artifact(b"new")
        LocalCache(tmp_path).evict_files(max_bytes=0)
        assert (cache.store.has_artifact(old), cache.store.has_artifact(new)) == (False, True)
