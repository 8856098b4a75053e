"""Scoring any number of models: one accuracy job for each sequence among them."""

import io
import json
from collections.abc import Sequence
from contextlib import aclosing
from copy import replace
from pathlib import Path
from typing import Any

import numpy as np

from foldline.pipeline.batch import BatchObserver, stream_jobs
from foldline.pipeline.inputs import InputFiles, StructureSource
from foldline.pipeline.planning import plan_model_jobs
from foldline.pipeline.runner import JobRunner
from foldline.results.output_directory import OutputDirectory
from foldline.results.records import ModelScore


async def score_structures(
    runner: JobRunner,
    observer: BatchObserver,
    models: Sequence[StructureSource],
    msas: Sequence[Path],
    task: dict[str, Any],
    no_templates: bool,
    output_directory: Path | None = None,
) -> list[ModelScore]:
    """Return each model's score, in order. Estograms go to `output_directory`, or without one into the scores."""
    inputs, scores = InputFiles(), dict[int, ModelScore]()
    jobs = plan_model_jobs("accuracy", models, msas, inputs, task, no_templates=no_templates)
    names = [f"accuracy_{number + 1}.npz" for number in range(len(models))]
    if directory := output_directory and OutputDirectory(output_directory, input_paths=inputs.paths):
        directory.check_files(dict.fromkeys(names))
    model_indices = (indices for _, indices in jobs)
    async with aclosing(stream_jobs(runner, [(spec, inputs) for spec, _ in jobs], observer)) as finished_jobs:
        async for job in finished_jobs:
            records = json.loads(job.files["accuracy.json"])["models"]
            for index, record, name in zip(next(model_indices), records, names, strict=False):
                scores[index] = ModelScore.model_validate(record | {"model": str(models[index])})
                if directory:
                    directory.write_files({names[index]: job.files[name]})
                elif name in job.files:
                    with np.load(io.BytesIO(job.files[name]), allow_pickle=False) as arrays:
                        scores[index] = replace(scores[index], estogram=arrays["estogram"], mask=arrays["mask"])
    return [scores[index] for index in range(len(models))]
