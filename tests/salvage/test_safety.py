"""A thought is untrusted, and a wrong patch is worse than none."""

import ast
import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from midthought.base.errors import UsageError
from midthought.salvage import Change, salvage
from midthought.salvage.output.apply import apply
from tests.salvage.bundles import load_cases, read_tree, write_tree

CASES = load_cases()
PYTHON_CASES = [case for case in CASES if any(path.endswith(".py") for path in case.before)]
MODULE = "".join(f"def step_{number}(value):\n    return value + {number}\n\n\n" for number in range(8)).rstrip() + "\n"
PARTS = [
    "..",
    ".",
    ".git",
    ".GIT",
    ".git.",
    "git~1",
    "link",
    "meta",
    "src",
    "new",
    "",
    "~",
    "C:",
    "a.py",
    "\x1b[2J",
    " ",
]


def write_call(path, content="x = 1\n"):
    return json.dumps({"path": path, "content": content}) + "\n\nDone."


@pytest.fixture(scope="module")
def trap(tmp_path_factory):
    """A repository with links that lead outside it and into its .git."""
    outside = write_tree(tmp_path_factory.mktemp("outside"), {"a.py": "secret = 1\n"})
    root = write_tree(outside / "repo", {"src/a.py": "x = 0\n", ".git/config": ""})
    (root / "link").symlink_to(outside)
    (root / "meta").symlink_to(root / ".git")
    (root / "a.py").symlink_to(outside / "a.py")
    return root


@settings(max_examples=150)
@given(
    st.lists(st.sampled_from(PARTS), max_size=3),
    st.sampled_from("/\\"),
    st.sampled_from(["a.py", "b.py"]),
    st.integers(0, 2),
)
def test_no_path_leaves_the_repository_or_enters_git(trap, folders, separator, name, habit):
    path = separator.join([*folders, name])
    block = "```python\nimport os\n\n\ndef run():\n    return os.sep\n```\n\nDone."
    thought = [write_call(path), f"Create {path}:\n\n{block}", block.replace("python\n", f"python\n# {path}\n")][habit]
    for change in salvage(thought, trap).changes:
        file = trap / change.path
        assert file.resolve() == file and file.is_relative_to(trap) and change.path.isprintable()
        assert not {part.lower().rstrip(".") for part in change.path.split("/")} & {".git", "git~1"}


@pytest.mark.parametrize(
    ("path", "why"),
    [
        ("../a.py", "outside the repository"),
        ("/etc/profile.d/x.sh", "outside the repository"),
        (".git/hooks/pre-commit", "inside .git"),
        ("link/b.py", "symbolic link"),
        ("a.py", "symbolic link"),
        ("src/a.py/b.py", "through a file"),
    ],
)
def test_a_refused_path_is_listed_with_its_reason(trap, path, why):
    result = salvage(write_call(path), trap)
    assert result.patch == b""
    assert why in result.unplaced[0].why


@st.composite
def damaged(draw, cases):
    """A case whose thought has lost, swapped or shifted some lines, and may be cut anywhere."""
    case = draw(st.sampled_from(cases))
    lines = case.thought.split("\n")
    rows = st.integers(0, len(lines) - 1)
    for one, other, harm in draw(st.lists(st.tuples(rows, rows, st.integers(0, 4)), min_size=1, max_size=4)):
        lines[one] = ["", lines[other], "  " + lines[one], "    ...", lines[one][: other % 20]][harm]
    thought = "\n".join(lines)
    return case, thought[: draw(st.none() | st.integers(0, len(thought)))]


def salvaged(case, thought):
    with tempfile.TemporaryDirectory() as folder:
        return salvage(thought, write_tree(Path(folder), case.before))


@settings(max_examples=120)
@given(damaged(PYTHON_CASES))
def test_python_that_parsed_still_parses(example):
    for change in salvaged(*example).changes:
        if change.path.endswith(".py"):
            ast.parse(change.after)


@settings(max_examples=150)
@given(damaged(CASES))
def test_brackets_stay_balanced_and_each_block_is_reported_once(example):
    result = salvaged(*example)
    assert [each.block for each in result.blocks] == list(range(1, len(result.blocks) + 1))
    assert all(each.draft.complete for each in result.placements)
    for change in result.changes:
        if change.path.endswith((".java", ".c", ".ts")) and b"//" not in change.after:
            assert change.after.count(b"{") == change.after.count(b"}")


@settings(max_examples=120)
@given(
    st.sampled_from([each for case in CASES for each in case.before.items()]), st.integers(0, 40), st.integers(1, 12)
)
def test_a_quotation_is_never_a_patch(file, start, size):
    path, text = file
    lines = text.splitlines()
    excerpt = "\n".join(lines[start % len(lines) :][:size])
    with tempfile.TemporaryDirectory() as folder:
        assert (
            salvage(f"In {path}:\n\n````\n{excerpt}\n````\n\nSo.", write_tree(Path(folder), {path: text})).patch == b""
        )


@pytest.mark.parametrize(
    "thought",
    [
        write_call("steps.py", "def step_3(value):\n    return -value\n"),
        "The full file steps.py:\n\n```python\ndef step_3(value):\n    return -value\n```\n",
        "```python\n# steps.py\n# ... existing code ...\n\ndef step_3(value):\n    return -value\n```\n",
    ],
)
def test_a_fragment_never_replaces_a_file(thought, tmp_path):
    (change,) = salvage(thought, write_tree(tmp_path, {"steps.py": MODULE})).changes
    assert change.after.decode() == MODULE.replace("value + 3", "-value")


@pytest.mark.parametrize("content", ["\0\1\2", "x = 1\n" * 200_000])
def test_binary_and_huge_files_are_left_alone(content, tmp_path):
    result = salvage(write_call("a.py"), write_tree(tmp_path, {"a.py": content}))
    assert "not a readable text file" in result.unplaced[0].why


def test_files_written_after_the_cut_are_listed_and_not_patched(tmp_path):
    thought = write_call("a.py") + "\n" + write_call("src/b.py") + "\n" + write_call("c.py")
    result = salvage(thought, write_tree(tmp_path, {"a.py": "x = 0\n"}), written_later=["/box/a.py", "/box/src/b.py"])
    assert [each.path for each in result.changes] == ["c.py"]
    assert [each.reason for each in result.unplaced] == ["written_later"] * 2


def test_a_failed_write_undoes_the_others(tmp_path):
    files = {"a.py": "old\n", "z.py": "edited meanwhile\n"}
    changes = [Change("a.py", b"old\n", b"new\n"), Change("m/n/b.py", None, b"b\n"), Change("z.py", b"old\n", b"new\n")]
    with pytest.raises(UsageError, match="Nothing was written"):
        apply(changes, write_tree(tmp_path, files))
    assert read_tree(tmp_path) == files
    assert sorted(each.name for each in tmp_path.iterdir()) == ["a.py", "z.py"]


@pytest.mark.parametrize(
    "thought", ["a" * 2_000_001, "".join(f"```\nx = {n}\n```\n" for n in range(501))], ids=["long", "blocks"]
)
def test_a_thought_past_the_limits_is_refused(thought, tmp_path):
    with pytest.raises(UsageError, match="Pass the part"):
        salvage(thought, tmp_path)
