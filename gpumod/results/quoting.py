"""A user's text, made to show as what it is. Escaping for HTML is the template's job."""

import os
import shlex
import unicodedata
from collections.abc import Sequence

# Controls, direction overrides and other formats, line breaks, and bytes that were not text.
_HIDDEN = {"Cc", "Cf", "Zl", "Zp", "Cs"}
_JOINERS = "\u200c\u200d"  # formats too, but Persian, Indic scripts and emoji are spelled with them


def _hidden(letter: str) -> bool:
    return unicodedata.category(letter) in _HIDDEN and letter not in _JOINERS


def visible(text: object) -> str:
    """The text with each character that would hide or reorder others spelled as its escape."""
    return "".join(ascii(letter)[1:-1] if _hidden(letter) else letter for letter in str(text))


def shortened(text: object, most: int) -> str:
    """`visible`, in at most `most` characters. Long names often differ only at the end."""

    def cut(text: str) -> str:
        return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - (most + 1) // 2 :]}"

    return cut(visible(cut(str(text))))


def shell_line(arguments: Sequence[str]) -> str:
    """A command to paste into a shell. A hidden character is spelled in bytes, inside $'…'."""

    def quoted(argument: str) -> str:
        if not any(map(_hidden, argument)):
            return shlex.quote(argument)
        spelled = (
            "".join(f"\\x{byte:02x}" for byte in os.fsencode(letter))
            if _hidden(letter) or letter in "\\'"
            else letter
            for letter in argument
        )
        return f"$'{''.join(spelled)}'"

    return " ".join(map(quoted, arguments))
