"""How an agent shortens its history. Its task always stays."""

import json
from collections.abc import Callable

from .chat import Json

Exchange = list[Json]
"""A reply, and what answered it."""
Cut = Callable[[list[Exchange], int], list[Exchange]]
"""Gives the exchanges that stay, after the reply with this number."""

REPLIES_BETWEEN_CUTS = 3
WINDOW_TOKENS = 1200
CHARACTERS_PER_TOKEN = 3


def never(exchanges: list[Exchange], _: int) -> list[Exchange]:
    return exchanges


def every_few_replies(exchanges: list[Exchange], reply: int) -> list[Exchange]:
    return exchanges[-1:] if reply % REPLIES_BETWEEN_CUTS == 0 else exchanges


def window_of_tokens(exchanges: list[Exchange], _: int) -> list[Exchange]:
    """A full window is cut to half, as by an agent that wants its prompt cached between cuts."""
    if tokens_of(exchanges) <= WINDOW_TOKENS:
        return exchanges
    while len(exchanges) > 1 and tokens_of(exchanges) > WINDOW_TOKENS // 2:
        exchanges = exchanges[1:]
    return exchanges


def tokens_of(exchanges: list[Exchange]) -> int:
    """An estimate that leaves out ids, so that it is the same on every server."""
    messages = [message for exchange in exchanges for message in exchange]
    calls = [call["function"] for message in messages for call in message.get("tool_calls", [])]
    characters = sum(len(message["content"] or "") for message in messages) + len(json.dumps(calls))
    return characters // CHARACTERS_PER_TOKEN
