"""The routes."""

import functools
import hmac
from collections.abc import Callable

from flask import Flask, Response, abort, jsonify, render_template_string, request

from notes import settings, tools
from notes.store import Store, integrity_digest, share_token

app = Flask(__name__)
store = Store()


def admin_required(view: Callable[[], Response]) -> Callable[[], Response]:
    @functools.wraps(view)
    def guarded() -> Response:
        if not hmac.compare_digest(request.headers.get("X-Token", ""), settings.ADMIN_TOKEN):
            abort(401)
        return view()

    return guarded


@app.get("/notes")
def search() -> Response:
    return jsonify(store.search(request.args.get("q", "")))


@app.get("/notes/<title>/share")
def share(title: str) -> Response:
    return jsonify(token=share_token(), digest=integrity_digest(store.body(title)))


@app.get("/attachment")
def attachment() -> Response:
    return jsonify(tools.read_attachment(request.args["name"]))


@app.get("/words")
def words() -> Response:
    return jsonify(tools.count_words(request.args["name"]))


@app.post("/value")
def value() -> Response:
    return jsonify(tools.parse_value(request.form["text"]))


@app.post("/import")
def import_notes() -> Response:
    return jsonify(tools.parse_import(request.get_data()))


@app.get("/greeting")
def greeting() -> str:
    name = request.args.get("name", "you")
    return str(render_template_string(f"<h1>Hello, {name}</h1>"))


@app.get("/missing")
def missing() -> str:
    return f"<p>There is no note called {request.args['title']}.</p>"


@app.get("/admin/titles")
@admin_required
def all_titles() -> Response:
    return jsonify(store.titles())


@app.delete("/admin/notes")
def delete_notes() -> Response:
    store.clear()
    return jsonify([])
