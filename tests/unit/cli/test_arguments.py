import pytest

from moorage_cli.main import repeat_flags
from moorage_cli.stack.up import without_password

SPELLINGS = {
    "several files follow one flag": ("up --cluster a b c", "up --cluster a --cluster b --cluster c"),
    "a repeated flag stays": ("up --cluster a --cluster b", "up --cluster a --cluster b"),
    "the next flag ends the files": ("up --cluster a b --port 1", "up --cluster a --cluster b --port 1"),
    "the first file is attached": ("watcher --cluster=a b", "watcher --cluster=a --cluster b"),
    "other flags take one value": ("up --config a b", "up --config a b"),
}


@pytest.mark.parametrize(("typed", "parsed"), SPELLINGS.values(), ids=SPELLINGS.keys())
def test_cluster_flag_takes_many_files(typed, parsed):
    assert repeat_flags(typed.split()) == parsed.split()


URLS = {
    "redis://127.0.0.1:6379/0": "redis://127.0.0.1:6379/0",
    "redis://:secret@db:6379": "redis://:***@db:6379",
    "rediss://me:s@c:r/t@db": "rediss://me:***@db",
    "unix:///run/redis.sock?password=secret&db=1": "unix:///run/redis.sock?password=***&db=1",
}


@pytest.mark.parametrize(("url", "shown"), URLS.items())
def test_redis_url_is_shown_without_its_password(url, shown):
    assert without_password(url) == shown
