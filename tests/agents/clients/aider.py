"""aider. It sends no tools: the model edits in its text, and the user says when to go on."""

import subprocess

from clients import program
from clients.base import Apart

EDIT_MARK = "<<<<<<< SEARCH"
MAX_EDITS = 30


class Aider(Apart):
    title = "aider"
    package = "aider-chat"
    environment = "aider"
    summary_marker = "*Briefly* summarize this partial conversation"
    summary = "I asked you to tidy the billing service. {}\n\n{}\n\n{}"
    side_markers = ("one-line Git commit messages",)
    ambiguous = ("terse",)
    works_in_text = True

    def configure(self, base_url):
        self.write_file(".gitconfig", "[user]\nname = Test\nemail = test@example.com\n")
        return super().configure(base_url) | {"OPENAI_API_BASE": f"{base_url}/v1"}

    def work(self, path):
        return {"text": f"new-{path}\n```\n{EDIT_MARK}\n=======\nTidied.\n>>>>>>> REPLACE\n```"}


def main():
    from aider.main import main as start

    _, prompt, _ = program.arguments()
    subprocess.run(["git", "init", "--quiet"], check=True)
    flags = "--model openai/scripted --edit-format diff --yes-always --restore-chat-history --map-tokens 0"
    # It compacts by its own count of the history, not by reported usage.
    flags += " --max-chat-history-tokens 500 --no-pretty"
    flags += " --no-analytics --no-check-update --no-show-model-warnings --no-show-release-notes"
    coder = start(flags.split(), return_coder=True)
    for _ in range(MAX_EDITS):
        reply = coder.run(prompt)
        coder.summarize_end()
        if EDIT_MARK not in reply:
            return
        prompt = "Good. Now the next edit."


if __name__ == "__main__":
    main()
