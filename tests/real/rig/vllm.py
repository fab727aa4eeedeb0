"""A real vLLM on loopback. Only its worker is replaced, by the scripted model in `vllm_parts`."""

import json
import re
import subprocess
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from midthought.base.system import end_process_tree
from tests.real.rig import installs
from tests.real.rig.llama import free_port, wait_until_ready
from tests.support.requests import PATHS, WRITE

PARTS = Path(__file__).with_name("vllm_parts")
_START_SECONDS = 300
_PARSERS = {
    "qwen": "--reasoning-parser qwen3 --tool-call-parser qwen3_coder",
    "deepseek": "--tokenizer-mode deepseek_v32 --reasoning-parser deepseek_v3 --tool-call-parser deepseek_v32",
    "kimi": "--reasoning-parser kimi_k2 --tool-call-parser kimi_k2",
}
_OFFLINE = dict.fromkeys(("VLLM_NO_USAGE_STATS", "DO_NOT_TRACK", "HF_HUB_OFFLINE", "HF_HUB_DISABLE_TELEMETRY"), "1")
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "RAYON_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}


@dataclass(frozen=True)
class Vllm:
    url: str
    folder: Path
    family: str

    def script(self, **changes: object) -> None:
        """Sets what the model does from the next request on. By default it thinks for 2,400 tokens, then writes."""
        settings = {"family": self.family, "tool": WRITE.name, "arguments": WRITE.arguments}
        settings |= {"thought_characters": 12_000, "answer_characters": 0, "results_before_call": 0}
        (self.folder / "script.json").write_text(json.dumps(settings | changes))
        (self.folder / "prompts.jsonl").write_text("")

    def prompts(self) -> list[dict]:
        """What has reached the model since the script was set."""
        return [json.loads(line) for line in (self.folder / "prompts.jsonl").read_text().splitlines()]

    def get(self, path: str) -> str:
        with urllib.request.urlopen(self.url + path, timeout=10) as reply:
            return reply.read().decode()

    def text_for(self, request: dict) -> str:
        body = json.dumps(request).encode()
        asking = urllib.request.Request(self.url + PATHS["chat"], body, {"Content-Type": "application/json"})
        with urllib.request.urlopen(asking, timeout=60) as reply:
            return json.load(reply)["choices"][0]["message"]["content"]

    def tokens_generated(self) -> int:
        return int(float(re.findall(r"^vllm:generation_tokens_total\S* (\S+)", self.get("/metrics"), re.MULTILINE)[0]))


@contextmanager
def serve(
    folder: Path, *options: str, family: str = "qwen", template: Path | None = None, **env: str
) -> Iterator[Vllm]:
    tools, port = installs.vllm(), free_port()
    env |= _OFFLINE | _ONE_THREAD | {"HOME": str(folder), "PATH": "/usr/bin:/bin", "VLLM_HOST_IP": "127.0.0.1"}
    env |= {"PYTHONPATH": f"{PARTS}:{folder}", "PYTHONPYCACHEPREFIX": str(tools / "bytecode")}
    env |= {"VLLM_CACHE_ROOT": str(tools / "cache")}
    (folder / "prose.py").symlink_to(PARTS.with_name("prose.py"))
    writer = [tools / "bin/python", PARTS / "script.py", folder, family, template or PARTS / "think.jinja"]
    subprocess.run(writer, env=env, check=True)
    command = [tools / "bin/vllm", "serve", folder, "--served-model-name", "scripted", "demo-model"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--max-model-len", "131072", "--enable-auto-tool-choice"]
    command += ["--distributed-executor-backend", "engine.ScriptedExecutor", "--no-async-scheduling", "--enforce-eager"]
    with (folder / "vllm.log").open("wb") as log:
        process = subprocess.Popen([*command, *_PARSERS[family].split(), *options], env=env, stdout=log, stderr=log)
    server = Vllm(f"http://127.0.0.1:{port}", folder, family)
    try:
        server.script()
        wait_until_ready(lambda: server.get("/v1/models"), process, folder / "vllm.log", _START_SECONDS)
        yield server
    finally:
        end_process_tree(process.pid, grace_seconds=0)
        process.wait()
