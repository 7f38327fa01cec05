"""What the server takes at most. docs/browser.md lists the same figures."""

import time

UPLOAD_BYTES = 2_000_000_000
REQUEST_BYTES = 100_000
"""Of any request but an upload."""
MESSAGE_BYTES = 2_000_000
STROKE_POINTS = 5_000
BRUSH_RADIUS = 250
COMMENT_LENGTH = 2_000
INSTRUCTIONS_LENGTH = 20_000
PIXELS = 50_000_000
"""In a plane or a volume, all of which a page holds in memory."""
SIDE = 16_384
CHANNELS = 64
TABS = 8
"""Open at once, for one person."""


class Rate:
    """A token bucket for each key: `burst` at once, and `per_second` from then on."""

    def __init__(self, per_second: float, burst: int) -> None:
        self.per_second, self.burst = per_second, burst
        self._buckets: dict[object, tuple[float, float]] = {}

    def allows(self, key: object) -> bool:
        """Count one use, unless the key has none left."""
        now = time.monotonic()
        left, then = self._buckets.get(key, (self.burst, now))
        left = min(self.burst, left + (now - then) * self.per_second)
        self._buckets[key] = left - (left >= 1), now
        return left >= 1


def request_rate() -> Rate:
    """Limit one person's requests."""
    return Rate(50, 500)


def message_rate() -> Rate:
    """Limit one person's messages."""
    return Rate(200, 1000)


def stranger_rate() -> Rate:
    """Limit all the requests that come without a valid token, together."""
    return Rate(5, 200)
