"""How the server is."""

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from steelyard.api.access import PUBLIC, VIEWERS
from steelyard.api.health import Health, read_health
from steelyard.api.metrics import ServerCollector
from steelyard.api.state import Server
from steelyard.store.connection import STORE_FAILURES

router = APIRouter()


@router.get("/health", dependencies=[PUBLIC], responses={503: {"model": Health}})
def health(server: Server, response: Response) -> Health:
    """503 only when the store is down; the two counts are then unknown, and 0."""
    try:
        return read_health(server.store)
    except STORE_FAILURES:
        response.status_code = 503
        return Health(status="down", workers=0, pending_verdicts=0)


@router.get(
    "/metrics",
    dependencies=[VIEWERS],
    response_class=Response,
    responses={200: {"content": {"text/plain": {}}}},
)
def metrics(server: Server) -> Response:
    """In the text format of Prometheus."""
    text = generate_latest(ServerCollector(server.store, server.requests))
    return Response(text, media_type=CONTENT_TYPE_LATEST)
