"""The functions that show and clear the cache."""

from tfinspect import cache
from tfinspect.cache import CacheEntry


def cache_folder() -> str:
    return str(cache.folder())


def cache_limit() -> int:
    """The bytes past which the entries that were used longest ago are removed."""
    return cache.limit()


def cache_entries() -> list[CacheEntry]:
    """What the cache holds, with the entry that was used longest ago first."""
    return cache.entries()


def clear_cache() -> list[CacheEntry]:
    """Remove every entry that no running process uses, and return those."""
    return cache.trim(0)
