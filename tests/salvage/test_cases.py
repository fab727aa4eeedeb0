"""Each model-written case gives exactly its expected tree, through `git apply`, however its files are saved."""

import re
import shutil
import subprocess

import pytest

from midthought.salvage import salvage
from tests.salvage.bundles import load_cases, read_tree, write_tree

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")

CASES = {case.name: case for case in load_cases()}
SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "no-final-newline": lambda text: text.removesuffix("\n"),
}


def patched(thought, files, root):
    result = salvage(thought, write_tree(root, files))
    assert read_tree(root) == files
    if result.patch:
        subprocess.run(["git", "apply", "--whitespace=nowarn"], cwd=root, input=result.patch, check=True)
    return read_tree(root)


@pytest.mark.parametrize("name", CASES)
def test_case(name, tmp_path):
    case = CASES[name]
    assert patched(case.thought, case.before, tmp_path) == case.after


@pytest.mark.parametrize("form", SAVED_AS)
def test_changed_files_keep_their_form(form, tmp_path):
    for number, case in enumerate(CASES.values()):
        before = {path: SAVED_AS[form](text) for path, text in case.before.items()}
        after = {path: SAVED_AS[form](text) if path in before else text for path, text in case.after.items()}
        assert patched(case.thought, before, tmp_path / str(number)) == after, case.name


def test_a_thought_with_crlf_gives_the_same_files(tmp_path):
    for number, case in enumerate(CASES.values()):
        result = salvage(case.thought.replace("\n", "\r\n"), write_tree(tmp_path / str(number), case.before))
        assert case.before | {each.path: each.after.decode() for each in result.changes} == case.after, case.name


@pytest.mark.parametrize("step", ["\t", "  "])
@pytest.mark.parametrize(
    "name", ["whole-solutions/python-stock", "rust/variant-arm-method-and-test", "java/overload-field-and-new-class"]
)
def test_indentation_follows_the_file(name, step, tmp_path):
    case = CASES[name]

    def restyled(files):
        return {
            path: re.sub(r"(?m)^(?:    )+", lambda found: step * (len(found[0]) // 4), text)
            if path in case.before and not path.endswith(".md")
            else text
            for path, text in files.items()
        }

    assert patched(case.thought, restyled(case.before), tmp_path) == restyled(case.after)


def test_untouched_lines_keep_their_bytes(tmp_path):
    before = "# caf\udce9\r\n\x0c\ndef one():\n    return 1\r\n"
    thought = "```python\ndef two():\n    return 2\n```\nThis goes in a.py, at the end."
    assert patched(thought, {"a.py": before}, tmp_path) == {"a.py": before + "\n\ndef two():\n    return 2\n"}


def test_the_patch_applies_in_a_subfolder_of_a_git_tree(tmp_path):
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    case = CASES["python/same-method-in-two-classes"]
    before, after = ({f"my code/{path}": text for path, text in each.items()} for each in (case.before, case.after))
    assert patched(case.thought, before, tmp_path / "service") == after


def test_files_that_git_ignores_are_not_candidates(tmp_path):
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    case = CASES["python/same-method-in-two-classes"]
    copies = {"build/io_.py": case.before["io_.py"], ".gitignore": "build/\n"}
    assert patched(case.thought, case.before | copies, tmp_path) == case.after | copies


def test_every_block_is_accounted_for(tmp_path):
    case = CASES["whole-solutions/go-ledger"]
    result = salvage(case.thought, write_tree(tmp_path, case.before))
    assert [getattr(each, "path", None) or each.reason for each in result.blocks] == [
        *("quotation", "abandoned", "abandoned", "abandoned", "superseded"),
        *("README.md", "ledger/transfer.go", "ledger/errors.go", "ledger/service.go", "ledger/service.go"),
        *("ledger/audit.go", "ledger/audit.go", "cut"),
    ]


def test_a_second_run_changes_nothing(tmp_path):
    trees = ((case, write_tree(tmp_path / str(number), case.after)) for number, case in enumerate(CASES.values()))
    assert [case.name for case, root in trees if salvage(case.thought, root).patch] == []


def method(number, extra=""):
    return f"    def step_{number}(self, x):\n        x = check(x)\n{extra}        return x + {number}\n"


def test_blocks_find_their_places_in_a_long_file(tmp_path):
    def module(changed):
        methods = (method(number, "        x -= 1\n" if number in changed else "") for number in range(400))
        return "class Steps:\n" + "\n".join(methods)

    snippet = method(200, "        x -= 1\n").partition("\n")[2]
    blocks = [snippet, method(7, "        x -= 2\n"), method(7, "        x -= 1\n"), method(399, "        x -= 1\n")]
    blocks.append("x = check(x, strict=True)\n")  # this fits every method
    thought = "".join(f"In steps.py:\n\n```python\n{block}```\n\n" for block in blocks)
    assert patched(thought, {"steps.py": module(())}, tmp_path) == {"steps.py": module((7, 200, 399))}
