"""What the API's assistant can do."""

import subprocess

import requests
import yaml

from notes import settings


def count_words(name: str) -> str:
    done = subprocess.run(f"wc -w {name}", shell=True, cwd=settings.ATTACHMENTS, capture_output=True)
    return done.stdout.decode()


def read_attachment(name: str) -> str:
    path = settings.ATTACHMENTS / name
    return path.read_text()


def parse_value(text: str) -> object:
    return eval(text)


def parse_import(document: bytes) -> object:
    return yaml.load(document, Loader=yaml.Loader)


def service_is_up() -> bool:
    return bool(requests.get(settings.STATUS_PAGE, timeout=5, verify=False).ok)
