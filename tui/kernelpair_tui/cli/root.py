"""The top-level command, whose first word is either a command or a trace."""

from __future__ import annotations

from pathlib import Path

import click
from click.shell_completion import CompletionItem


class Root(click.Group):
    """Without a command, the traces are left in `context.args`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args and args[0] in self.commands:
            return super().parse_args(ctx, args)
        ctx.allow_interspersed_args = True
        traces = click.Command.parse_args(self, ctx, args)
        if traces and not ctx.resilient_parsing:
            self._refuse_mistaken_command(ctx, traces[0])
        return traces

    def _refuse_mistaken_command(self, ctx: click.Context, word: str) -> None:
        if not word.replace("-", "").isalpha() or len(word) > 20 or Path(word).exists():
            return
        if word in self.commands:
            ctx.fail(f"Put '{word}' first, before its options.")
        from difflib import get_close_matches

        for command in get_close_matches(word, self.commands, n=1):
            ctx.fail(f"'{word}' is neither a file nor a command. Did you mean '{command}'?")

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def format_usage(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        formatter.write_usage(ctx.command_path, "[OPTIONS] [A [B]]")
        formatter.write_usage(
            ctx.command_path, "[OPTIONS] A... vs B...", prefix=" " * len("Usage: ")
        )
        formatter.write_usage(ctx.command_path, "COMMAND [ARGS]...", prefix=" " * len("Usage: "))

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        if incomplete.startswith("-"):
            return click.Command.shell_complete(self, ctx, incomplete)
        if ctx.args or not any(name.startswith(incomplete) for name in self.commands):
            return [CompletionItem(incomplete, type="file")]
        # A shell offers either its own list of files or ours, never both.
        files = (path.name for path in Path().glob(f"{incomplete}*") if path.name[0] != ".")
        return [*super().shell_complete(ctx, incomplete), *map(CompletionItem, sorted(files))]
