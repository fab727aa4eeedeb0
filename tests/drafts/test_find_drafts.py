import json
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from midthought.core.drafts import Edit, find_drafts, holds_code

FUNCTION = "def add(a, b):\n    return a + b\n"
SECTION = "## Use\n\n```sh\nrun\n```\n\nThat is all.\n"
SCRAPS = [
    *("```", "```python", "````", "~~~", "```diff", "```markdown", "\n", "\n", "\n\n", "\r\n", "    ", "Words.", ":"),
    *("def f():", "func f() {", "}", "# a.py", '{"path": "a.py", ', '"content": "x"}', "<path>", "</path>", "+x", "-y"),
    *("<<<<<<< SEARCH", "=======", ">>>>>>> REPLACE", "--- a/a.py", "+++ b/a.py", "@@", "cat > a.py <<EOF", "EOF"),
    *("*** Begin Patch", "*** End Patch", 'edit(path="a"', ")", '"""', "\ud83d", "\0"),
]


@pytest.mark.parametrize(
    "thought",
    [
        f"So:\n```python\n{FUNCTION}```\nDone.",
        f"So:\n~~~py\n{FUNCTION}~~~\nDone.",
        f"So: ```python\n{FUNCTION}```\nDone.",
        f"So:\r\n```\r\n{FUNCTION}```\r\nDone.",
        "1. So:\n   ```python\n   def add(a, b):\n       return a + b\n   ```\n2. Done.",
        f"Something like\n{FUNCTION}\nThat adds them.",
    ],
)
def test_a_block_is_found_however_it_is_set_off(thought):
    (draft,) = find_drafts(thought)
    assert (draft.language, draft.text, draft.title, draft.complete) == ("python", FUNCTION, "add", True)
    assert "return a + b" in thought[draft.start : draft.end]
    assert holds_code(thought)


@pytest.mark.parametrize("fence", ["```", "````"])
def test_fences_nest(fence):
    drafts = find_drafts(f"{fence}markdown\n{SECTION}{fence}\nThen:\n```python\n{FUNCTION}```\n")
    assert [draft.text for draft in drafts] == [SECTION, FUNCTION]


def test_a_fence_in_a_docstring_is_text():
    code = 'def f():\n    """\n    ```python\n    f()\n    ```\n    """\n'
    assert [draft.text for draft in find_drafts(f"```python\n{code}```\n")] == [code]


def test_a_forgotten_fence_does_not_swallow_the_next_block():
    drafts = find_drafts(f"```python\ndef add(\nNo, again:\n```python\n{FUNCTION}```\n")
    assert [(draft.complete, draft.title) for draft in drafts] == [(False, "add"), (True, "add")]


@pytest.mark.parametrize(
    "thought",
    [
        f"```python src/a.py\n{FUNCTION}```\n",
        f"```python:src/a.py\n{FUNCTION}```\n",
        f"```\n# File: src/a.py\n{FUNCTION}```\n",
        f"```sh\ncat > src/a.py <<'EOF'\n{FUNCTION}EOF\n```\n",
        json.dumps({"name": "Write", "input": {"file_path": "src/a.py", "content": FUNCTION}}),
        f'<parameter name="path">src/a.py</parameter>\n<parameter name="content">{FUNCTION}\n</parameter>',
        f"<arg_key>path</arg_key><arg_value>src/a.py</arg_value><arg_key>content</arg_key><arg_value>{FUNCTION}\n</arg_value>",
        f'write_file(path="src/a.py", content="""{FUNCTION}""")',
        "--- /dev/null\n+++ b/src/a.py\n@@ -0,0 +1,9 @@\n+def add(a, b):\n+    return a + b\n\nDone.",
    ],
)
def test_a_block_can_name_its_file(thought):
    (draft,) = find_drafts(thought)
    assert (draft.path, draft.title, draft.language, draft.text) == ("src/a.py", "src/a.py", "python", FUNCTION)


@pytest.mark.parametrize(
    "text",
    [
        "@@ -1 +1 @@\n-x = 1\n+x = 2\n",
        "<<<<<<< SEARCH\nx = 1\n=======\nx = 2\n>>>>>>> REPLACE\n",
        "# Before\nx = 1\n\n# After\nx = 2\n",
        json.dumps({"path": "a.py", "edits": [{"oldText": "x = 1\n", "newText": "x = 2\n"}]}) + "\n",
    ],
)
def test_edits_keep_both_sides(text):
    assert [draft.edits for draft in find_drafts(f"```\n{text}```\n")] == [(Edit("x = 1\n", "x = 2\n"),)]


@pytest.mark.parametrize(
    "thought",
    [
        f"```python\n{FUNCTION}",
        f"Like this:\n{FUNCTION}    + ",
        '{"path": "a.py", "content": "def add(a, b):\\n',
        f"cat > a.py <<EOF\n{FUNCTION}",
        "<path>a.py</path>\n<content>\ndef add(",
    ],
)
def test_the_interrupted_block_is_incomplete(thought):
    assert [draft.complete for draft in find_drafts(thought)] == [False]
    assert not holds_code(thought)


@pytest.mark.parametrize(
    "thought",
    [
        "The function add(a, b) is wrong.\nclass sizes vary.\nSteps:\n    read it\n    fix it\nDone.",
        "Run:\n```bash\nmake\nmake test\n```\n",
        "It printed:\n```\nFAILED one\nFAILED two\n```\n",
    ],
)
def test_prose_commands_and_output_are_not_worth_salvaging(thought):
    assert not holds_code(thought)


@settings(max_examples=400)
@given(st.lists(st.sampled_from(SCRAPS), max_size=30).map("".join))
def test_drafts_are_in_order_and_do_not_overlap(thought):
    spans = dict.fromkeys((draft.start, draft.end) for draft in find_drafts(thought))
    edges = [0, *(edge for span in spans for edge in span), len(thought)]
    assert edges == sorted(edges)


@given(
    st.lists(st.from_regex(r"( {4})?[a-z]{1,5} = [0-9(){}]{1,5}", fullmatch=True), min_size=1, max_size=5), st.data()
)
def test_a_cut_changes_only_the_last_block(lines, data):
    text = "\n".join(lines) + "\n"
    thought = f"First:\n```go\n{text}```\nAgain:\n```go\n{text}```\n"
    end = data.draw(st.integers(thought.index("Again"), len(thought) - 2))
    assert [draft.text for draft in find_drafts(thought[:end]) if draft.complete] == [text]


def test_finding_drafts_loads_no_grammar():
    code = "import sys, midthought.drafts; sys.exit(any('tree_sitter' in name for name in sys.modules))"
    subprocess.run([sys.executable, "-c", code], check=True)
