"""The real programs, at pinned versions, in a cache that outlives the test run."""

import contextlib
import hashlib
import importlib.metadata
import os
import re
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

import platformdirs

LLAMA_WITH_PREFILL = 9222
LLAMA_WITHOUT_PREFILL = 8646

HARNESS_PACKAGES = (
    "@anthropic-ai/claude-code@2.1.361",
    "opencode-ai@1.19.6",
    "@earendil-works/pi-coding-agent@1.12.0",
    "@openai/codex@0.182.0",
)
MORE_HARNESS_PACKAGES = ("@qwen-code/qwen-code@0.35.1", "cline@3.0.76", "@kilocode/cli@7.11.6")
PYTHON_HARNESSES = {"aider": "aider-chat==0.86.2", "mini": "mini-swe-agent==3.1.0"}
# OpenCode and pi try to download ripgrep when it is missing.
NODE_PACKAGES = ("nodejs=26", "ripgrep")
# aider, vLLM and LiteLLM have no release for the Python that midthought runs on.
_THEIR_PYTHON = "python=3.12"

VLLM_PACKAGES = ("vllm==0.36.0", "xgrammar==0.2.9", "apache-tvm-ffi==0.1.11")
_TORCH = "torch==2.13.0"
_FOR_A_GPU = re.compile(
    "torch|numba|xgrammar|apache-tvm|pynv|nvidia|nvtx|flashinfer|tilelang|quack|tokenspeed|humming|fastsafe|instantt",
    re.IGNORECASE,
)

CACHE = Path(os.environ.get("MIDTHOUGHT_TEST_CACHE") or platformdirs.user_cache_path("midthought") / "tests").resolve()


class InstallError(Exception):
    pass


def install_everything() -> None:
    """Runs while there is still a network, so whatever a test needs to download belongs here."""
    llama_server(LLAMA_WITH_PREFILL)
    llama_server(LLAMA_WITHOUT_PREFILL)
    ollama()
    vllm()
    harness_directories()
    nginx_program()


def llama_server(build: int) -> Path:
    return _conda_packages("llama", f"llama.cpp={build}=cpu*") / "bin/llama-server"


def ollama() -> Path:
    return _conda_packages("ollama", "ollama=0.24.0=cpu*") / "bin/ollama"


def their_python() -> str:
    return str(_conda_packages("python", _THEIR_PYTHON) / "bin/python")


def vllm() -> Path:
    """The makers' package in an environment of its own, without its GPU libraries."""

    def install(folder: Path) -> None:
        _run(their_python(), "-m", "venv", str(folder))
        pip = (str(folder / "bin/pip"), "install", "--quiet", "--no-compile", "--no-warn-conflicts")
        _run(*pip, _TORCH)
        _run(*pip, "--no-deps", *VLLM_PACKAGES)
        (packages,) = folder.glob("lib/python*/site-packages")
        needed = next(importlib.metadata.distributions(name="vllm", path=[str(packages)])).requires or []
        _run(*pip, _TORCH, *(each for each in needed if "extra ==" not in each and not _FOR_A_GPU.match(each)))
        for kernels in (packages / "vllm").rglob("*.so"):
            kernels.unlink()
        plugin = packages / "no_device-0.dist-info"  # vLLM finds a platform through an entry point
        plugin.mkdir()
        (plugin / "METADATA").write_text("Metadata-Version: 2.1\nName: no-device\nVersion: 0\n")
        (plugin / "entry_points.txt").write_text("[vllm.platform_plugins]\nno_device = no_device:register\n")

    return cached("vllm", VLLM_PACKAGES, install)


def harness_directories() -> list[Path]:
    """What a PATH needs to run every harness."""
    node = _conda_packages("node", *NODE_PACKAGES) / "bin"
    from_npm = (_npm_packages(node, packages) for packages in (HARNESS_PACKAGES, MORE_HARNESS_PACKAGES))
    return [*from_npm, *(_python_program(name, package) for name, package in PYTHON_HARNESSES.items()), node]


def _npm_packages(node: Path, packages: tuple[str, ...]) -> Path:
    def install(prefix: Path) -> None:
        flags = ["--no-audit", "--no-fund", "--no-package-lock", "--prefix", str(prefix)]
        _run(str(node / "npm"), "install", *flags, *packages, PATH=f"{node}:{os.environ['PATH']}")

    return cached("harnesses", packages, install) / "node_modules/.bin"


def _python_program(name: str, package: str) -> Path:
    """A folder with only that program. Each has its own environment, since they need different versions of LiteLLM."""

    def install(folder: Path) -> None:
        _run(their_python(), "-m", "venv", str(folder / "venv"))
        _run(str(folder / "venv/bin/pip"), "install", "--quiet", "--no-compile", package)
        (folder / name).symlink_to(folder / "venv/bin" / name)

    return cached(name, (package,), install)


def nginx_program() -> Path:
    """Debian's package, unpacked and not installed, so that no service starts."""
    download = ("sh", "-c", "apt-get download nginx || (apt-get update && apt-get download nginx)")
    return by_commands("nginx", ("nginx",), download, ("sh", "-c", "dpkg -x nginx_*.deb .")) / "usr/sbin/nginx"


def by_commands(name: str, pins: tuple[str, ...], *commands: tuple[str, ...]) -> Path:
    """A cached directory that these commands fill, run inside it."""

    def install(folder: Path) -> None:
        folder.mkdir()
        with contextlib.chdir(folder):
            for command in commands:
                _run(*command)

    return cached(name, pins, install)


def cached(name: str, pins: tuple[str, ...], install: Callable[[Path], None]) -> Path:
    """A directory that `install` fills once. A changed pin, or an install that was interrupted, starts afresh."""
    directory = CACHE / f"{name}-{hashlib.sha256(' '.join(pins).encode()).hexdigest()[:8]}"
    complete = directory / ".complete"
    if not complete.exists():
        print(f"installing {', '.join(pins)} in {directory}", flush=True)
        shutil.rmtree(directory, ignore_errors=True)
        CACHE.mkdir(parents=True, exist_ok=True)
        install(directory)
        complete.touch()
    return directory


def _conda_packages(name: str, *packages: str) -> Path:
    def install(prefix: Path) -> None:
        channel = ["--override-channels", "--channel", "conda-forge"]
        _run(_conda(), "create", "--quiet", "--yes", "--prefix", str(prefix), *channel, *packages)

    return cached(name, packages, install)


def _conda() -> str:
    for name in ("micromamba", "mamba", "conda"):
        if found := shutil.which(name):
            return found
    raise InstallError("The real-parts suite gets llama-server and Node from conda-forge: put micromamba on PATH.")


def _run(*command: str, **variables: str) -> None:
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=False)
    if done.returncode:
        raise InstallError(f"`{' '.join(command)}` failed:\n{done.stdout}{done.stderr}")
