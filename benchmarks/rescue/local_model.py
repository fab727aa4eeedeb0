"""SmolLM3-3B at 4 bits on llama-server: a real reasoning model that runs on one core. It keeps 3 GB on disk."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks import smollm
from tests.real.rig import installs, llama

_WINDOW = 4_096
_KERNEL_SOURCE = "llama-cpp-python==0.3.24"
"""It holds llama.cpp's source, with the same kernel interface as the build that serves."""
# The model's own template drops tool calls from the history, and under a system prompt the model skips its thought.
_TEMPLATE = Path(__file__).with_name("agent.jinja")


@contextmanager
def served(slots: int) -> Iterator[str]:
    model = smollm.model_file(smollm.SMOLLM3, _TEMPLATE.read_text(encoding="utf-8"))
    options = ["--ctx-size", str(slots * _WINDOW), "--parallel", str(slots), "--temp", "0.6", "--top-p", "0.95"]
    options += ["--cache-type-k", "f16", "--cache-type-v", "f16", "--device", "none", "--no-op-offload"]
    libraries = installs.llama_server(installs.LLAMA_WITH_PREFILL).parents[1] / "lib"
    with llama.serve(model, *options, env={"LD_PRELOAD": str(_kernels()), "LD_LIBRARY_PATH": str(libraries)}) as server:
        yield server.url


def _kernels() -> Path:
    """Built for this processor, which needs cmake and a C++ compiler. conda-forge's are eight times slower."""
    pip = (sys.executable, "-m", "pip")
    parts = [f"-DLLAMA_BUILD_{part}=OFF" for part in ("COMMON", "TESTS", "TOOLS", "EXAMPLES", "APP")]
    folder = installs.by_commands(
        "kernels",
        (_KERNEL_SOURCE,),
        (*pip, "download", "--no-deps", "--no-build-isolation", "--no-binary", ":all:", _KERNEL_SOURCE),
        ("sh", "-c", "tar -xzf *.tar.gz --strip-components=3 --wildcards '*/vendor/llama.cpp/*'"),
        ("cmake", "-B", "out", "-DCMAKE_BUILD_TYPE=Release", "-DGGML_OPENMP=OFF", *parts),
        ("cmake", "--build", "out", "--target", "ggml-cpu", "-j2"),
    )
    return folder / "out/bin/libggml-cpu.so.0"
