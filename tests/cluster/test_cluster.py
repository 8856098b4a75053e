"""The chart on a real cluster: `make test-cluster`. The tests share one release, and run in order."""

import base64
import json
import os
import socket
import subprocess
from contextlib import suppress
from pathlib import Path
from urllib.error import URLError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest

from foldline.errors import AccessError
from foldline_api.client import Client
from tests.foldline_services.backends import QUIET
from tests.foldline_services.servers import (
    Daemon,
    create_fold_spec,
    find_free_port,
    get_model_files,
    parse_metric,
    wait_for_job,
)
from tests.helpers import EXAMPLE, run_foldline_checked, wait_until

CHART = Path(__file__).parents[2] / "charts/foldline"
NAMESPACE = os.environ.get("FOLDLINE_CLUSTER_NAMESPACE", "foldline-test")
VALUES_ARGUMENTS = (
    ["--values", os.environ["FOLDLINE_CLUSTER_VALUES"]] if os.environ.get("FOLDLINE_CLUSTER_VALUES") else []
)
RELEASE = "foldline-test"


def run_in_namespace(program, *arguments):
    result = subprocess.run([program, "--namespace", NAMESPACE, *map(str, arguments)], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def deploy_release(*settings):
    options = [word for setting in ("scaling.cooldownSeconds=30", *settings) for word in ("--set", setting)]
    run_in_namespace(
        "helm", "upgrade", "--install", RELEASE, CHART, *VALUES_ARGUMENTS, *options, "--wait", "--timeout", "30m"
    )


def get_token():
    return base64.b64decode(
        run_in_namespace("kubectl", "get", "secret", RELEASE, "-o", "jsonpath={.data.token}")
    ).decode()


def list_pods(component):
    selector = f"app.kubernetes.io/instance={RELEASE},app.kubernetes.io/component={component}"
    return run_in_namespace(
        "kubectl", "get", "pods", "-l", selector, "-o", "jsonpath={.items[*].metadata.name}"
    ).split()


def get_pod_metric(pod, name, **labels):
    with suppress(AssertionError):
        text = run_in_namespace(
            "kubectl", "get", "--raw", f"/api/v1/namespaces/{NAMESPACE}/pods/{pod}:9090/proxy/metrics"
        )
        return parse_metric(text, name, **labels)
    return 0


def count_folded_backbones(pod):
    return get_pod_metric(pod, "foldline_rpc_handled_total", method="FoldBackbone", code="OK")


class PortForward(Daemon):
    """A Service's port on loopback. kubectl exits when its pod terminates, so it is restarted."""

    def __init__(self, service, port):
        self.address = f"127.0.0.1:{(local_port := find_free_port())}"
        command = ["kubectl", "-n", NAMESPACE, "port-forward", f"service/{service}", f"{local_port}:{port}"]
        super().__init__(["sh", "-c", 'while :; do "$@"; sleep 1; done', "sh", *command], **QUIET)

    def is_ready(self):
        with suppress(OSError), socket.create_connection(self.address.split(":")):
            return True


class Prometheus(Daemon):
    def __init__(self, program, target, directory):
        self._address = f"127.0.0.1:{find_free_port()}"
        configuration = {
            "global": {"scrape_interval": "3s", "evaluation_interval": "3s"},
            "rule_files": [str(CHART / "files/rules.yaml")],
            "scrape_configs": [{"job_name": "foldline", "static_configs": [{"targets": [target]}]}],
        }
        (directory / "prometheus.yml").write_text(json.dumps(configuration))
        super().__init__([program, f"--web.listen-address={self._address}"], cwd=directory, **QUIET)

    def run_query(self, expression):
        with suppress(URLError):
            url = f"http://{self._address}/api/v1/query?{urlencode({'query': expression})}"
            return [
                float(sample["value"][1])
                for sample in json.load(build_opener(ProxyHandler({})).open(url))["data"]["result"]
            ]

    def is_ready(self):
        return self.run_query("foldline_target_seconds") == [10800]


@pytest.fixture(scope="module")
def api_address():
    """Install the release and yield its address. Afterwards remove it and its data, but keep the namespace."""
    if not run_in_namespace("kubectl", "get", "namespace", NAMESPACE, "--ignore-not-found"):
        run_in_namespace("kubectl", "create", "namespace", NAMESPACE)
    run_in_namespace(
        "kubectl", "label", "--overwrite", "namespace", NAMESPACE, "pod-security.kubernetes.io/enforce=restricted"
    )
    assert RELEASE not in run_in_namespace("helm", "list", "--short").split(), "the release already exists"
    try:
        deploy_release()
        with PortForward(RELEASE, 50051) as port_forward:
            yield port_forward.address
    finally:
        print(run_in_namespace("kubectl", "get", "pods"))
        run_in_namespace("helm", "uninstall", RELEASE, "--ignore-not-found")
        run_in_namespace(
            "kubectl", "delete", "pvc,secret,pod", "-l", f"app.kubernetes.io/instance={RELEASE}", "--wait=false"
        )


@pytest.fixture
def client(api_address):
    with Client(api_address, get_token(), patience=600) as client:
        yield client


def test_api_rejects_invalid_token(api_address):
    with Client(api_address, "invalid token") as unauthorized_client, pytest.raises(AccessError):
        unauthorized_client.get("a")


def test_folding_scales_to_three_active_pods(client, ubiquitin):
    wait_until(lambda: len(list_pods("folding")) == 1)
    jobs = [client.submit(create_fold_spec(client, ubiquitin, models=1000)) for _ in range(2)]
    wait_until(
        lambda: [bool(count_folded_backbones(pod)) for pod in list_pods("folding")] == [True] * 3,
        900,
        poll_interval_seconds=2,
    )
    print("backbones by pod:", [count_folded_backbones(pod) for pod in list_pods("folding")])
    for job in jobs:
        client.cancel(job.id)


def test_prometheus_records_standard_prediction(api_address, program, tmp_path, monkeypatch):
    monkeypatch.setenv("FOLDLINE_TOKEN", get_token())
    with (
        PortForward(f"{RELEASE}-orchestrator", 9090) as metrics,
        Prometheus(program("prometheus"), metrics.address, tmp_path) as prometheus,
    ):
        run_foldline_checked("predict", EXAMPLE, "-o", tmp_path, "--server", api_address)
        result = json.loads((tmp_path / "ubiquitin/result.json").read_text())
        assert (len(result["models"]), result["models"][0]["mean_plddt"] > 70) == (5, True)
        (median,) = wait_until(lambda: prometheus.run_query("foldline:wall_clock_seconds:median1d > 0"))
    print(f"median {median:.0f} s; stages {result['stage_seconds']}")
    assert 0.5 < median / sum(result["stage_seconds"].values()) < 2  # within its bucket


def test_helm_test_passes(api_address):
    assert "Succeeded" in run_in_namespace("helm", "test", RELEASE, "--timeout", "15m")


def test_folding_scales_down_to_one_pod(api_address):
    assert wait_until(lambda: len(list_pods("folding")) == 1, 300, poll_interval_seconds=2)


def test_running_job_completes_across_upgrade(client, ubiquitin):
    original_token, original_pods = get_token(), {*list_pods("orchestrator"), *list_pods("folding")}
    job = client.submit(create_fold_spec(client, ubiquitin, models=100))
    wait_until(lambda: client.get(job.id).stage)
    deploy_release("scaling.maxReplicas=1", "services.folding.drainSeconds=100")
    upgraded = wait_for_job(client, job)
    assert get_token() == original_token
    (orchestrator,) = set(list_pods("orchestrator")) - original_pods
    assert set(list_pods("folding")) - original_pods
    assert get_pod_metric(orchestrator, "foldline_jobs_ended_total", state="succeeded") == 1  # the new pod finished it
    assert get_model_files(upgraded) == get_model_files(wait_for_job(client, client.submit(job.spec)))
