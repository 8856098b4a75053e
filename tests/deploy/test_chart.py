import shutil
import subprocess
import tomllib

import pytest
import yaml

from foldline_services.gateway.settings import GatewaySettings
from foldline_services.hosting import SERVICES
from foldline_services.runtime.server import check_listening
from foldline_services.runtime.settings import Settings
from foldline_services.web.settings import WebSettings
from tests.deploy.rendering import CHART, ROOT, get_containers, get_pod_specs, get_variables

GATEWAY_ARGUMENTS = ["-f", ROOT / "deploy/values-benchmarks.yaml"]
OPTIONAL_VALUES = "web.enabled=true,backup.volume.persistentVolumeClaim.claimName=backups,backup.restoreFrom=monday"
ARGUMENTS_BY_PROFILE = {
    "default": [],
    "small": ["-f", ROOT / "deploy/values-small.yaml"],
    "production": ["-f", ROOT / "deploy/values-production.yaml"],
    "complete": [*GATEWAY_ARGUMENTS, "--set", f"tls.secret=tls,{OPTIONAL_VALUES}"],
}


@pytest.mark.parametrize("profile", ARGUMENTS_BY_PROFILE)
def test_pods_are_restricted_and_share_no_writable_volume(program, render, profile):
    arguments = ARGUMENTS_BY_PROFILE[profile]
    subprocess.run([program("helm"), "lint", "--strict", CHART, *arguments], check=True, capture_output=True)
    pod_specs = get_pod_specs(render(*arguments))
    storage_components = [] if profile == "production" else ["postgresql", "store"]
    optional_components = ["gateway", "web", "backup"] if profile == "complete" else []
    assert pod_specs.keys() == {*SERVICES, "test", *storage_components, *optional_components}
    for name, pod_spec in pod_specs.items():
        assert pod_spec["securityContext"]["runAsNonRoot"]
        assert pod_spec["securityContext"]["seccompProfile"] == {"type": "RuntimeDefault"}
        assert pod_spec["automountServiceAccountToken"] == (name == "orchestrator")
        # A StatefulSet's claim belongs to its only pod, and is not in `volumes`.
        shared_volumes = {volume["name"] for volume in pod_spec["volumes"] if "emptyDir" not in volume}
        for container in get_containers(pod_spec):
            assert container["securityContext"] == {
                "allowPrivilegeEscalation": False,
                "readOnlyRootFilesystem": True,
                "capabilities": {"drop": ["ALL"]},
            }
            assert all({"cpu", "memory"} <= container["resources"][kind].keys() for kind in ("requests", "limits"))
            writable_volumes = {mount["name"] for mount in container["volumeMounts"] if not mount.get("readOnly")}
            assert writable_volumes & shared_volumes == ({"backups"} if name == "backup" else set())


@pytest.mark.parametrize("profile", ARGUMENTS_BY_PROFILE)
def test_servers_accept_their_variables(render, profile, monkeypatch):
    pod_specs = get_pod_specs(render(*ARGUMENTS_BY_PROFILE[profile]))
    for name in SERVICES:
        variables = {key: value for key, value in get_variables(pod_specs[name]).items() if key.startswith("FOLDLINE_")}
        assert {key.removeprefix("FOLDLINE_").lower() for key in variables} <= {*Settings.model_fields, "device"}
        with monkeypatch.context() as environment:
            for key, value in variables.items():
                environment.setenv(key, __file__ if "TLS" in key else value or "")
            check_listening(settings := Settings(token="from the Secret " * 2))
            assert settings.store


@pytest.mark.parametrize("mode", ["queue", "hpa", "manual"])
def test_scaling_mode_selects_one_scaler(render, mode):
    objects = render("--set", f"scaling.mode={mode}")
    assert "replicas" not in objects["Deployment", "r-foldline-folding"]["spec"]
    assert (("HorizontalPodAutoscaler", "r-foldline-folding") in objects) == (mode == "hpa")
    assert ("FOLDLINE_SCALE_DEPLOYMENT" in get_variables(get_pod_specs(objects)["orchestrator"])) == (mode == "queue")
    rules = [rule for (kind, _), manifest in objects.items() if kind.endswith("Role") for rule in manifest["rules"]]
    assert [(rule["resources"], rule["resourceNames"]) for rule in rules] == [
        (["deployments/scale"], ["r-foldline-folding"])
    ] * (mode == "queue")


