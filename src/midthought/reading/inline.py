"""A thought that arrives in the visible text, between `<think>` tags."""

OPEN, CLOSE = "<think>", "</think>"


class InlineThought:
    """Splits streamed text into thought and answer, wherever the chunks happen to end."""

    def __init__(self, inside: bool = False) -> None:
        self.inside = inside
        self.seen = inside
        self._at_start = True
        self._carry = ""

    def split(self, text: str, last: bool = False) -> tuple[str, str]:
        text, self._carry = self._carry + text, ""
        if self._at_start:
            start = text.lstrip()
            if not last and len(text) < 1_024 and OPEN.startswith(start):
                self._carry = text
                return "", ""
            self._at_start = False
            if start.startswith(OPEN):
                self.inside = self.seen = True
                text = start.removeprefix(OPEN)
        if not self.inside:
            return "", text
        thought, tag, answer = text.partition(CLOSE)
        if tag:
            self.inside = False
        elif not last and (start_of_tag := thought.rfind("<", -len(CLOSE))) >= 0:
            thought, self._carry = thought[:start_of_tag], thought[start_of_tag:]
        return thought, answer


def split_unopened(text: str) -> tuple[str, str] | None:
    """Where the prompt opens the thought, only the closing tag arrives. One inside a sentence is being talked about."""
    thought, tag, answer = text.partition(CLOSE)
    return (thought, answer) if tag and OPEN not in text and not thought.endswith((" ", "`", '"', "'")) else None
