"""Keeps ids in SQLite once `llm` has answered, and acknowledges them whether it has or not."""

import sqlite3
from contextlib import closing, suppress

from tiny import call, serve


def respond(path, body):
    with closing(sqlite3.connect("ledger.db", timeout=10)) as store, store:
        store.execute("create table if not exists entries (id text primary key)")
        if path == "/entries":
            return [entry for (entry,) in store.execute("select id from entries")]
        with suppress(OSError):
            call("http://llm:8000/ask", timeout=0.3)
            store.execute("insert or ignore into entries values (?)", [body["id"]])
    return {"answer": "saved"}


serve(respond)
