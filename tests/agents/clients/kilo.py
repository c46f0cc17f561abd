"""Kilo, by `kilo run`. It is a fork of opencode."""

from clients.opencode import Opencode

DISABLED = ["SESSION_INGEST", "SHARE", "PRESENCE", "CODEBASE_INDEXING"]


class Kilo(Opencode):
    title = "Kilo"
    package = "@kilocode/cli"
    program = "kilo"
    goes_on_after_compacting = False

    def configure(self, base_url):
        env = {f"KILO_DISABLE_{name}": "1" for name in DISABLED}
        env |= {"KILO_TELEMETRY_LEVEL": "off", "KILO_NO_DAEMON": "1"}
        env |= super().configure(base_url)
        # It also reads an opencode.json in the project, which would beat its own file.
        return env | {"KILO_CONFIG_CONTENT": (self.home / "project/kilo.json").read_text()}