@pytest.mark.parametrize(
    ("arguments", "expected_target"),
    [
        ([], {"type": "AverageValue", "averageValue": "500m"}),
        (ARGUMENTS_BY_PROFILE["production"], {"type": "AverageValue", "averageValue": "500m"}),
        (["--set", "services.folding.resources.limits.cpu=2.5"], {"type": "AverageValue", "averageValue": "1250m"}),
        (["--set", "services.folding.resources.limits.cpu=800m"], {"type": "AverageValue", "averageValue": "400m"}),
        (["--set", "scaling.cpuUtilization=200"], {"type": "Utilization", "averageUtilization": 200}),
    ],
)
def test_hpa_target_is_below_cpu_limit(render, arguments, expected_target):
    objects = render(*arguments, "--set", "scaling.mode=hpa")
    (metric,) = objects["HorizontalPodAutoscaler", "r-foldline-folding"]["spec"]["metrics"]
    assert metric["resource"]["target"] == expected_target


def test_only_geometry_requests_and_requires_gpu(render):
    for name, pod_spec in get_pod_specs(render(*ARGUMENTS_BY_PROFILE["production"])).items():
        (container,) = pod_spec["containers"]
        gpu_properties = [
            "nvidia.com/gpu" in container["resources"]["limits"],
            container["image"].endswith("-cuda"),
            get_variables(pod_spec).get("FOLDLINE_DEVICE") == "cuda",
            bool(pod_spec.get("nodeSelector")),
            bool(pod_spec.get("tolerations")),
        ]
        assert gpu_properties == [name == "geometry"] * 5


def test_gpu_in_resource_limits_is_required_too(render):
    pod_specs = get_pod_specs(render("--set", r"services.trrefine.resources.limits.nvidia\.com/gpu=1"))
    assert [name for name, pod_spec in pod_specs.items() if "FOLDLINE_DEVICE" in get_variables(pod_spec)] == [
        "trrefine"
    ]


@pytest.mark.parametrize(
    ("arguments", "expected_requests"),
    [
        ([], {"geometry": "4Gi", "disorder": "4Gi"}),
        (
            ["--set", "services.geometry.resources.requests.ephemeral-storage=9Gi"],
            {"geometry": "9Gi", "disorder": "4Gi"},
        ),
        (ARGUMENTS_BY_PROFILE["small"], {}),
    ],
)
def test_model_download_requests_ephemeral_storage(render, arguments, expected_requests):
    requests = {
        name: pod_spec["containers"][0]["resources"]["requests"].get("ephemeral-storage")
        for name, pod_spec in get_pod_specs(render(*arguments)).items()
    }
    assert {name: size for name, size in requests.items() if size} == expected_requests


@pytest.mark.parametrize("profile", ["default", "complete"])
def test_network_policies_limit_stages_and_postgresql(render, profile):
    objects = render(*ARGUMENTS_BY_PROFILE[profile])
    policies = {
        name.removeprefix("r-foldline-"): manifest
        for (kind, name), manifest in objects.items()
        if kind == "NetworkPolicy"
    }
    assert policies.keys() == get_pod_specs(objects).keys() - {"test", "backup"}
    for name in policies.keys() - {"orchestrator", "store", "gateway", "web"}:
        (rule,) = (rule for rule in policies[name]["spec"]["ingress"] if rule["ports"][0]["port"] != 9090)
        components = [peer["podSelector"]["matchLabels"]["app.kubernetes.io/component"] for peer in rule["from"]]
        assert components == ["orchestrator", *["backup"] * ((name, profile) == ("postgresql", "complete"))]


def test_new_service_needs_only_values_entry(render):
    objects = render("--set", "services.docking.replicas=2")
    assert objects["Deployment", "r-foldline-docking"]["spec"]["replicas"] == 2
    for name in ("docking", "refinement"):
        address = get_variables(get_pod_specs(objects)["orchestrator"])[f"FOLDLINE_{name.upper()}_ADDRESS"]
        assert address == f"dns:///r-foldline-{name}:50051"


