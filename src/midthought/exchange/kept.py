"""What a turn has produced so far and will carry into its next attempt."""

import msgspec


class Kept(msgspec.Struct):
    thought: str = ""
    """The model's own words, as the client will replay them."""
    text: str = ""
    asides: list[tuple[int, str]] = []
    """Our sentences and where they stand in the thought. The model has seen them, and the client has not."""
    inline_open: bool = False
    """The client's text has a thought in it that no tag has closed."""
    signed: bool = False
    """The client has a signed thought. A later one would be bound to a history without it, so it is withheld."""

    def add_aside(self, sentence: str) -> None:
        self.asides.append((len(self.thought), f"\n\n{sentence}\n" if self.thought else f"{sentence}\n"))

    def rewind(self, length: int) -> str:
        """Cuts the thought back, and returns what was cut."""
        self.thought, dead = self.thought[:length], self.thought[length:]
        self.asides = [(at, words) for at, words in self.asides if at <= length]
        return dead

    def prefill(self) -> str:
        """The thought exactly as the server has it in its cache."""
        pieces, start = [], 0
        for at, words in self.asides:
            pieces += [self.thought[start:at], words]
            start = at
        return "".join([*pieces, self.thought[start:]])
