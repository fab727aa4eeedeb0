"""A real Ollama on loopback, serving a scripted model."""

import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from midthought.base.system import end_process_tree
from tests.real.rig import installs
from tests.real.rig.gguf_model import ANSWER_SCENE, HANDED_BACK_SCENE, THOUGHT_SCENE
from tests.real.rig.llama import free_port
from tests.support.live import eventually

MODEL = "scripted"


def _padding(scene: int) -> str:
    return "<|pad|>" * (scene - ANSWER_SCENE)


# think.jinja as a Go template. Ollama learns the tags from the text around `.Thinking` and `.ToolCalls`.
# Like its own Qwen templates, this one closes a prefilled thought. It cannot search, so a long message is notes.
_TEMPLATE = """\
{{- $result := false }}{{ $notes := false }}
{{- range $i, $_ := .Messages }}
  {{- if eq .Role "tool" }}{{ $result = true }}{{ end }}
  {{- if and (gt (len .Content) 1000) (or (eq .Role "user") (gt (len (slice $.Messages $i)) 1)) }}
    {{- $notes = true }}
  {{- end }}
{{- end }}<|user|>
{{- if and .Tools (not $result) }}{{ if $notes }}HANDED_BACK{{ else }}THOUGHT{{ end }}{{ end }}<|assistant|>
{{- range $i, $_ := .Messages }}
  {{- if eq (len (slice $.Messages $i)) 1 }}
    {{- if eq .Role "assistant" }}
      {{- if .Thinking }}<think>{{ .Thinking }}</think>{{ end }}{{ .Content }}
      {{- if .ToolCalls }}<tool_call>
        {{- range .ToolCalls }}{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}{{ end -}}
      </tool_call>{{ end }}
    {{- else }}<think>{{ end }}
  {{- end }}
{{- end }}""".replace("HANDED_BACK", _padding(HANDED_BACK_SCENE)).replace("THOUGHT", _padding(THOUGHT_SCENE))


@contextmanager
def serve(model: Path, window: int) -> Iterator[str]:
    """Yields the URL. As with any fresh Ollama, the model is loaded by the first request."""
    port, folder, program = free_port(), model.parent, installs.ollama()
    env = {"HOME": str(folder), "OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_CONTEXT_LENGTH": str(window)}
    (folder / "Modelfile").write_text(f'FROM {model}\nPARAMETER num_thread 1\nTEMPLATE """{_TEMPLATE}"""\n')
    with (folder / "ollama.log").open("wb") as log:
        process = subprocess.Popen([program, "serve"], env=env | {"OLLAMA_NO_CLOUD": "1"}, stdout=log, stderr=log)
    try:
        eventually(lambda: _listens(port))
        subprocess.run([program, "create", MODEL], env=env, cwd=folder, check=True, capture_output=True)
        yield f"http://127.0.0.1:{port}"
    finally:
        end_process_tree(process.pid, grace_seconds=0)  # Each model runs in a child.
        process.wait()


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
