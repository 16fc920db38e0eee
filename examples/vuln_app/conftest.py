import pytest
from notes import api
from notes.store import Store


@pytest.fixture
def client(monkeypatch):
    monkeypatch.setattr(api, "store", Store())
    return api.app.test_client()
