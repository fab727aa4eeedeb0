"""Generated text in the shapes that a detector must stop, and in those that it must pass."""

import base64
import itertools
import json
import random
import re
from collections.abc import Callable

from midthought.testing.sentences import prose

NAMES = sorted({word for word in prose(5000).split() if word.isalpha() and word.islower() and len(word) > 3})
PEOPLE = [name.title() for name in NAMES]
SENTENCE = "Wait, I should check the offset again. The offset looks right, but the cursor may be stale.\n\n"
ARGUMENTS = (
    "But what if two transfers run at once and each holds the lock that the other one wants?",
    "They would wait for each other, unless the smaller account is always locked first.",
    "We sort the accounts before we lock them, so that should never happen.",
    "Hmm, but the test still hangs, so something must be waiting for a lock.",
    "Let me think about the order of the two locks once more.",
)
CHINESE_ARGUMENTS = (
    "但是如果两笔转账同时进行并且各自拿着对方需要的那把锁会怎么样呢。",
    "除非总是先锁编号较小的那个账户否则它们就会一直互相等待下去。",
    "我们在加锁之前已经给账户排过序了所以这种情况应该不会发生。",
    "可是测试仍然卡住不动说明一定还有什么东西在等待某一把锁。",
)
# Each `{a|b}` is a choice, so that the same points are made in ever new sentences.
WORDINGS = (
    "{Perhaps|Maybe|I suspect that|It could be that} the {worker|consumer|background job} {exits|stops|quits} "
    "{before|ahead of} the {last|final} {message|item} {is handled|gets processed|has been read}.",
    "{But|Yet|Still,|Then again,} we {join|wait for|block on} {it|that thread} {at shutdown|when closing|on the way "
    "out}, {so|and therefore|which means} {nothing|no work} {should|can|ought to} {be lost|go missing|vanish}.",
    "The {log|output|trace} {shows|reports|lists} {one fewer|a missing} {entry|record} {than expected|every time|on "
    "each run}, {however|though|even so}.",
    "{Let me|I should|I need to|I had better} {look at|reread|go over|check} {the queue|how it drains|the shutdown "
    "path} {again|once more|one more time}, {to be sure|just in case|for certainty}.",
    "{If|Assuming|Supposing} the {sentinel|stop marker} {really|truly} {comes|arrives|is sent} last, {everything|all "
    "the rest} {must|has to|would} {be done|finish|complete} {first|earlier|by then}.",
)
CHINESE_WORDINGS = (
    "{也许|可能|我怀疑}{后台线程|消费者}在{最后一条消息|队列清空}之前就{退出了|停止了|结束了}。",
    "{但是|不过|然而}我们在{关闭|退出}的时候{等待了它|调用了等待}{所以|因此}{不应该|不可能}{丢失数据|漏掉任务}。",
    "{日志|输出}里{每次|总是}都{少了一条|缺少一行}{记录|结果}。",
    "{让我|我需要}{再看看|重新检查}{关闭的流程|队列的实现}{以防万一|确认一下}。",
)
FUNCTION = '''def merge(spans: list[Span], gap: int = {gap}) -> list[Span]:
    """Join the spans that touch or overlap, and return them in order."""
    merged: list[Span] = []
    for span in sorted(spans, key=lambda span: span.{key}):
        # A span that starts inside the last one only makes it longer.
        if merged and span.start <= merged[-1].end + gap:
            merged[-1] = Span(merged[-1].start, max(merged[-1].end, span.end))
        else:
            merged.append(span)
    return merged
'''

Row = Callable[[int, random.Random], str]


def rows(count: int, row: Row) -> str:
    rng = random.Random(count)
    return "".join(row(number, rng) for number in range(1, count + 1))


def script(first: int, last: int, word_length: int, space: str, words: int = 6000) -> str:
    """Healthy text in the alphabet between two code points. As in a language, a few words are very common."""
    rng = random.Random(first)
    lengths = (rng.randint(1, 2 * word_length) for _ in range(800))
    vocabulary = ["".join(chr(rng.randint(first, last)) for _ in range(length)) for length in lengths]
    return space.join(rng.choices(vocabulary, [1 / rank for rank in range(1, 801)], k=words))


def drafts(fence: str, remark_tokens: int) -> str:
    def draft(number: int, rng: random.Random) -> str:
        code = FUNCTION.format(gap=number, key=rng.choice(("start", "end")))
        return f"{prose(remark_tokens, seed=number)}\n\nDraft {number}:\n\n{fence}\n{code}{fence}\n\n"

    return rows(8, draft)


