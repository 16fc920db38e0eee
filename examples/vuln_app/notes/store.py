"""Notes in an in-memory database. The records are synthetic."""

import hashlib
import random
import sqlite3

NOTES = [("Shopping", "eggs and tea", 0), ("Reading", "two books", 0), ("Salaries", "private", 1)]


class Store:
    def __init__(self) -> None:
        self.db = sqlite3.connect(":memory:", check_same_thread=False)
        self.db.execute("CREATE TABLE notes (title TEXT, body TEXT, private INTEGER)")
        self.db.executemany("INSERT INTO notes VALUES (?, ?, ?)", NOTES)

    def search(self, word: str) -> list[str]:
        query = f"SELECT title FROM notes WHERE private = 0 AND title LIKE '%{word}%'"
        return [title for (title,) in self.db.execute(query)]

    def body(self, title: str) -> str:
        row = self.db.execute("SELECT body FROM notes WHERE private = 0 AND title = ?", (title,)).fetchone()
        return str(row[0]) if row else ""

    def titles(self) -> list[str]:
        return [title for (title,) in self.db.execute("SELECT title FROM notes")]

    def clear(self) -> None:
        self.db.execute("DELETE FROM notes")


def share_token() -> str:
    return f"{random.getrandbits(128):032x}"


def integrity_digest(body: str) -> str:
    return hashlib.md5(body.encode()).hexdigest()
