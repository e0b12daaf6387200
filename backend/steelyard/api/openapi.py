"""Prints the OpenAPI file: `python -m steelyard.api.openapi > docs/openapi.json`."""

import json
import sys

from steelyard.api.app import create_api


def openapi_text() -> str:
    return json.dumps(create_api().openapi(), indent=1, ensure_ascii=False) + "\n"


if __name__ == "__main__":
    sys.stdout.write(openapi_text())
