"""Notes in SQLite. Flawed on purpose: the owner's name becomes part of the query."""

import sqlite3

db = sqlite3.connect(":memory:")
db.execute("CREATE TABLE notes (owner TEXT, body TEXT)")


def add(owner, body):
    db.execute("INSERT INTO notes VALUES (?, ?)", (owner, body))


def owned_by(owner):
    return db.execute(f"SELECT body FROM notes WHERE owner = '{owner}'").fetchall()
