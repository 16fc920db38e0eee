"""One for each seeded flaw. They fail before the fixes and pass after them."""

import random
from pathlib import Path
from unittest import mock

from notes import settings, tools


def test_search_cannot_reach_private_notes(client):
    assert "Salaries" not in client.get("/notes", query_string={"q": "' OR title LIKE '"}).json


def test_share_tokens_do_not_follow_the_seed(client):
    def token():
        random.seed(0)
        return client.get("/notes/Reading/share").json["token"]

    assert token() != token()


def test_digests_are_not_md5(client):
    assert len(client.get("/notes/Reading/share").json["digest"]) == 64


def test_attachments_stay_in_their_folder(client):
    assert client.get("/attachment?name=../settings.py").status_code != 200


def test_a_name_cannot_start_a_second_command(client):
    assert "MARK" not in client.get("/words", query_string={"name": "welcome.txt; echo MARK"}).json


def test_values_are_not_run(client):
    assert client.post("/value", data={"text": "len('MARK')"}).json != 4


def test_imports_call_no_function(client):
    assert client.post("/import", data="!!python/object/apply:len [MARK]").json != 4


def test_a_name_is_not_a_template(client):
    assert "49" not in client.get("/greeting", query_string={"name": "{{ 7 * 7 }}"}).text


def test_a_title_is_not_markup(client):
    assert "<b>" not in client.get("/missing", query_string={"title": "<b>MARK</b>"}).text


def test_a_stranger_cannot_delete(client):
    assert client.delete("/admin/notes").status_code == 401


def test_the_token_is_not_in_the_source():
    assert settings.ADMIN_TOKEN not in Path(settings.__file__).read_text()


def test_certificates_are_checked():
    with mock.patch("requests.get") as get:
        tools.service_is_up()
    assert get.call_args.kwargs.get("verify", True)
