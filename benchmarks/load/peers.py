"""The proxies that midthought is compared with, installed once into a cache."""

import getpass
import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from benchmarks.load.client import KEY
from benchmarks.load.processes import Server, started
from tests.real.rig.installs import by_commands, nginx_program, their_python

# With the version of @hono/node-server that it would choose itself, every stream fails.
_PORTKEY = ("@portkey-ai/gateway@1.15.2", "@hono/node-server@1.13.8", "@hono/node-ws@1.2.0", "hono@4.9.7")
_LITELLM = "litellm[proxy]==1.108.22"
_LITELLM_OFFLINE = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES")
_NGINX = """
daemon off; master_process off; user {user}; pid {home}/nginx.pid; error_log stderr;
events {{ worker_connections 8192; }}
http {{
  access_log off; client_body_buffer_size 1m;
  client_body_temp_path {home}; proxy_temp_path {home}; fastcgi_temp_path {home};
  uwsgi_temp_path {home}; scgi_temp_path {home};
  {site}
}}
"""
_PLAIN_SITE = """
upstream model {{ server {upstream}; keepalive 128; }}
server {{
  listen 127.0.0.1:{port} backlog=4096; client_max_body_size 64m;
  location / {{ proxy_pass http://model; proxy_http_version 1.1; proxy_set_header Connection ""; proxy_buffering off; }}
}}
"""
# Portkey has no option for the address that it listens on.
_LOOPBACK_ONLY = """
const { prototype } = require("net").Server, listen = prototype.listen;
prototype.listen = function (port, _host, ready) { return listen.call(this, port, "127.0.0.1", ready); };
"""


def nginx_command(site: str, home: Path) -> tuple[object, ...]:
    (home / "nginx.conf").write_text(_NGINX.format(user=getpass.getuser(), home=home, site=site))
    return nginx_program(), "-p", home, "-e", "stderr", "-c", home / "nginx.conf"


def _portkey_folder() -> Path:
    flags = ("--prefix", ".", "--ignore-scripts", "--no-audit", "--no-fund", "--no-package-lock")
    return by_commands("portkey", _PORTKEY, ("npm", "install", *flags, *_PORTKEY))


def _litellm_folder() -> Path:
    return by_commands(
        "litellm", (_LITELLM,), (their_python(), "-m", "venv", "."), ("bin/pip", "install", "-q", _LITELLM)
    )


def nginx(upstream: str) -> AbstractContextManager[Server]:
    place = upstream.removeprefix("http://")
    return started(lambda port, home: nginx_command(_PLAIN_SITE.format(upstream=place, port=port), home))


@contextmanager
def portkey(upstream: str) -> Iterator[Server]:
    def command(port: int, home: Path) -> tuple[object, ...]:
        (home / "loopback.cjs").write_text(_LOOPBACK_ONLY)
        program = _portkey_folder() / "node_modules/@portkey-ai/gateway/build/start-server.js"
        return "node", "--require", home / "loopback.cjs", program, "--headless", f"--port={port}"

    with started(command, NODE_ENV="production") as server:
        server.headers = lambda wire: {
            "x-portkey-provider": "anthropic" if wire == "messages" else "openai",
            "x-portkey-custom-host": f"{upstream}/v1",
        }
        yield server


def litellm(upstream: str) -> AbstractContextManager[Server]:
    def route(wire: str) -> dict:
        model, base = (
            (f"anthropic/load-{wire}", upstream) if wire == "messages" else (f"openai/load-{wire}", f"{upstream}/v1")
        )
        return {"model_name": f"load-{wire}", "litellm_params": {"model": model, "api_base": base, "api_key": "none"}}

    def command(port: int, home: Path) -> tuple[object, ...]:
        config = {"model_list": [route(wire) for wire in ("chat", "messages", "responses")]}
        (home / "litellm.yaml").write_text(json.dumps(config | {"litellm_settings": {"telemetry": False}}))
        return (
            _litellm_folder() / "bin/litellm",
            "--config",
            home / "litellm.yaml",
            "--host",
            "127.0.0.1",
            "--port",
            port,
        )

    offline = {f"LITELLM_LOCAL_{name}": "True" for name in _LITELLM_OFFLINE}
    return started(command, LITELLM_MASTER_KEY=KEY, LITELLM_MODE="PRODUCTION", LITELLM_LOG="ERROR", **offline)


PEERS = {"nginx": (nginx_program, nginx), "portkey": (_portkey_folder, portkey), "litellm": (_litellm_folder, litellm)}
"""How to install each, and how to start it."""
