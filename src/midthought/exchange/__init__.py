"""One turn, and the attempts made for it. No I/O and no clock.

A driver calls `start`, carries out the command that it gets, and reports back: `feed` for each chunk of a
stream, then `stream_ended`; or `replied` for a whole body; or `unreachable`. Each report gives the next
command. About once a second the driver also calls `tick`. Whatever bytes come back go to the client.
"""
