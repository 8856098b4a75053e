"""The scripts behind `make install`, without a network. `make test-install` tests complete installations."""

import os
import shutil
import subprocess
import venv
import zipfile

import pytest

from tests.deploy.rendering import ROOT


@pytest.fixture
def run_script(tmp_path):
    """Run a script in a copy of `scripts/` in `tmp_path`, so that a test can write its own lock and Python version."""
    subprocess.run([ROOT / "scripts/uv.sh", "--version"], check=True, capture_output=True)
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    venv.create(tmp_path / ".venv")
    (tmp_path / "requirements.lock").write_text("torch==2.16.0\n")
    environment = os.environ | {
        "PATH": f"{ROOT / '.uv/bin'}{os.pathsep}{os.environ['PATH']}",
        "UV_CACHE_DIR": str(tmp_path / "cache"),
        "UV_DEFAULT_INDEX": (tmp_path / "pypi").as_uri(),
        "UV_PYTHON_DOWNLOADS": "never",
    }

    def run(name, *arguments):
        command = [tmp_path / "scripts" / name, *arguments]
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=120)

    return run


def publish_torch(index_directory, version):
    (index_directory / "torch").mkdir(parents=True)
    name = f"torch-{version}-py3-none-any.whl"
    with zipfile.ZipFile(index_directory / "torch" / name, "w") as wheel:
        wheel.writestr(
            f"torch-{version}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: torch\nVersion: {version}\n"
        )
        wheel.writestr(
            f"torch-{version}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr(f"torch-{version}.dist-info/RECORD", "")
    (index_directory / "torch/index.html").write_text(f'<a href="{name}">{name}</a>')


@pytest.mark.parametrize("expected_version", ["2.16.0+cpu", "2.16.0"])
def test_cpu_build_is_kept_and_pypi_is_fallback(run_script, tmp_path, expected_version):
    publish_torch(tmp_path / "pypi", "2.16.0")
    has_cpu_build = expected_version.endswith("+cpu")
    if has_cpu_build:
        publish_torch(tmp_path / "cpu", expected_version)
    result = run_script("install_torch.sh", ".venv", (tmp_path / "cpu").as_uri())
    assert (result.returncode, "Using PyPI's build" in result.stderr) == (0, not has_cpu_build)
    result = run_script("uv.sh", "pip", "install", "--python", ".venv", "--constraint", "requirements.lock", "torch")
    assert result.returncode == 0, result.stderr
    installed = [path.name for path in tmp_path.glob(".venv/lib/*/site-packages/*.dist-info")]
    assert installed == [f"torch-{expected_version}.dist-info"]


def test_missing_python_gives_instructions_and_keeps_environment(run_script, tmp_path):
    (tmp_path / ".python-version").write_text("3.99\n")
    result = run_script("create_environment.sh", ".venv")
    assert (result.returncode, "put python3.99 on PATH" in result.stderr) == (1, True)
    assert (tmp_path / ".venv/bin/python").exists()