@pytest.mark.parametrize(("arguments", "engine"), [([], "tmol"), (["--set", "engine=pyrosetta"], "pyrosetta")])
def test_orchestrator_and_folding_get_same_engine(render, arguments, engine):
    pod_specs = get_pod_specs(render(*arguments))
    engines = {name: get_variables(pod_spec).get("FOLDLINE_ENGINE") for name, pod_spec in pod_specs.items()}
    assert {name: value for name, value in engines.items() if value} == {"orchestrator": engine, "folding": engine}


def test_gateway_gets_settings_and_volume(render, monkeypatch):
    values = "networks={192.0.2.0/24,2001:db8::/32}", "fields.sequence={seq}", "smtp.port=2525", "service.type=NodePort"
    objects = render(*ARGUMENTS_BY_PROFILE["complete"], *(f"--set=gateway.{value}" for value in values))
    pod_spec = get_pod_specs(objects)["gateway"]
    variables = get_variables(pod_spec)
    for name, value in variables.items():
        monkeypatch.setenv(name, "from-a-Secret-of-the-release" if value is None else value)
    settings = GatewaySettings()
    known_names = {*Settings.model_fields, *(f"gateway_{field}" for field in GatewaySettings.model_fields)}
    assert {name.removeprefix("FOLDLINE_").lower() for name in variables} <= known_names
    assert [name for name, value in variables.items() if value is None] == [
        "FOLDLINE_TOKEN",
        *(f"FOLDLINE_GATEWAY_{name}" for name in ("SECRET", "SMTP_USER", "SMTP_PASSWORD")),
    ]
    assert len(objects["Secret", "r-foldline"]["data"]["gateway"]) > 50
    assert settings.server == "grpcs://r-foldline:50051"
    assert (settings.sequence_fields, settings.smtp_port) == (("seq",), 2525)
    assert (len(settings.networks), len(settings.mail_domains)) == (2, 2)
    (claim,) = objects["StatefulSet", "r-foldline-gateway"]["spec"]["volumeClaimTemplates"]
    expected_mount = {"name": claim["metadata"]["name"], "mountPath": str(settings.home)}
    assert expected_mount in pod_spec["containers"][0]["volumeMounts"]
    service = objects["Service", "r-foldline-gateway"]["spec"]
    assert (service["externalTrafficPolicy"], [port["name"] for port in service["ports"]]) == ("Local", ["http"])


def test_ingress_routes_each_host_to_web_service(render):
    values = "enabled=true", "hosts={a.example.org,b.example.org}", "ingress.enabled=true", "ingress.tlsSecret=site"
    objects = render(*(f"--set=web.{value}" for value in (*values, "maxRequestMb=64")))
    ingress, variables = objects["Ingress", "r-foldline-web"], get_variables(get_pod_specs(objects)["web"])
    hosts = [rule["host"] for rule in ingress["spec"]["rules"]]
    assert hosts == ["a.example.org", "b.example.org"]
    assert ingress["spec"]["tls"] == [{"hosts": hosts, "secretName": "site"}]
    assert {*hosts, "r-foldline-web"} <= set(variables["FOLDLINE_WEB_HOSTS"].split(","))
    (port,) = objects["Service", "r-foldline-web"]["spec"]["ports"]
    for rule in ingress["spec"]["rules"]:
        assert rule["http"]["paths"][0]["backend"]["service"] == {
            "name": "r-foldline-web",
            "port": {"name": port["name"]},
        }
    assert ingress["metadata"]["annotations"] == {"nginx.ingress.kubernetes.io/proxy-body-size": "64m"}
    assert variables["FOLDLINE_WEB_MAX_REQUEST_MB"] == "64"


@pytest.mark.parametrize("has_proxy", [False, True])
def test_web_gets_administrator_token_only_with_proxy(render, has_proxy):
    proxy_arguments = ["--set", "web.proxy.userHeader=X-Forwarded-User,web.proxy.secret=proxy"] * has_proxy
    objects = render("--set", "web.enabled=true", *proxy_arguments)
    secret_names = [name for name, value in get_variables(get_pod_specs(objects)["web"]).items() if value is None]
    assert secret_names == ["FOLDLINE_TOKEN", "FOLDLINE_WEB_PROXY_SECRET"] * has_proxy
    assert ("Ingress", "r-foldline-web") not in objects


