"""The latency of the site's job list with many stored jobs, while browsers watch.

One user owns every job. The stored jobs are copies of one real search job, written into the workflow database as an
earlier release would leave them, so the first start also measures the migration. Each browser is an HTTP client that
makes the requests of an open page: half poll the list every 3 s, and half poll an unfinished job's page every second.
"""

import asyncio
import random
import sqlite3
import time
import uuid
from contextlib import closing
from pathlib import Path

import httpx2
import numpy as np
import typer

from benchmarks.common import use_temporary_home
from tests.foldline_services.web.site import Site, create_token, get_stage_addresses
from tests.helpers import UBIQUITIN

_USER_NAME = "alice"
_UNFINISHED_JOB_COUNT = 25
_SAMPLE_INTERVAL_SECONDS = 0.2


def _copy_stored_job(home: Path, job_count: int) -> None:
    """Multiply the only job, under new ids and names, and one second apart."""
    with closing(sqlite3.connect(home / "jobs.sqlite")) as database, database:
        database.row_factory = sqlite3.Row
        job_ids = [str(uuid.uuid4()) for _ in range(job_count - 1)]
        for table in ("workflow_status", "workflow_input", "workflow_output"):
            original = dict(database.execute(f"SELECT * FROM {table}").fetchone())
            for index, job_id in enumerate(job_ids, 1):
                row = original | {"workflow_uuid": job_id}
                if "created_at" in row:
                    row["created_at"] -= 1000 * index
                if row.get("inputs"):
                    row["inputs"] = row["inputs"].replace('"protein"', f'"protein_{index}"')
                database.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", list(row.values()))


async def _poll_page(http: httpx2.AsyncClient, path: str, interval_seconds: float) -> None:
    await asyncio.sleep(random.uniform(0, interval_seconds))
    while True:
        (await http.get(path)).raise_for_status()
        await asyncio.sleep(interval_seconds)


async def _measure_latencies(
    site: Site, token: str, job_ids: list[str], paths: dict[str, str], browser_count: int, sample_count: int
) -> dict[str, list[float]]:
    """Return the milliseconds of each request for each of `paths`."""
    latencies: dict[str, list[float]] = {name: [] for name in paths}
    options = {
        "cookies": {"foldline_token": token},
        "limits": httpx2.Limits(max_keepalive_connections=browser_count + 1),
    }
    async with (
        httpx2.AsyncClient(base_url=site.url, trust_env=False, timeout=60, **options) as http,
        asyncio.TaskGroup() as group,
    ):
        pages = [
            ("/jobs", 3) if index % 2 else (f"/jobs/{random.choice(job_ids)}", 1) for index in range(browser_count)
        ]
        browsers = [group.create_task(_poll_page(http, *page)) for page in pages]
        await asyncio.sleep(3)
        for _ in range(sample_count):
            for name, path in paths.items():
                start_time = time.perf_counter()
                (await http.get(path)).raise_for_status()
                latencies[name].append(1000 * (time.perf_counter() - start_time))
                await asyncio.sleep(_SAMPLE_INTERVAL_SECONDS)
        for browser in browsers:
            browser.cancel()
    return latencies


def run_benchmark(job_count: int = 50_000, browser_count: int = 50, sample_count: int = 50) -> None:
    """Print the time to index the stored jobs, and the list's latency."""
    random.seed(0)
    with use_temporary_home() as directory:
        token = create_token(home := directory / "home", _USER_NAME)
        # The other stages are absent, so that a prediction stays unfinished and uses no processor.
        settings = get_stage_addresses(f"unix:{directory}/absent") | {"search_address": "", "patience_seconds": 3600}
        with Site(home, **settings) as site, site.connect_grpc(token) as client:
            client.wait(client.search(UBIQUITIN, name="protein", no_templates=True))
        _copy_stored_job(home, job_count)
        for description in ("first start, which indexes the jobs", "later start"):
            start_time = time.monotonic()
            with Site(home, **settings):
                print(f"{job_count:,} jobs, {description}: {time.monotonic() - start_time:.0f} s")
            # Skip to the steady state, in which the background task has listed each old job's artifacts.
            with closing(sqlite3.connect(home / "catalog.sqlite")) as database, database:
                database.execute("UPDATE foldline_jobs SET has_all_references = TRUE")
        with Site(home, **settings) as site, site.connect_grpc(token) as client:
            job_ids = [client.predict(UBIQUITIN).id for _ in range(_UNFINISHED_JOB_COUNT)]
            old_page_token = client.list_jobs(f"protein_{job_count // 100}", page_size=1).next_page_token
            paths = {
                "first page": "/jobs",
                "an old page": f"/jobs?page_token={old_page_token}",
                "a search that matches nothing": "/jobs?query=lysozyme",
            }
            latencies = asyncio.run(_measure_latencies(site, token, job_ids, paths, browser_count, sample_count))
    for name, values in latencies.items():
        median, percentile_95 = np.percentile(values, [50, 95])
        print(f"{name}, with {browser_count} browsers: median {median:.0f} ms, 95th percentile {percentile_95:.0f} ms")


if __name__ == "__main__":
    typer.run(run_benchmark)
