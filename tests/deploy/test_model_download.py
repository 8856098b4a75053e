import hashlib
import os
import subprocess
import sys

from foldline.nn.esm_files import FILES, REPOSITORY, REVISION


def test_download_succeeds_with_empty_cache_and_huge_timeouts(httpserver, tmp_path):
    """httpcore2 2.19 raises OverflowError for a timeout above 24.8 days, but only when it opens a connection."""
    for name in FILES:
        handler = httpserver.expect_request(f"/{REPOSITORY}/resolve/{REVISION}/{name}")
        handler.respond_with_data(
            name, headers={"X-Repo-Commit": REVISION, "ETag": hashlib.sha1(name.encode()).hexdigest()}
        )
    environment = os.environ | {
        "HF_ENDPOINT": httpserver.url_for("").rstrip("/"),
        "HF_HOME": str(tmp_path),
        "HF_HUB_CACHE": str(tmp_path / "hub"),
        "HF_HUB_OFFLINE": "0",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "HF_HUB_ETAG_TIMEOUT": "1500000000",
        "HF_HUB_DOWNLOAD_TIMEOUT": "1500000000",
    }
    source = "from foldline.nn.esm_files import download_esm_files; download_esm_files()"
    result = subprocess.run(
        [sys.executable, "-c", source], env=environment, capture_output=True, text=True, timeout=120
    )
    assert result.returncode == 0, result.stderr
    assert {path.name: path.read_text() for path in tmp_path.glob("hub/*/snapshots/*/*")} == {
        name: name for name in FILES
    }