def test_web_accepts_its_variables(render, monkeypatch):
    values = "enabled=true", "hosts={a.example.org}", "proxy.userHeader=X-User", "proxy.networks={192.0.2.0/24}"
    objects = render(*(f"--set=web.{value}" for value in values))
    variables = get_variables(get_pod_specs(objects)["web"])
    for name, value in variables.items():
        monkeypatch.setenv(name, "from-a-Secret-of-the-release" if value is None else value)
    settings = WebSettings()
    web_names = {name.removeprefix("FOLDLINE_WEB_").lower() for name in variables if name.startswith("FOLDLINE_WEB_")}
    assert web_names <= WebSettings.model_fields.keys()
    assert "a.example.org" in settings.hosts
    assert (settings.user_header, len(settings.proxy_networks), len(settings.administrators)) == ("X-User", 1, 0)


def test_tls_instructions_name_authority_and_server(render, tmp_path):
    chart = shutil.copytree(CHART, tmp_path / "foldline")
    (chart / "templates/notes.yaml").write_text(  # `helm template` omits NOTES.txt
        '{kind: Notes, metadata: {name: notes}, text: {{ include (print .Template.BasePath "/NOTES.txt") . | quote }}}'
    )
    notes = render(*ARGUMENTS_BY_PROFILE["complete"], chart=chart)["Notes", "notes"]["text"]
    assert r"get secret tls -o jsonpath='{.data.ca\.crt}' | base64 -d >foldline-ca.crt" in notes
    assert "export FOLDLINE_TLS_CA=$PWD/foldline-ca.crt FOLDLINE_TLS_SERVER_NAME=r-foldline\n" in notes
    assert "--server grpcs://127.0.0.1:50051\n" in notes


def test_values_of_previous_release_still_render(render):
    """`helm upgrade --reuse-values` supplies no defaults for new keys."""
    objects = render("--set", "web=null,backup=null,networkPolicy.webClients=null")
    assert objects.keys() == render().keys()


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ("scaling.mode=both", "mode"),
        ("scalling.mode=hpa", "scalling"),
        ("scaling.minReplicas=9", "above scaling.maxReplicas"),
        ("scaling.mode=hpa,scaling.cpuUtilization=200,services.folding.resources.requests.cpu=1", "never scale up"),
        ("scaling.mode=hpa,scaling.cpuUtilization=380", "never scale up"),
        ("services.orchestrator.replicas=2", "orchestrator"),
        ("store.enabled=false", "requires store.externalUrl"),
        ("postgresql.enabled=false", "requires postgresql.externalSecret"),
        ("databases.paths={uniref}", "needs databases.volume"),
        ("engine=rosetta", "engine"),
        ("gateway.urlSecret=false", "gateway.urlSecret or gateway.networks"),
        ("gateway.mailDomains=null", "gateway.mailDomains"),
        ("gateway.smtp.security=none", "in the clear"),
        ("web.enabled=true,web.ingress.enabled=true", "web.hosts"),
        ("web.enabled=true,web.proxy.userHeader=X-User", "requires web.proxy.networks or web.proxy.secret"),
        ("web.enabled=true,web.proxy.secret=proxy", "require web.proxy.userHeader"),
        ("backup.schedule=@daily", "require backup.volume"),
        ("backup.volume.emptyDir.medium=Memory", "backup/volume"),
        ("backup.volume.nfs.path=/a,backup.restoreFrom=My backup", "restoreFrom"),
    ],
)
def test_invalid_values_are_rejected(render, values, message):
    with pytest.raises(ValueError, match=message):
        render(*GATEWAY_ARGUMENTS, "--set", values)


def test_versions_agree():
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert chart["version"] == chart["appVersion"] == project["version"]
    python_version = (ROOT / ".python-version").read_text().strip()
    assert project["requires-python"].startswith(f">={python_version}")
    assert f"ARG BASE=python:{python_version}-" in (ROOT / "deploy/Dockerfile").read_text()
