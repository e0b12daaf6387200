"""Files for the browser to save, never to show."""

from typing import Any

from fastapi import Response

DOCUMENTED: dict[str, Any] = {
    "response_class": Response,
    "responses": {200: {"description": "A file to save.", "content": {"*/*": {}}}},
}


def download(content: str | bytes, name: str, media_type: str) -> Response:
    """`name` is made of our own ids, never of a caller's text."""
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(content, media_type=media_type, headers=headers)
