"""Runs real agents against a scripted model, without plantail and with it. Start it with `run`."""

import argparse
import contextlib
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import checked
import configured
import hand_over
import process
import table
import two_days
import windows
from clients import (
    agents_sdk,
    aider,
    claude,
    cline,
    codex,
    codex_default,
    crew,
    gemini,
    kilo,
    langchain,
    mini,
    open_hands,
    opencode,
    pi,
    pydantic_ai,
    qwen,
    shipit,
    smolagents,
    vercel,
)
from clients.base import Apart, Library
from engine import CAPTURES, Bench
from scenarios import SCENARIOS

CLIENTS = {
    "qwen": qwen.Qwen,
    "shipit": shipit.Shipit,
    "opencode": opencode.Opencode,
    "kilo": kilo.Kilo,
    "langchain": langchain.LangChain,
    "langchain-unprofiled": langchain.Unprofiled,
    "smolagents": smolagents.ToolCalling,
    "smolagents-code": smolagents.Code,
    "codex": codex.Codex,
    "codex-default": codex_default.CodexDefault,
    "claude": claude.Claude,
    "agents-sdk": agents_sdk.AgentsSdk,
    "agents-sdk-chained": agents_sdk.Chained,
    "pydantic-ai": pydantic_ai.PydanticAi,
    "vercel": vercel.Vercel,
    "gemini": gemini.Gemini,
    "cline": cline.Cline,
    "pi": pi.Pi,
    "aider": aider.Aider,
    "openhands": open_hands.OpenHands,
    "mini": mini.WithTool,
    "mini-text": mini.InText,
    "crewai": crew.CrewAi,
}
GROUPS = {
    "all": [*CLIENTS, *configured.OTHER_CLIENTS],
    "python": [name for name, client in CLIENTS.items() if issubclass(client, Library)],
}
# Scenarios that play themselves. In most, a second agent goes on from a first under `plantail run`.
RELAYS = {
    hand_over.NAME: hand_over.PAIRS,
    two_days.NAME: two_days.PAIRS,
    checked.NAME: checked.PAIRS,
    configured.NAME: configured.SET_UPS,
    windows.NAME: windows.WINDOWS,
}
SIDES = ("without", "with")
FAULTS_SHOWN = 4


