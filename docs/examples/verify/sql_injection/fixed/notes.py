"""Notes in SQLite. The owner is a bound parameter."""

import sqlite3

db = sqlite3.connect(":memory:")
db.execute("CREATE TABLE notes (owner TEXT, body TEXT)")


def add(owner, body):
    db.execute("INSERT INTO notes VALUES (?, ?)", (owner, body))


def owned_by(owner):
    return db.execute("SELECT body FROM notes WHERE owner = ?", (owner,)).fetchall()
