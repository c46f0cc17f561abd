"""Command-line options that say which model to ask, how, and about which cases."""

import argparse
import json
import os
import urllib.parse
from collections.abc import Callable

from .chat import Json

KEY_VARIABLE = "EVALUATION_API_KEY"


def model_parser(
    program: str, description: str | None, first_seed: int, tasks: int
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        program,
        description=description,
        epilog=f"The endpoint's key, if it needs one, is read from {KEY_VARIABLE}.",
    )
    parser.add_argument("--endpoint", required=True, type=base_url, help="such as http://127.0.0.1:8080/v1")
    parser.add_argument("--model", required=True)
    parser.add_argument("--tasks", type=within(0, 10_000), default=tasks, help=f"default {tasks}")
    parser.add_argument("--first-seed", type=int, default=first_seed, help=f"default {first_seed}")
    parser.add_argument(
        "--request",
        type=json_object,
        default={"temperature": 0, "max_tokens": 1024},
        metavar="JSON",
        help="further fields of every request; default %(default)s",
    )
    return parser


def api_key() -> str | None:
    return os.environ.get(KEY_VARIABLE)


def within(least: int, most: int) -> Callable[[str], int]:
    def integer(text: str) -> int:
        if not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"must be from {least} to {most}")
        return int(text)

    return integer


def base_url(text: str) -> str:
    parts = urllib.parse.urlsplit(text)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise argparse.ArgumentTypeError("must be an http:// or https:// URL")
    return text


def json_object(text: str) -> Json:
    fields = json.loads(text)
    if not isinstance(fields, dict):
        raise argparse.ArgumentTypeError("must be a JSON object")
    if taken := sorted(fields.keys() & {"model", "messages", "tools", "stream"}):
        raise argparse.ArgumentTypeError(f"must leave out {', '.join(taken)}")
    return fields
