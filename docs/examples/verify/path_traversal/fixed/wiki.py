"""A wiki's pages. A name must lead to a file in their directory."""

from pathlib import Path

PAGES = Path("pages").resolve()


def read_page(name):
    path = (PAGES / name).resolve()
    if PAGES not in path.parents:
        raise ValueError("no such page")
    return path.read_text()
