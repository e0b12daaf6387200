"""Puts the routes, the page and the gate together."""

import importlib
import pkgutil
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.middleware.gzip import GZipMiddleware

from steelyard.api import routes
from steelyard.api.errors import RESPONSES, answer_errors
from steelyard.api.gate import Gate
from steelyard.api.state import ServerState
from steelyard.api.static_page import Page

PREFIX = "/api/v1"


def create_api() -> FastAPI:
    """The routes alone, which is all that the OpenAPI file needs."""
    app = FastAPI(
        title="Steelyard",
        version=version("steelyard"),
        openapi_url=f"{PREFIX}/openapi.json",
        # The interactive pages load scripts from other hosts.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        # Or an OTEL_ variable meant for another program would export our requests.
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
    )
    for module in pkgutil.iter_modules(routes.__path__):
        router = importlib.import_module(f"{routes.__name__}.{module.name}").router
        app.include_router(router, prefix=PREFIX, responses=RESPONSES, tags=[module.name])
    answer_errors(app)
    return app


def create_app(server: ServerState) -> FastAPI:
    app = create_api()
    app.state.server = server
    app.router.default = Page()
    app.add_middleware(GZipMiddleware, minimum_size=4_096, compresslevel=4)
    app.add_middleware(Gate, server=server)
    return app
