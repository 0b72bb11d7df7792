"""A wiki's pages. Flawed on purpose: a page's name can lead out of their directory."""

from pathlib import Path

PAGES = Path("pages").resolve()


def read_page(name):
    return (PAGES / name).read_text()
