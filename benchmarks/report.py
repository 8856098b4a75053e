"""A report's size, the time to write it, and the time from opening it to its first complete frame in Chromium.

The job is invented, and as full as one gets: five all-atom models, 25 templates, 10,000 MSA rows and noisy maps.
"""

import time
from statistics import median
from typing import Annotated

import typer

from benchmarks.common import use_temporary_home
from foldline.core.artifacts import DirectoryStore
from foldline.core.template import MAX_TEMPLATES
from tests.reports import create_synthetic_job, launch_chromium, open_page, wait_for_render, write_synthetic_job

# Reading a pixel waits for WebGL to finish, and the second callback for the frame to be shown.
_PAINTED = """async () => {
    new OffscreenCanvas(1, 1).getContext("2d").drawImage(document.querySelector("#viewer canvas"), 0, 0);
    await new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)));
    return performance.now() / 1000;
}"""


def main(lengths: Annotated[list[int] | None, typer.Argument()] = None, repeats: int = 5) -> None:
    for length in lengths or (300, 2000):
        with use_temporary_home() as scratch:
            store = DirectoryStore(scratch / "artifacts")
            draft, fields = create_synthetic_job(store, length, templates=MAX_TEMPLATES, depth=10_000)
            start = time.monotonic()
            files = write_synthetic_job(store, draft, fields)
            written = time.monotonic() - start
            size = (path := scratch / "report.html").write_bytes(files["report.html"])
            opening, switching = [], []
            for _ in range(repeats):
                with launch_chromium() as browser, open_page(browser, path) as page:  # fails on any request
                    opening.append(page.evaluate(_PAINTED))
                    page.locator("#models input").nth(1).dispatch_event("click")
                    wait_for_render(page)
                    switching.append(page.evaluate(_PAINTED) - opening[-1])
        print(
            f"{length} residues: {size / 1e6:.2f} MB, all result files written in {written:.1f} s; drawn in "
            f"{median(opening):.2f} s (slowest {max(opening):.2f}), another model in {median(switching):.2f} s; "
            "no network request"
        )


if __name__ == "__main__":
    typer.run(main)
