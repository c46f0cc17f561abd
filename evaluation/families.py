"""The three families of tasks. A seed fixes a task, and seeds take the families in turn."""

from collections.abc import Callable
from random import Random

from .task import Step, Task, tool

WORDS = """
    acorn anchor badger bamboo beacon canyon cedar comet copper coral desert dolphin eagle ember falcon forest
    garden glacier granite harbor island jungle lantern lemon marble meadow mirror ocean olive orbit panda
    pepper planet quartz rabbit river rocket saddle silver spider summit thunder tiger tunnel valley velvet
    walnut willow winter zebra
"""
NAMES = WORDS.split()

# For each tool: its description, how a prompt asks for it, and its result.
CHORES = {
    "back_up": ("Back up a database.", "back up the {} database", "Saved 412 MB to /backups/{}.sql"),
    "restart": ("Restart a service.", "restart the {} service", "{}.service is active (running)"),
    "notify": ("Notify a team.", "notify the {} team", "Message delivered to #{}"),
}
LINKS = ["First", "Then", "After that,", "Next,", "When that is done,", "Finally,"]

NOISE = [
    "WARN config key `retries` is deprecated",
    "INFO peer {} is healthy",
    "WARN 1 probe of {} failed, ignored",
    "INFO image cache hit for layer 9f31c2",
    "INFO last release of {} finished 3 days ago",
]


def jobs(chance: Random) -> Task:
    """A bare list, for one tool."""
    names = chance.sample(NAMES, 6)
    prompt = f"Run these jobs in order, one at a time and once each: {', '.join(names)}. Then say DONE."
    steps = [Step("run_job", name, [f"Job {name} finished."]) for name in names]
    return Task(prompt, [tool("run_job", "Run one job.")], steps)


def chores(chance: Random) -> Task:
    """Prose, for three tools whose results do not use its words."""
    kinds = chance.sample([*CHORES] * 2, len(LINKS))
    steps, sentences = [], []
    for link, kind, name in zip(LINKS, kinds, chance.sample(NAMES, len(LINKS)), strict=True):
        _, request, result = CHORES[kind]
        sentences.append(f"{link} {request.format(name)}.")
        steps.append(Step(kind, name, [result.format(name)]))
    prompt = f"Do tonight's maintenance, one call at a time. {' '.join(sentences)} Say DONE at the end."
    return Task(prompt, [tool(kind, description) for kind, (description, _, _) in CHORES.items()], steps)


def releases(chance: Random) -> Task:
    """Results among log lines that name other steps. One step fails once, and one takes three calls."""
    names = chance.sample(NAMES, 5)
    failing, migrated = chance.sample(names, 2)

    def amid_noise(name: str, line: str) -> str:
        others = [other for other in names if other != name]
        before, after = (noise.format(chance.choice(others)) for noise in chance.sample(NOISE, 2))
        return f"{before}\n{line}\n{after}"

    steps = []
    for name in names:
        lines = [f"Deployed {name}: 2 of 2 replicas ready."]
        if name == failing:
            lines.insert(0, f"ERROR deploy of {name} failed: registry timed out. Try again.")
        if name == migrated:
            lines = [f"Applied batch {batch} of 3 to {name}. Call again for the rest." for batch in (1, 2)]
            lines.append(f"Applied batch 3 of 3 to {name}. It is up to date.")
        steps.append(
            Step("migrate" if name == migrated else "deploy", name, [amid_noise(name, x) for x in lines])
        )
    listed = "\n".join(f"{number}. {step.tool.title()} {step.name}" for number, step in enumerate(steps, 1))
    prompt = (
        f"Make this release, one call at a time. Finish each step before the next.\n{listed}\nThen say DONE."
    )
    return Task(prompt, [tool("deploy", "Deploy a service."), tool("migrate", "Migrate a database.")], steps)


FAMILIES: list[Callable[[Random], Task]] = [jobs, chores, releases]


def family_of(seed: int) -> str:
    return FAMILIES[seed % len(FAMILIES)].__name__


def task_of(seed: int) -> Task:
    return FAMILIES[seed % len(FAMILIES)](Random(seed))
