"""Shared by the small programs that run a Python library as an agent."""

import pickle
import sys
from pathlib import Path


def arguments():
    """The mode (new, resume or fork), the prompt, and the todo tool's name or nothing."""
    return sys.argv[1:4]


def read_notes(path: str) -> str:
    """Read a file of notes.

    Args:
        path: The file's name.
    """
    return Path(path).read_text()


def load(default):
    """The history that the last start left."""
    file = Path.home() / "history.pickle"
    return pickle.loads(file.read_bytes()) if file.exists() else default


def save(history):
    """A fork saves nothing, so the next start resumes the original."""
    if arguments()[0] != "fork":
        (Path.home() / "history.pickle").write_bytes(pickle.dumps(history))
