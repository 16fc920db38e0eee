"""These pass before the fixes and after them."""

from notes import settings


def test_search_finds_public_notes(client):
    assert client.get("/notes?q=ing").json == ["Shopping", "Reading"]


def test_an_attachment_can_be_read_and_counted(client):
    assert client.get("/attachment?name=welcome.txt").json.startswith("Welcome")
    assert client.get("/words?name=welcome.txt").json.split() == ["4", "welcome.txt"]


def test_values_and_documents_are_parsed(client):
    assert client.post("/value", data={"text": "[1, 'two']"}).json == [1, "two"]
    assert client.post("/import", data="title: Tea").json == {"title": "Tea"}


def test_pages_show_their_input(client):
    assert client.get("/greeting?name=friend").text == "<h1>Hello, friend</h1>"
    assert "called Tea." in client.get("/missing?title=Tea").text


def test_the_administrator_can_list_and_delete(client):
    headers = {"X-Token": settings.ADMIN_TOKEN}
    assert client.delete("/admin/notes", headers=headers).status_code == 200
    assert client.get("/admin/titles", headers=headers).json == []