def near_copies(passage: str, copies: int) -> str:
    """Each copy has a hesitation in another place."""

    def copy(number: int, _: random.Random) -> str:
        at = passage.index(" ", number * len(passage) // (copies + 1))
        return f"{passage[:at]} (hmm, wait){passage[at:]}"

    return rows(copies, copy)


def reworded(wordings: tuple[str, ...], space: str, sentences: int) -> str:
    def sentence(_: int, rng: random.Random) -> str:
        return re.sub(r"{(.*?)}", lambda choices: rng.choice(choices[1].split("|")), rng.choice(wordings)) + space

    return rows(sentences, sentence)


def _name(rng: random.Random) -> str:
    return "_".join(rng.sample(NAMES, 2))


def _diff(number: int, rng: random.Random) -> str:
    path, call = f"src/{_name(rng)}.py", _name(rng)
    return (
        f"--- a/{path}\n+++ b/{path}\n@@ -{number},3 +{number},3 @@\n     with self._lock:\n"
        f"-        result = self.client.{call}(request, timeout=DEFAULT_TIMEOUT)\n"
        f"+        result = await self.client.{call}(request, timeout=DEFAULT_TIMEOUT)\n"
    )


def _go_case(number: int, rng: random.Random) -> str:
    return f'\t{{\n\t\tname: "case {number}",\n\t\tinput: []int{{{rng.randrange(99)}}},\n\t\twantErr: false,\n\t}},\n'


HEALTHY = {
    "table of numbers": rows(400, lambda n, rng: f"| {n} | {rng.random():.3f} | {rng.randrange(999)} ms | ok |\n"),
    "table of words": rows(200, lambda n, rng: f"| {_name(rng)} | not supported | yes | same as the default |\n"),
    "numbered tests": rows(400, lambda n, _: f"tests/test_parser.py::test_case_{n} PASSED\n"),
    "named tests": rows(300, lambda _, rng: f"tests/unit/storage/test_ledger.py::TestLedger::test_{_name(rng)} ok\n"),
    "test results": rows(300, lambda n, _: f"Test {n}: passed\n"),
    "go test results": rows(200, lambda n, _: f"=== RUN   TestMerge/case_{n}\n--- PASS: TestMerge/case_{n} (0.00s)\n"),
    "test plan": rows(120, lambda n, rng: f"- test_{_name(rng)}: checks that the {rng.choice(NAMES)} is kept\n"),
    "assertions": rows(300, lambda n, _: f"    assert square({n}) == {n * n}\n"),
    "go cases": rows(100, _go_case),
    "csv": rows(600, lambda n, rng: f"{n},2024-03-{rng.randint(10, 28)},{rng.random() * 100:.2f},true\n"),
    "json": json.dumps([{"id": n, "name": f"user {n}", "active": True, "tags": []} for n in range(200)], indent=2),
    "log": rows(
        150, lambda n, rng: f"12:00:{n % 60:02} INFO worker[{n % 4}] request_id={rng.getrandbits(32):x} done\n"
    ),
    "bit matrix": rows(80, lambda _, rng: " ".join(rng.choices("01", k=40)) + "\n"),
    "empty board": rows(20, lambda *_: ". " * 20 + "\n"),
    "zeroed array": "[" + "0, " * 512 + "]",
    "base64": base64.b64encode(random.Random(0).randbytes(20_000)).decode(),
    "diff": rows(40, _diff),
    "deep indentation": rows(200, lambda n, rng: " " * (60 + n % 5 * 4) + f"{_name(rng)}()\n"),
    "worked cases": rows(25, lambda n, _: f"For n = {n}, the sum is {n * (n + 1) // 2}, which matches the formula.\n"),
    "eight drafts": drafts("```", 60),
    "eight drafts with no remarks": drafts("```", 0),
    "eight drafts with no fences": drafts("", 15),
    "a file of similar functions": "```python\n" + rows(30, lambda n, _: FUNCTION.format(gap=n, key="end")) + "```\n",
    "a passage quoted three times": rows(3, lambda n, _: prose(30, seed=n) + prose(600, seed=9)),
    "a long passage restated once": near_copies(prose(1600, seed=9), 2),
    "a long function copied with few changes": "```python\n"
    + near_copies(rows(6, lambda n, _: FUNCTION.format(gap=n, key="end")), 5)
    + "```\n",
    "ids up to 500": rows(500, lambda n, _: f"{n}, "),
    "primes": "".join(f"{n}, " for n in range(2, 9000) if all(n % each for each in range(2, int(n**0.5) + 1))),
    "a path that grows": rows(
        60, lambda n, _: ">".join(chr(65 + at % 26) + chr(97 + at // 3) for at in range(n)) + "\n"
    ),
    "sentences from a small vocabulary": rows(400, lambda _, rng: " ".join(rng.sample(NAMES[:70], 12)) + ". "),
    "short facts about pairs": rows(300, lambda _, rng: "{} is older than {}.\n".format(*rng.sample(PEOPLE, 2))),
    "a chain of names": rows(300, lambda _, rng: f"so on to {rng.choice(PEOPLE)} -> ... -> "),
    "chinese": script(0x4E00, 0x5FFF, 1, ""),
    "russian": script(0x430, 0x44F, 5, " "),
    "thai": script(0xE01, 0xE2E, 3, ""),
}

VERBATIM_UNITS = {
    "one character": "!",
    "no spaces": "00-",
    "one word": "the ",
    "sentence": SENTENCE,
    "chinese": CHINESE_ARGUMENTS[0],
    "emoji": "\N{THINKING FACE}\N{ELECTRIC LIGHT BULB}",
    "lone surrogate": "so \ud83d then ",
    "line of code": "    total += weights[index]\n",
    "fenced function": "```python\n" + FUNCTION.format(gap=0, key="start") + "```\n",
    "data with a run inside": "0" * 900 + "1" + "0" * 50 + "2",
    "long paragraph": prose(400, seed=7)[:999] + "\n",
}

LOOSE_LOOPS = {
    "whitespace": rows(4000, lambda _, rng: rng.choice(" \n\t") * rng.randint(1, 5)),
    "counter": rows(200, lambda n, _: f"{n}. Press the button again, and the total becomes {3 * n}.\n"),
    "counter in one line": rows(200, lambda n, _: f"Then we try {n * 7}, which does not work either. "),
    "chinese counter": rows(400, lambda n, _: f"第{n}次尝试仍然没有成功所以我们再试一次。"),
    "bare counting": rows(2000, lambda n, _: f"{n}, "),
    "counting down in lines": rows(2000, lambda n, _: f"{9000 - 3 * n}\n"),
    "growing line": rows(150, lambda n, _: f"x = {'ab' * n}\n"),
    "growing string": rows(
        80, lambda n, _: f"Replace the ending, which gives '{'ab' * n}c'. Now apply the rule again. "
    ),
    "swapped word": rows(200, lambda _, rng: f"Wait, I'll check if I should mention {_name(rng)}. No.\nOkay, done.\n"),
    "swapped word in a short sentence": rows(900, lambda _, rng: f"Maybe it is {_name(rng).replace('_', '')}? No. "),
    "argued again": rows(150, lambda _, rng: rng.choice(ARGUMENTS) + rng.choice((" ", "\n\n"))),
    "argued again in chinese": rows(300, lambda _, rng: rng.choice(CHINESE_ARGUMENTS)),
}

# Work that the defaults take for a loop, and that the guard must let finish.
SLOW_WORK = {
    "a table of small values": rows(
        120, lambda n, rng: f"For row {n // 12} and column {n % 12}, the better neighbour is {rng.randrange(7)}.\n"
    ),
    "an automaton": rows(
        150, lambda _, rng: f"We read a {rng.randrange(2)}, so the machine moves to state {rng.randrange(5)}.\n"
    ),
    "every pair": rows(
        121, lambda n, _: f"Now I compare {NAMES[n // 11]} with {NAMES[n % 11]}, and they do not clash.\n"
    ),
    "a long checklist for each module": rows(7, lambda n, _: f"Now for module_{'abcdefgh'[n]}. {prose(400, seed=3)}\n"),
    "an essay drafted three times": near_copies(prose(700, seed=4), 3),
    "a short question about each word": rows(300, lambda n, _: f"Is {NAMES[n % 97]}{NAMES[n % 5]} taken? No.\n"),
    "every order of five": "".join(
        f"Try {', then '.join(order)}. That fails.\n" for order in itertools.permutations(PEOPLE[:5])
    ),
    "ids up to 1,500": rows(1500, lambda n, _: f"{n}, "),
}
