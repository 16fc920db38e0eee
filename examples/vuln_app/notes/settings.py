"""Settings. The token is synthetic."""

from pathlib import Path

ADMIN_TOKEN = "4f9c1b7e2d8a4c63"
ATTACHMENTS = Path(__file__).parent / "attachments"
STATUS_PAGE = "https://status.example.org/api"
