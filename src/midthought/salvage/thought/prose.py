"""Reads the words around a block: whether the model meant it, and where it said the block goes."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from midthought.core.drafts.names import paths_in


def _any_of(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{pattern})(?!\w)", re.IGNORECASE)


_QUOTES = _any_of(
    r"current(?:ly)?|original(?:ly)?|today|right now|looking at|look at|re-?read|already|as it (?:is|stands)"
    r"|(?:^|^the |, the |at the |is the |'s the |in the )existing"
    r"|(?:file|code|it|function|method) (?:has|says|reads|contains|does)(?! to\b)|old (?:code|version)|^before(?=:)"
)
_RECALLS = _any_of(
    r"from memory|(?:I|we) (?:recall|remember|believe)|if I recall|IIRC|upstream|under the hood|internally"
    r"|(?:is|are|probably|presumably) (?:defined|declared|implemented) (?:as|like)"
    r"|(?:defines|declares|implements) (?:it|this)|(?:has|does|is) (?:roughly|something like)"
)
_CHANGES = _any_of(
    r"add(?:s|ing)?|append|insert|change[sd]?|replac\w+|rewrit\w+|write|updat\w+|modif\w+|fix(?:ed)?|becomes?|new|final"
    r"|corrected|refactor\w*|simplif\w+|remov\w+|delet\w+|drop|extend|make it|should be|gets|needs|edit|break|create"
    r"|implement|wrap|rename|reformat"
)
_INTENDS = _any_of(r"let me|let's|(?:I|we)(?:'ll| will| need)|my")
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
    r"|what if|if (?:it|this|that|I|we) (?:were|was|did|wrote|used|had)|maybe|perhaps|tempting"
)
_EXAMPLE = _any_of(
    r"for example|for instance|example usage|usage|(?:callers?|users?) (?:would|will|can|could)|pseudo-?code|suppose"
    r"|imagine|(?:output|error|traceback|result) (?:is|was|would be|will be|says)|prints"
)
_ACCEPTED = _any_of(
    r"go with (?:that|this|it)|(?:use|do|keep|take) (?:that|this)|that works|(?:that|this)(?:'s| is) (?:much )?"
    r"(?:it|better|cleaner|simpler|good|fine|right)|^(?:good|yes|perfect|great)"
)
_REJECTED = _any_of(
    r"^(?:(?:hmm+|wait|actually|but|oh|ah)\W+){0,2}(?:no(?= ?[,.:;!—\u2013-])|nope|nah)"
    r"|(?:drop|scrap|scratch|forget|discard|abandon|skip|ignore) (?:that|this|it)"
    r"(?: idea| approach| one| entirely)?(?=[.,;:!]|$)"
    r"|never ?mind|(?:that|this|it)(?:'s| is| would be| seems| feels) (?:overkill|over-?engineer\w+|wrong|a bad idea"
    r"|unnecessary|not needed|out of scope|too (?:much|complex|complicated|invasive|clever|heavy|risky|slow))"
    r"|(?:that|this|it) (?:won't|wouldn't|can't|will not) work|let's not|not worth it"
    r"|(?:that|this|it) (?:doesn't|does not|wouldn't|won't) help"
    r"|(?:I|we) (?:don't|do not|won't) (?:need|want|do) (?:that|this|it)|leave (?:it|that|this) (?:alone|as is)"
)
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
    def reaction(self) -> str:
        return self.sequel.lstrip()[:_NEAR].partition("\n\n")[0]

    @cached_property
    def named_paths(self) -> list[str]:
        """The files named right above the block, or else in the heading that it stands under; the nearest first."""
        afterthought = "".join(found[0] for found in [_GOES_IN.search(self.reaction[:200])] if found)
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
    def recalls(self) -> bool:
        """Whether the block is given as code that exists somewhere, such as in a library."""
        return bool(_RECALLS.search(self.sentence)) and not _CHANGES.search(self.sentence)

    @property
    def _ends_on_a_change(self) -> bool:
        clause = re.split(r"[,;—] | and ", self.sentence)[-1]
        return bool(_CHANGES.search(clause) or (_CHANGES.search(self.sentence) and not _QUOTES.search(clause)))

    @property
    def changes(self) -> bool:
        return bool(_CHANGES.search(self.intro))

    @property
    def intends(self) -> bool:
        """Whether the block is announced as the model's own work, and not merely shown."""
        return not self.quotes and (self.changes or self._is_label or bool(_INTENDS.search(self.intro)))

    @property
    def _is_label(self) -> bool:
        return bool(_HEADING.search(self.intro)) or len(self.sentence.split()) <= 3

    @property
    def rearranges(self) -> bool:
        """Whether a block with no new line can still be a change."""
        return bool(_REARRANGES.search(self.sentence)) and not self.sentence.endswith(("this:", "these:", "lines:"))

    def mention_of(self, name: str) -> int:
        """How late the intro names this as code; 0 if it does not. A plain word needs backticks or a noun."""
        if name not in self.intro:
            return 0
        word = re.escape(name)
        marked = rf"`[\w.: ]*\b{word}\b|\b{word}\(|(?:in|to) {word}[:,]"
        plain = rf"{marked}|\b{word} (?:function|method|struct|class|has to|needs|must|should|gets)"
        pattern = plain if name.isalpha() and name.islower() else rf"\b{word}\b(?!\.[a-z]{{1,4}}\b(?!\())"
        return max((found.end() for found in re.finditer(pattern, self.intro)), default=0)

    def points_at(self, name: str) -> bool:
        """Whether the name is given as the block's place, as in "Circle:" or "add to `Circle`"."""
        pattern = rf"(?:^\W*|\b(?:in|to|on|for|inside) (?:the |class )*\W?){re.escape(name)}\b(?!\.\w|'s)"
        return name in self.sentence and re.search(pattern, self.sentence, re.IGNORECASE) is not None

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
    def is_example(self) -> bool:
        return bool(_EXAMPLE.search(self.sentence)) and not _CHANGES.search(self.sentence)

    @property
    def is_tentative(self) -> bool:
        return bool(_TENTATIVE.search(self.sentence)) and not _ACCEPTED.search(self.reaction)

    @property
    def rejection(self) -> str:
        """The words with which the model turned the block down, if it did."""
        found = _REJECTED.search(" ".join(_SENTENCE_END.split(self.reaction)[:3]))
        return found[0] if found else ""


def _anchors(text: str) -> list[Anchor]:
    return [Anchor(_side(found[1]), found[found.lastindex or 0].rstrip(".")) for found in _ANCHOR.finditer(text)]


def _side(word: str) -> Literal["after", "before"]:
    return "before" if word.lower() in ("before", "above") else "after"
