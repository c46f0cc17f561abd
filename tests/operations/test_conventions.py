"""What other tools make of plantail's description, its metrics and its recipes."""

import json
from types import SimpleNamespace

import pytest
import yaml

from harness import PLANTAIL_BIN, Proxy, ScriptedUpstream, clean_environment, free_port
from programs import RECIPES, add_key, eventually, recipe, run, serving
from traffic import do_job, model, send


@pytest.fixture
def gateway(tmp_path):
    store = ["--data-dir", tmp_path / "data"]
    key = add_key(store, "alice")
    with ScriptedUpstream(model) as upstream, Proxy(upstream.url, tmp_path / "data") as proxy:
        do_job(proxy.origin, key, "refactor")
        yield SimpleNamespace(proxy=proxy, key=key, store=store)


def remove_preconditions(description):
    preconditions = [{"$ref": f"#/components/parameters/{name}"} for name in ["ifMatch", "ifNoneMatch"]]
    for path in description["paths"].values():
        for operation in filter(None, map(path.get, ["put", "post"])):
            operation["parameters"] = [it for it in operation["parameters"] if it not in preconditions]


@pytest.mark.parametrize("has_preconditions", [True, False])
def test_schemathesis_finds_no_mismatch(gateway, tmp_path, has_preconditions):
    api = f"{gateway.proxy.origin}/plantail/api"
    description = json.loads(send(f"{api}/openapi.json", gateway.key))
    if not has_preconditions:
        remove_preconditions(description)
    (tmp_path / "openapi.json").write_text(json.dumps(description))
    run(
        *["schemathesis", "--config-file", RECIPES.parent / "tests/operations/schemathesis.toml"],
        *["run", "openapi.json", "--url", api, "--header", f"Authorization: Bearer {gateway.key}"],
        cwd=tmp_path,
        timeout=600,
    )


def test_promtool_accepts_the_metrics(gateway):
    done = run("promtool", "check", "metrics", input=send(f"{gateway.proxy.origin}/metrics", gateway.key))
    assert done.stdout + done.stderr == ""


def test_prometheus_scrapes_with_the_recipe(gateway, tmp_path):
    (tmp_path / "plantail.key").write_text(add_key(gateway.store, "prometheus", "--metrics-only") + "\n")
    job = recipe("prometheus.yaml", {'"127.0.0.1:8787", "127.0.0.1:8788"': f'"{gateway.proxy.address}"'})
    (tmp_path / "prometheus.yml").write_text("global: {scrape_interval: 3s}\n" + job)
    port = free_port()
    flags = [
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=tsdb",
        f"--web.listen-address=127.0.0.1:{port}",
    ]
    query = f"http://127.0.0.1:{port}/api/v1/query?query=plantail_plans"
    with serving(port, "prometheus", *flags, cwd=tmp_path):
        found = eventually("a scrape", lambda: json.loads(send(query))["data"]["result"])
    counts = {series["metric"]["state"]: series["value"][1] for series in found}
    assert counts == {"active": "0", "blocked": "0", "stalled": "0", "finished": "1"}


def test_the_systemd_unit_is_valid(tmp_path):
    unit = tmp_path / "plantail.service"
    unit.write_text(recipe("plantail.service", {"/usr/local/bin/plantail": str(PLANTAIL_BIN)}))
    assert "plantail.service" not in run("systemd-analyze", "verify", unit).stderr


def test_the_kubernetes_manifests_and_their_settings_are_valid(tmp_path):
    run("kubernetes-validate", "--strict", RECIPES / "kubernetes.yaml")
    config = tmp_path / "plantail.toml"
    config.write_text(
        next(yaml.safe_load_all((RECIPES / "kubernetes.yaml").read_text()))["data"]["plantail.toml"]
    )
    run(
        PLANTAIL_BIN,
        "check",
        "--offline",
        "--config",
        config,
        env=clean_environment() | {"UPSTREAM_KEY": "any"},
    )
