"""The manual's pages, and the code in them."""

import re
import shlex

from tests.helpers import TOP

PAGES = sorted([*TOP.glob("*.md"), *TOP.glob("docs/**/*.md"), *TOP.glob("edgekit/ready/*.md")])
_FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def prose(page):
    return _FENCE.sub("", page.read_text())


def blocks(page, language):
    return [code for kind, code in _FENCE.findall(page.read_text()) if kind == language]


def spans(page):
    """Inline code."""
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(page))]


def commands(script):
    """The words of each simple command, without comments or redirections."""
    for line in script.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars="&|;>")
        lexer.whitespace_split = True
        words = []
        for word in [*lexer, ";"]:
            if word.strip("&|;>") or not word:
                words.append(word)
            elif words:
                yield words
                words = []
