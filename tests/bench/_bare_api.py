"""The baseline of a click: a FastAPI endpoint that makes one Redis write, and nothing else."""

import os

from fastapi import FastAPI
from pydantic import BaseModel
from redis.asyncio import Redis

app = FastAPI()
redis = Redis.from_url(os.environ["STEELYARD_REDIS_URL"])


class Feedback(BaseModel):
    review_id: str
    finding_id: str
    accepted: bool


@app.post("/api/v1/feedback", status_code=202)
async def feedback(body: Feedback) -> dict[str, bool]:
    await redis.xadd("bare", {"data": body.model_dump_json()})
    return {"stored": True}
