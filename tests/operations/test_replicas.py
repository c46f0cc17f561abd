"""Two replicas behind nginx, on one PostgreSQL behind PgBouncer."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from harness import Proxy, ScriptedUpstream
from programs import add_key, eventually, nginx, pgbouncer
from traffic import Receiver, do_job, model, send

AGENTS = 6
MAX_JOBS = 1000


@pytest.fixture
def team(tmp_path):
    with ExitStack() as stack:
        store = ["--store", stack.enter_context(pgbouncer())]
        upstream = stack.enter_context(ScriptedUpstream(model))
        receiver = stack.enter_context(Receiver())
        key = add_key([*store, "--data-dir", tmp_path / "operator"], "alice")
        config = tmp_path / "plantail.toml"
        config.write_text('limits.drain_time = "5s"\nlog.level = "warn"\n' + receiver.config)
        flags = [*store, "--config", str(config)]
        replicas = [stack.enter_context(Proxy(upstream.url, tmp_path / name, flags)) for name in "ab"]
        origin = stack.enter_context(nginx(tmp_path, *[replica.address for replica in replicas]))
        yield SimpleNamespace(origin=origin, key=key, replicas=replicas, receiver=receiver)
        # Spares the wait for each to drain.
        for replica in replicas:
            replica.kill()


def test_a_rolling_restart_fails_no_request_and_sends_each_event_once(team):
    jobs, is_over = [], threading.Event()

    def work(agent):
        for job in range(MAX_JOBS):
            if is_over.wait(0.02):
                return
            do_job(team.origin, team.key, f"job-{agent}-{job}")
            jobs.append(f"job-{agent}-{job}")

    def until_more_are_done():
        wanted = len(jobs) + 2 * AGENTS
        eventually("more jobs", lambda: len(jobs) >= wanted or any(agent.done() for agent in agents))

    with ThreadPoolExecutor(AGENTS) as pool:
        agents = [pool.submit(work, agent) for agent in range(AGENTS)]
        try:
            for replica in team.replicas:
                until_more_are_done()
                assert replica.restart() == 0
            until_more_are_done()
        finally:
            is_over.set()
    for agent in agents:
        agent.result()

    eventually("the events", lambda: len(team.receiver.events) >= len(jobs))
    assert sorted(name for _, name in team.receiver.events) == sorted(jobs)
    usage = json.loads(send(f"{team.origin}/plantail/api/usage", team.key))
    assert usage["total"]["turns"] == 2 * len(jobs)


def test_an_event_whose_sender_is_killed_comes_again_with_its_id(team):
    team.receiver.may_answer.clear()
    do_job(team.origin, team.key, "job")
    eventually("the first attempt", lambda: team.receiver.events)
    for replica in team.replicas:
        replica.kill_and_restart()
    team.receiver.may_answer.set()
    eventually("the second attempt", lambda: len(team.receiver.events) > 1)
    assert len(set(team.receiver.events)) == 1