def parse_arguments():
    parser = argparse.ArgumentParser(prog="tests/agents/run", description=__doc__.partition(" Start")[0])
    parser.add_argument("clients", nargs="*", default="python", choices=[*GROUPS, *GROUPS["all"]])
    parser.add_argument("--scenario", choices=[*(scenario.name for scenario in SCENARIOS), *RELAYS])
    parser.add_argument("--only", choices=SIDES, help="run only with plantail, or only without")
    parser.add_argument("--jobs", type=int, default=1, help="how many clients run at once")
    parser.add_argument("--no-profiles", action="store_true", help="turn the built-in client profiles off")
    parser.add_argument("--needs", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    names = [options.clients] if isinstance(options.clients, str) else options.clients
    options.clients = dict.fromkeys(client for name in names for client in GROUPS.get(name, [name]))
    if options.scenario in RELAYS:
        takers = sorted({pair.second[0] for pair in RELAYS[options.scenario]})
        if options.only == "without" or options.no_profiles:
            parser.error(f"{options.scenario} needs plantail, and its profiles")
        if options.clients.keys().isdisjoint(takers):
            parser.error(f"{options.scenario} needs one of these clients: {', '.join(takers)}")
    return options


def installation_for(name):
    if name in configured.OTHER_CLIENTS:
        return configured.OTHER_CLIENTS[name]
    client = CLIENTS[name]
    if issubclass(client, Apart):
        return client.environment
    return "python" if issubclass(client, Library) else "node"


def report(label, began, faults):
    verdict = f"{'FAIL' if faults else 'ok  '} {label} ({time.monotonic() - began:.0f} s)"
    print("\n     ".join([verdict, *faults[:FAULTS_SHOWN]]), flush=True)


def run_variant(name, todo_tool, side, scenarios, has_profiles):
    """Returns the requests that the table counts, and the number of failed runs."""
    client, variant = CLIENTS[name], f"{name}.{todo_tool or 'plain'}"
    requests, failures = [], 0

    def run(label, scenario, is_named=False):
        nonlocal failures
        began = time.monotonic()
        seen, faults = bench.run(label, client, todo_tool, scenario, is_named)
        report(f"{label} {side} plantail", began, faults)
        failures += bool(faults)
        return seen

    with contextlib.ExitStack() as stack:
        # With no name, a client without tools gets ours only if every request does.
        tool_when = "always" if client.works_in_text else "auto"
        bench = Bench(stack, variant, side == "with", has_profiles, tool_when)
        for scenario in scenarios:
            if scenario.needs and not getattr(client, scenario.needs):
                continue
            requests += run(f"{variant}.{scenario.name}", scenario)
            if side == "with" and scenario.name in client.untraceable + client.ambiguous:
                run(f"{variant}.{scenario.name}.named", scenario, is_named=True)
        if side == "with" and client.works_in_text:
            bench = Bench(stack, f"{variant}.defaults", True, has_profiles)
            run(f"{variant}.{scenarios[0].name}.defaults.named", scenarios[0], is_named=True)
    return requests, failures


def run_scenarios(options):
    """Prints their table, and returns the number of failed runs."""
    scenarios = [scenario for scenario in SCENARIOS if options.scenario in (None, scenario.name)]
    names = [name for name in options.clients if name in CLIENTS]
    if not scenarios or not names:
        return 0
    variants = [(name, tool) for name in names for tool in (None, *CLIENTS[name].todo_tools)]
    runs = [(*variant, side) for variant in variants for side in SIDES if options.only in (None, side)]
    with ThreadPoolExecutor(options.jobs) as pool:
        results = list(pool.map(lambda run: run_variant(*run, scenarios, not options.no_profiles), runs))
    requests = {run: seen for run, (seen, _) in zip(runs, results, strict=True)}
    failures = sum(failed for _, failed in results)
    rows = [
        table.row(CLIENTS[name], tool, *(requests.get((name, tool, side), []) for side in SIDES))
        for name, tool in variants
    ]
    of_each_side = ([seen for run in runs if run[-1] == side for seen in requests[run]] for side in SIDES)
    print("", table.HEADER, *rows, table.total(*of_each_side), sep="\n")
    return failures


def run_relay(name, options):
    """The same for the pairs whose second is a chosen client. These need plantail, and its profiles."""
    chosen = [one for one in RELAYS[name] if one.second[0] in options.clients]
    is_wanted = options.scenario in (None, name) and options.only != "without"
    if not chosen or not is_wanted or options.no_profiles:
        return 0

    def is_right(one):
        began = time.monotonic()
        faults = one.play(CLIENTS)
        report(one.label, began, faults)
        return not faults

    with ThreadPoolExecutor(options.jobs) as pool:
        verdicts = list(pool.map(is_right, chosen))
    if name == hand_over.NAME:
        results = zip(chosen, verdicts, strict=True)
        rows = [table.hand_over_row(one, CLIENTS, verdict) for one, verdict in results]
        print("", table.HAND_OVER_HEADER, *rows, sep="\n")
    return verdicts.count(False)


def main():
    options = parse_arguments()
    if options.needs:
        print("needs:", *{installation_for(name) for name in options.clients})
        return None
    CAPTURES.mkdir(exist_ok=True)
    clients = [CLIENTS[name] for name in options.clients if name in CLIENTS]
    process.preload(module for client in clients for module in client.imports)
    failures = run_scenarios(options) + sum(run_relay(name, options) for name in RELAYS)
    return f"{failures} failed; the requests and the log are in target/agents/captures" if failures else None


if __name__ == "__main__":
    sys.exit(main())
