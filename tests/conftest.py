import os

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
pytest.register_assert_rewrite("tests.support")


@pytest.fixture(autouse=True)
def private_home(request, tmp_path_factory, monkeypatch):
    """No test sees the user's own journal, settings or sessions."""
    if "real" in request.path.parts[-2:]:
        return  # that suite builds a clean environment for each process
    for name in [name for name in os.environ if name.startswith(("MIDTHOUGHT_", "XDG_"))]:
        monkeypatch.delenv(name)
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("MIDTHOUGHT_HOME", str(home / "midthought"))
