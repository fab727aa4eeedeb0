from pathlib import Path

import pytest

from tests.fuzz.targets import TARGETS


@pytest.mark.parametrize(
    "finding", sorted(Path(__file__).with_name("findings").iterdir()), ids=lambda path: path.name[:24]
)
def test_an_input_that_once_crashed_a_parser_no_longer_does(finding):
    target, _ = TARGETS[finding.name.partition("-")[0]]

    target(finding.read_bytes())
