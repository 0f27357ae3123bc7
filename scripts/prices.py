#!/usr/bin/env python3
"""Prints model/src/provider/prices.tsv from the installed genai-prices package.

usage: pip install --upgrade genai-prices && scripts/prices.py > model/src/provider/prices.tsv
"""

from __future__ import annotations

import datetime
import importlib
import importlib.metadata
from collections.abc import Iterator
from typing import Any

# Each of its providers, with the preset that reaches it.
PRESETS = {
    "anthropic": "anthropic",
    "openai": "openai",
    "deepseek": "deepseek",
    "google": "gemini",
    "moonshotai": "kimi",
    "zai": "glm",
    "zhipuai": "glm",
    "openrouter": "openrouter",
}
RATES = ["input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok"]
TODAY = datetime.datetime.now(datetime.timezone.utc).date()


def names(clause: Any) -> Iterator[str]:
    for inner in getattr(clause, "or_", []):
        yield from names(inner)
    for kind in ("equals", "starts_with"):
        if hasattr(clause, kind):
            yield getattr(clause, kind)


def rate(price: Any, prompt_tokens: int) -> float | None:
    if not hasattr(price, "tiers"):
        return None if price is None else float(price)
    passed = [tier.price for tier in price.tiers if prompt_tokens > tier.start]
    return float(passed[-1] if passed else price.base)


def in_force(model: Any) -> Any:
    """Today's prices. Of those that vary by the hour it takes the dearest, so that no budget is overrun."""
    if not isinstance(model.prices, list):
        return model.prices
    options = []
    for option in model.prices:
        start = getattr(option.constraint, "start_date", None)
        if start is None:
            options.append(option.prices)
        elif start <= TODAY:
            options = [option.prices]
    return max(options, key=lambda prices: rate(prices.output_mtok, 0) or 0)


def rows(provider: Any) -> Iterator[list[object]]:
    for model in provider.models:
        prices = in_force(model)
        if prices.input_mtok is None or prices.output_mtok is None:
            continue
        known = [name for name in names(model.match) if provider.find_model(name) is model]
        spellings = " ".join(dict.fromkeys(name.lower() for name in [model.id, *known]))
        for start in [0, *(tier.start for tier in getattr(prices.input_mtok, "tiers", []))]:
            rates = [rate(getattr(prices, name), start + 1) for name in RATES]
            yield [PRESETS[provider.id], spellings, model.context_window, start, *rates]


def main() -> None:
    providers = {provider.id: provider for provider in importlib.import_module("genai_prices.data").providers}
    version = importlib.metadata.version("genai-prices")
    print(f"# As of {TODAY}, from genai-prices {version} (MIT licence, copyright Pydantic Services Inc.).")
    print("# Provider, names, context, the prompt's tokens above which the row holds, and US dollars for")
    print("# a million tokens of input, output, cache reads and cache writes.")
    for name in PRESETS:
        for row in rows(providers[name]):
            print("\t".join("" if cell is None else str(cell) for cell in row))


if __name__ == "__main__":
    main()
