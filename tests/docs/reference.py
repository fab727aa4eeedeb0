"""Prints the command reference, from each command's `--help`."""

import click

from midthought.cli import main

_OPENING = """\
# Commands

This page is what `--help` prints. Most options of `run` and `serve` are also [settings](settings.md).
"""


def page():
    root = click.Context(main, info_name="midthought", terminal_width=110, **main.context_settings)
    sections = [_OPENING, f"```text\n{root.get_help()}\n```\n"]
    for name in main.list_commands(root):
        command = main.get_command(root, name)
        context = click.Context(command, root, name, **command.context_settings)
        sections.append(f"## `{name}`\n\n```text\n{context.get_help()}\n```\n")
    return "\n".join(sections)


if __name__ == "__main__":
    print(page(), end="")
