"""Rendering the chart with Helm, and reading the result."""

import subprocess
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
CHART = ROOT / "charts/foldline"


def render_chart(helm, *arguments, chart=CHART):
    """Return the objects of the release `r` by (kind, name). Raise ValueError with Helm's message if it fails."""
    result = subprocess.run([helm, "template", "r", chart, *arguments], capture_output=True, text=True)
    if result.returncode:
        raise ValueError(result.stderr)
    manifests = filter(None, yaml.load_all(result.stdout, yaml.CSafeLoader))
    return {(manifest["kind"], manifest["metadata"]["name"]): manifest for manifest in manifests}


def get_pod_specs(objects):
    """Return each workload's pod spec by component."""
    pod_specs = {}
    for (kind, name), manifest in objects.items():
        if kind in ("Deployment", "StatefulSet", "CronJob", "Pod"):
            spec = manifest["spec"]["jobTemplate"]["spec"] if kind == "CronJob" else manifest["spec"]
            pod_specs[name.removeprefix("r-foldline-")] = spec if kind == "Pod" else spec["template"]["spec"]
    return pod_specs


def get_containers(pod_spec):
    """Return the init containers and then the containers."""
    return [*pod_spec.get("initContainers", []), *pod_spec["containers"]]


def get_variables(pod_spec):
    """Return the first container's environment. A variable that comes from a reference has the value None."""
    return {variable["name"]: variable.get("value") for variable in pod_spec["containers"][0]["env"]}
