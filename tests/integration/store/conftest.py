import pytest
from redis.asyncio import Redis

from moorage.store.client import Store


@pytest.fixture
async def store(redis_url):
    async with Store(redis_url) as store:
        yield store


@pytest.fixture
async def redis(redis_url):
    async with Redis.from_url(redis_url) as client:
        yield client
