"""The official SDKs, unmodified, in a tool-using loop against the strict upstream."""

import itertools
from pathlib import Path

import pytest

from client import APIS, LANGUAGES, MODES, PYTHON_ONLY, Client
from client_checks import check_turn
from conversation import CLIENT_TOOL, ENDING, PLAN_TOOL, WITHOUT_A_PLAN, WORK, Turn, rounds_of, turns_of
from harness import Json, Proxy, ScriptedUpstream
from upstream_checks import check_ends_with_open_items, check_extends

every_client = pytest.mark.parametrize(
    ("language", "api", "mode"),
    [*itertools.product(LANGUAGES, APIS, MODES), *(("python", *client) for client in PYTHON_ONLY)],
)


@every_client
def test_without_the_proxy(language: str, api: str, mode: str) -> None:
    """The control: a failure here lies with a driver, an SDK or the scripted upstream."""
    turns = turns_of(WITHOUT_A_PLAN)
    with (
        upstream_for(turns) as upstream,
        Client(language, api, mode, upstream.url.removesuffix("/v1")) as client,
    ):
        converse(client, turns, upstream, proxy=None)
    check_requests(upstream, turns, [CLIENT_TOOL])


@every_client
def test_through_the_proxy(language: str, api: str, mode: str, tmp_path: Path) -> None:
    through_the_proxy(language, api, mode, turns_of(WORK + ENDING), tmp_path)


@pytest.mark.parametrize("api", [*APIS, "gemini", "ollama"])
def test_more_than_fifty_turns(api: str, tmp_path: Path) -> None:
    turns = turns_of(6 * WORK + ENDING)
    assert len(turns) > 50
    through_the_proxy("python", api, "helper", turns, tmp_path)


def through_the_proxy(language: str, api: str, mode: str, turns: list[Turn], data_dir: Path) -> None:
    with (
        upstream_for(turns) as upstream,
        Proxy(upstream.url, data_dir) as proxy,
        Client(language, api, mode, proxy.origin) as client,
    ):
        converse(client, turns, upstream, proxy)
    check_requests(upstream, turns, [CLIENT_TOOL, PLAN_TOOL])


def upstream_for(turns: list[Turn]) -> ScriptedUpstream:
    rounds = rounds_of(turns)
    return ScriptedUpstream(lambda _request: next(rounds).reply(), strict=True)


def converse(client: Client, turns: list[Turn], upstream: ScriptedUpstream, proxy: Proxy | None) -> None:
    """Answers each call that the client gets, and speaks as the user when there is none."""
    step: Json = {"user": "Please port the parser."}
    for turn in turns:
        if proxy and turn.restart_first:
            proxy.kill_and_restart()
        report = client.turn(step)
        # The fallback would carry a refused turn through, and so hide the refusal from the client.
        assert upstream.refusals == []
        reply = check_turn(client.api, client.mode, turn, report)
        results = [{"id": id_, "output": f"Contents of {args['path']}"} for id_, _, args in reply.calls]
        step = {"results": results} if results else {"user": "Carry on."}


def check_requests(upstream: ScriptedUpstream, turns: list[Turn], tools: list[str]) -> None:
    exchanges = list(zip(upstream.requests, rounds_of(turns), strict=True))
    for request, round_ in exchanges:
        assert request["tools"] == tools
        check_ends_with_open_items(request, round_.open_items)
    for (before, said), (after, _) in itertools.pairwise(exchanges):
        check_extends(before, said, after)
