"""Reads the words around a block: whether the model meant it, and where it said the block goes."""

import re
from collections import Counter
from collections.abc import Container
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Literal, NamedTuple

from midthought.core.drafts.names import paths_in
from midthought.salvage.code.lines import WORD, words


def _any_of(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{pattern})(?!\w)", re.IGNORECASE)


_QUOTES = _any_of(
    r"current(?:ly)?|original(?:ly)?|today|right now|looking at|look at|re-?read|already|as it (?:is|stands)"
    r"|(?:^|^the |, the |at the |is the |'s the |in the )existing"
    r"|(?:file|code|it|function|method) (?:has|says|reads|contains|does)(?! to\b)|old (?:code|version)|^before(?=:)"
)
_CHANGES = _any_of(
    r"add(?:s|ing)?|append|insert|change[sd]?|replac\w+|rewrit\w+|write|updat\w+|modif\w+|fix(?:ed)?|becomes?|new|final"
    r"|corrected|refactor\w*|restructure|simplify|remov\w+|delet\w+|drop|extend|make|should|gets|needs?|edit|break"
    r"|create|implement|wrap|rename|reformat|must|ha(?:s|ve) to|design|build|give|put|use|register|move|goes"
)
_LABELS = _any_of(
    r"^(?:(?:and|then|now|next),? )?(?:in|for|on|the|an?)|^(?:and|then|now|next)|one more|another|my"
    r"|try|attempt|draft|version|better|again|rather|struct|handler|implementation|tests?|imports?"
)
_STATES = _any_of(r"(?<!\bhere )(?:is|are)|was|were|has|had|does|did|says|said|looks?|would|like")
_REWRITES = _any_of(r"rewrit\w+|replac\w+|refactor\w*|restructur\w+")
_REARRANGES = _any_of(r"remov\w+|delet\w+|drop\w*|without|reorder\w*|swap\w*|move|break|reformat|becomes")
_ADDS = _any_of(r"add(?:s|ing)?|append|insert|one more|another|new|extra|overload|register")
_SUBSTITUTES = _any_of(r"replac\w+|instead|rather|change[sd]?|rewrit\w+|new (?:version|code|body|logic)")
_ADDS_TO = _any_of(r"(?:add|append)\b.{0,80} to (?!a new)\S+|^in \S+")
_CREATES = _any_of(r"new|create|creating|write|put|goes in(?:to)?|lives in|its own|add an? (?:\w+ )?(?:file|module)")
_REPLACES = re.compile(
    r"(?:\b(?:with|to|into|becomes?|after|new|should be|instead|fix(?:ed)?|replacement)\b|→|->)[^.]{0,25}$", re.I
)
_WHOLE = _any_of(r"(?:full|whole|entire|complete) (?:new |updated )?(?:file|contents?|rewrite)|from scratch|in full")
_TENTATIVE = _any_of(
    r"(?:I|we|one|you) (?:could|might)|alternatively|(?:one|another) (?:option|approach|way|idea|possibility)"
    r"|option \w|(?:approach|variant|alternative) [A-C1-3]|^[A-C](?=[:)])"
    r"|for (?:example|instance)|suppose|imagine|pseudo-?code|roughly|essentially|write (?:down|out what)"
    r"|what if|if (?:I|we)|if (?:it|this|that) (?:were|was|had)|maybe|perhaps|tempting"
)
_EXPERIMENT = _any_of(
    r"debug\w*|temporar\w+|throwaway|scratch (?:script|file|test)|repro(?:duc\w+)?|experiment"
    r"|quick (?:script|check|test)"
    r"|to (?:see|confirm|find out|understand|trace|inspect)|(?:let me|let's|I'll) (?:see|confirm|trace|verify)"
)
_REJECTS = _any_of(
    r"(?:^|(?<=[.!] ))(?:(?:hmm+|wait|actually|but|oh|ah)\W+){0,2}(?:no(?= ?[,.:;!—\u2013-])|nope|nah)"
    r"|(?:drop|skip|ignore|delete) (?:that|this|it)(?: \w+)?(?=[.,;:!]|$)"
    r"|scrap|scratch that|forget (?:it|that|the|about)|abandon|revert|undo|never ?mind|let's not|not worth"
    r"|overkill|over-?engineer\w+|bad idea|unnecessary|not needed|out of scope|second thoughts?|after all"
    r"|too (?:much|complex|complicated|invasive|clever|heavy|risky|slow)|(?:different|another) approach"
    r"|(?:that|this|it)(?:'s| is| was) (?:still |also |the )?wrong|instead(?=[.,:])"
    r"|(?:won't|wouldn't|can't|will not|doesn't|does not) (?:work|help)"
    r"|(?:don't|do not|won't) (?:need|want|do) (?:that|this|it)"
    r"|(?:leave|keep) [^.]{1,40} (?:alone|as is|as it (?:is|was))"
)
_DOUBTS = _any_of(r"but|(?:al)?though|however|hmm+|wait|oops|actually|if|whether|would")
_PLANS = _any_of(r"^(?:\w+, )?(?:let me|let's|I'll|I will)")
_APPROVES = _any_of(
    r"good|fine|ok(?:ay)?|yes|great|perfect|correct|works|clean(?:er)?|acceptable|done|keep (?:it|that|this)"
    r"|(?:let me|let's|I'll|I will)(?: now| just| also)? (?:write|edit|apply|implement|add|create|make|do|run|go with)"
)
_MOVES_ON = re.compile(r"^\W*(?:Now|Next|Finally)\b(?! that| I (?:see|real))|^#+ ", re.MULTILINE)
_ANCHOR = re.compile(
    r"\b(after|below|under|before|above|next to|between) (?:the )?(?:existing )?"
    r"(?:`([^`\n]{2,80})`|\"([^\"\n]{2,80})\"|([\w.]+))",
    re.IGNORECASE,
)
_PUTS_IT = _any_of(r"(?:add|put|place|insert) (?:it|this|them|these|that)|(?:it|this|that) goes")
_GOES_IN = re.compile(
    r"(?:^|(?<=\. )(?=it|that))"
    r"(?:(?:(?:this|that|it) )?(?:goes|belongs) in|(?:I'll )?(?:put|save) (?:this|that|it) \w+) \S+",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[A-Z`])|\n")
_HEADING = re.compile(r"^(?:#{1,6} |\*\*|=== ?|File: ).{1,200}$", re.MULTILINE)
_NEAR = 600
_LONGEST_LABEL = 10


class Anchor(NamedTuple):
    side: Literal["after", "before"]
    text: str


@dataclass(frozen=True)
class Prose:
    lead: str
    """All that was said since the block before."""
    sequel: str
    """All that is said until the next block."""

    @cached_property
    def intro(self) -> str:
        return self.lead.rstrip()[-_NEAR:].rpartition("\n\n")[2].strip()

    @cached_property
    def sentence(self) -> str:
        """The one that leads into the block."""
        return _SENTENCE_END.split(self.intro)[-1]

    @cached_property
    def named_paths(self) -> list[str]:
        """The files named right above the block, or else in the heading that it stands under; the nearest first."""
        afterthought = "".join(_GOES_IN.findall(self.sequel.lstrip()[:200].partition("\n\n")[0])[:1])
        for text in (self.sentence, afterthought, self.intro, *_HEADING.findall(self.lead)[-1:]):
            if paths := [path for _, path in paths_in(text)]:
                return paths[::-1]
        return []

    @cached_property
    def anchors(self) -> list[Anchor]:
        """Such as "after `parse`", from the nearest words outward."""
        later = " ".join(part for part in _SENTENCE_END.split(self.sequel[: 4 * _NEAR]) if _PUTS_IT.search(part))
        return _anchors(self.lead[-_NEAR:])[::-1] + _anchors(later)

    @cached_property
    def close_anchors(self) -> list[Anchor]:
        return _anchors(self.sentence)

    @property
    def quotes(self) -> bool:
        return bool(_QUOTES.search(self.sentence)) and not self._ends_on_a_change

    @property
    def _ends_on_a_change(self) -> bool:
        clause = re.split(r"[,;—] | and ", self.sentence)[-1]
        return bool(_CHANGES.search(clause) or (_CHANGES.search(self.sentence) and not _QUOTES.search(clause)))

    @property
    def changes(self) -> bool:
        return bool(_CHANGES.search(self.intro))

    def announces(self, names: Container[str]) -> bool:
        """Whether the block is brought in as a change, or under a label: a file, one of `names`, "Second try"."""
        said = self.sentence if self.sentence.endswith(":") else self.intro
        if self.quotes or self.experiments:
            return False
        if _CHANGES.search(said):
            return True
        is_named = any(paths_in(self.sentence)) or any(word in names for word in WORD.findall(self.sentence))
        return self._is_label and (is_named or bool(_LABELS.search(self.sentence)))

    @property
    def experiments(self) -> bool:
        """Whether the code is written to learn something, and not to stay."""
        return bool(_EXPERIMENT.search(self.intro))

    @property
    def _is_label(self) -> bool:
        is_phrase = len(self.sentence.split()) <= _LONGEST_LABEL and not _STATES.search(self.sentence)
        return is_phrase or bool(_HEADING.search(self.intro))

    @property
    def rearranges(self) -> bool:
        """Whether a block with no new line can still be a change."""
        return bool(_REARRANGES.search(self.sentence)) and not self.sentence.endswith(("this:", "these:", "lines:"))

    @property
    def rewrites(self) -> bool:
        return bool(_REWRITES.search(self.intro))

    def mention_of(self, name: str) -> int:
        """How late the intro names this as code; 0 if it does not. A plain word needs backticks or a noun."""
        if name not in self.intro:
            return 0
        word = re.escape(name)
        marked = rf"`[\w.: ]*\b{word}\b|\b{word}\(|(?:in|to) {word}[:,]"
        plain = rf"{marked}|\b{word} (?:function|method|struct|class|has to|needs|must|should|gets)"
        pattern = plain if name.isalpha() and name.islower() else rf"\b{word}\b(?!\.[a-z]{{1,4}}\b(?!\())"
        return max((found.end() for found in re.finditer(pattern, self.intro)), default=0)

    @property
    def adds(self) -> bool:
        return bool(_ADDS.search(self.sentence))

    @property
    def only_adds(self) -> bool:
        return self.adds and not _REARRANGES.search(self.sentence) and not _SUBSTITUTES.search(self.sentence)

    @property
    def creates(self) -> bool:
        is_announced = self._is_label or bool(_CREATES.search(self.intro))
        return is_announced and not self.quotes and not _ADDS_TO.search(self.sentence)

    @property
    def replaces_previous(self) -> bool:
        """As in "replace [block] with [block]"."""
        return len(self.lead) < _NEAR and bool(_REPLACES.search(self.sentence)) and not self.adds

    @property
    def gives_whole_file(self) -> bool:
        return bool(_WHOLE.search(self.intro))

    @property
    def is_tentative(self) -> bool:
        return bool(_TENTATIVE.search(self.sentence))

    @cached_property
    def discussion(self) -> str:
        """What is said after the block, until the thought goes on to something else."""
        said = _MOVES_ON.split(self.sequel, maxsplit=1)[0].strip()
        rest, _, last = said.rpartition("\n\n")
        leads_into_code = last.endswith(":") and not _DOUBTS.match(last) and not _REJECTS.search(last)
        return rest if leads_into_code else said

    @property
    def rejection(self) -> str:
        """The words with which the model turned the block down, if it did."""
        found = _REJECTS.search(self.discussion.replace("\n", " "))
        return found[0] if found else ""

    def is_unsettled(self, names: set[str]) -> bool:
        """Whether the model weighs the block and gives no approval. Plans, loops and a cut sentence weigh nothing."""
        on_topic = takewhile(lambda paragraph: _may_concern(paragraph, names), self.discussion.split("\n\n"))
        said = Counter(_SENTENCE_END.split(" ".join(on_topic).replace("\n", " ")))
        remarks = [each for each, count in said.items() if count < 3 and each.endswith((".", "?", "!"))]
        remarks = [each for each in remarks if len(each.split()) > 3 and not _PLANS.match(each)]
        is_weighed = len(remarks) > 1 or any(map(_DOUBTS.search, remarks))
        return is_weighed and not _APPROVES.search(self.discussion)


def _may_concern(paragraph: str, names: set[str]) -> bool:
    """Not if it names only other code, or another file, unless it opens with a doubt."""
    named = words(re.findall(r"`[^`\n]+`", paragraph))
    return bool(_DOUBTS.match(paragraph) or named & names) or not (named or any(paths_in(paragraph)))


def rejected_words(text: str) -> dict[str, str]:
    """Each word of a paragraph that turns something down, in lower case, with the phrase that does so."""
    rejecting = (found for paragraph in text.split("\n\n") if (found := _REJECTS.search(paragraph)))
    return {word.lower(): found[0] for found in rejecting for word in WORD.findall(found.string)}


def _anchors(text: str) -> list[Anchor]:
    return [Anchor(_side(found[1]), found[found.lastindex or 0].rstrip(".")) for found in _ANCHOR.finditer(text)]


def _side(word: str) -> Literal["after", "before"]:
    return "before" if word.lower() in ("before", "above") else "after"
