"""`python -m tests.fuzz TARGET SECONDS`, with atheris installed. A crash is saved in findings/, where it is a test."""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["midthought"]):
    from tests.fuzz.targets import TARGETS

name, seconds = sys.argv[1:]
target, seeds = TARGETS[name]
with tempfile.TemporaryDirectory() as corpus:
    for number, seed in enumerate(seeds()):
        Path(corpus, str(number)).write_bytes(seed)
    findings = Path(__file__).with_name("findings")
    findings.mkdir(exist_ok=True)
    atheris.Setup(
        [sys.argv[0], corpus, f"-max_total_time={seconds}", "-timeout=10", f"-artifact_prefix={findings}/{name}-"],
        target,
    )
    atheris.Fuzz()
