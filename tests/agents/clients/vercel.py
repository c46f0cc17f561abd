"""Vercel's AI SDK on Responses; the program is `vercel.mjs`."""

from clients.base import NPM, Client, call


class Vercel(Client):
    title = "Vercel AI SDK"
    package = "ai"
    reasons = True
    summary_marker = "Summarize the conversation concisely."
    summary = "{}\n\n{}\n\n{}\n\n{}"

    def command(self, mode, prompt, headers):
        return ["node", NPM / "vercel.mjs", mode, prompt]

    def delegate(self, task):
        return [call("researcher", task=task)]
