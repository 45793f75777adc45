"""The price lists: the one that genai-prices bundles, and a newer one that was fetched.

That package takes about 23 MiB, so it is imported only once there is something to price.
"""

import json
import re
import warnings
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from daemon.base.errors import Refusal
from daemon.base.home import write_file
from daemon.base.log import logger

if TYPE_CHECKING:
    from genai_prices.data_snapshot import DataSnapshot

_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)

log = logger("prices")


@dataclass(frozen=True)
class _Fetched:
    prices: "DataSnapshot"
    at: float


class PriceLists:
    """Follows the stored file, whoever writes it. Every method may be slow: use a thread."""

    def __init__(self, path: Path) -> None:
        self._path = path
        # With the file's state at that time. One tuple, since several threads read and set it.
        self._loaded: tuple[object, _Fetched | None] = (None, None)

    def current(self) -> list["DataSnapshot"]:
        """The best first."""
        from genai_prices.data_snapshot import get_snapshot

        fetched = self._fetched()
        return [fetched.prices, get_snapshot()] if fetched else [get_snapshot()]

    def fetched_at(self) -> float | None:
        """None while the bundled list is the one in use."""
        return fetched.at if (fetched := self._fetched()) else None

    def describe(self) -> tuple[str, str, float]:
        """Its name, and how and when it came here: a list carries no date of its own."""
        if at := self.fetched_at():
            return "genai-prices", "fetched", at
        package = metadata.distribution("genai-prices")
        installed = Path(str(package.locate_file("genai_prices/data.py"))).stat().st_mtime
        return f"genai-prices {package.version}", "installed", installed

    def _fetched(self) -> _Fetched | None:
        try:
            found = self._path.stat()
        except OSError:
            return None
        state = (found.st_ino, found.st_mtime_ns, found.st_size)
        if state != self._loaded[0]:
            self._loaded = (state, self._load())
        return self._loaded[1]

    def _load(self) -> _Fetched | None:
        try:
            stored = json.loads(self._path.read_bytes())
            if stored["bundled"] != metadata.version("genai-prices"):
                return None  # the package, with its list, was installed after this was fetched
            at = datetime.fromisoformat(stored["fetched"]).timestamp()
            return _Fetched(_parse(stored["providers"]), at)
        except (OSError, *_MALFORMED) as error:
            log.warning("the bundled prices are used", path=str(self._path), cause=_cause(error))
            return None


def store(path: Path, content: bytes, now: float) -> int:
    """Check a list as the project publishes it, and keep it. Gives the number of its models."""
    try:
        published = json.loads(content)
        providers = published["providers"] if isinstance(published, dict) else published
        models = _count_priced(_parse(providers))
    except _MALFORMED as error:
        raise Refusal(f"what came is no price list ({_cause(error)})") from None
    if not models:
        raise Refusal("the list that came has no prices")
    stored = {
        "fetched": datetime.fromtimestamp(now, UTC).isoformat(),
        "bundled": metadata.version("genai-prices"),
        "providers": providers,
    }
    try:
        write_file(path, json.dumps(stored))
    except OSError as error:
        raise Refusal(f"{path} cannot be written: {error.strerror}") from None
    return models


def _parse(providers: Any) -> "DataSnapshot":
    from genai_prices.data_snapshot import DataSnapshot
    from genai_prices.types import _providers_from_raw

    # A newer list may price things, such as video, that this package has no unit for.
    warnings.filterwarnings("ignore", "Unsupported price key")
    # Parsing holds the interpreter's lock, so it goes a provider at a time, to let the event loop
    # run in between. Extractors read raw API replies, which nightdesk never has.
    parsed = [_providers_from_raw([{**one, "extractors": None}])[0] for one in providers]
    return DataSnapshot(parsed, from_auto_update=True)


def _count_priced(prices: "DataSnapshot") -> int:
    """Using each entry once shows up a negative price or a broken pattern."""
    import genai_prices

    sample = genai_prices.Usage(input_tokens=1, output_tokens=1)
    priced = 0
    try:
        for provider in prices.providers:
            if provider.model_match:
                provider.model_match.is_match("")
            for model in provider.models:
                model.is_match("")
                if model.calc_price(sample, provider).total_price > 0:
                    priced += 1
    except re.error as error:
        raise ValueError(f"a pattern is broken: {error}") from None
    return priced


def _cause(error: Exception) -> str:
    first_line = str(error).partition("\n")[0]
    return f"{type(error).__name__}: {first_line[:120]}"
