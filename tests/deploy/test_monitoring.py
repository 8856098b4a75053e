import json
import re
import subprocess
from pathlib import Path

from prometheus_client import REGISTRY

from foldline_services.gateway import metrics as gateway_metrics  # noqa: F401
from foldline_services.orchestrator import metrics  # noqa: F401
from foldline_services.runtime import server  # noqa: F401
from tests.deploy.rendering import CHART


def test_alert_rules_pass_promtool_tests(program):
    result = subprocess.run([program("promtool"), "test", "rules", Path(__file__).with_name("rules.yaml")])
    assert result.returncode == 0


def test_rules_and_dashboard_query_exported_series(program, tmp_path):
    dashboard, rules = ((CHART / "files" / name).read_text() for name in ("dashboard.json", "rules.yaml"))
    suffixes = ("", "_total", "_bucket", "_sum", "_count")
    exported_series = {family.name + suffix for family in REGISTRY.collect() for suffix in suffixes}
    recorded_series = set(re.findall(r"record: (\S+)", rules))
    assert set(re.findall(r"foldline[_:][\w:]+", dashboard + rules)) <= exported_series | recorded_series
    queries = [target["expr"] for panel in json.loads(dashboard)["panels"] for target in panel["targets"]]
    query_rules = [{"record": f"panel:query{index}", "expr": query} for index, query in enumerate(queries)]
    (tmp_path / "queries").write_text(json.dumps({"groups": [{"name": "g", "rules": query_rules}]}))
    subprocess.run([program("promtool"), "check", "rules", tmp_path / "queries"], check=True, capture_output=True)
