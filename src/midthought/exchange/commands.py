"""What an exchange asks its driver to do. `send` always goes to the client's stream first."""

import msgspec


class Ask(msgspec.Struct, frozen=True):
    """Make an attempt."""

    body: bytes
    send: bytes = b""
    delay: float = 0.0


class Finish(msgspec.Struct, frozen=True):
    """End the client's stream."""

    send: bytes = b""
    broken: bool = False
    """Break the connection, as the upstream did."""


class Respond(msgspec.Struct, frozen=True):
    """Give the client one whole body. Nothing has been streamed."""

    status: int
    body: bytes
    relayed: bool = False
    """This is the upstream's own body, so its content type goes with it."""


Command = Ask | Finish | Respond


def after(sent: bytes, command: Command) -> Command:
    """Puts `sent` in front of whatever the command sends."""
    return command if isinstance(command, Respond) else msgspec.structs.replace(command, send=sent + command.send)
