"""Helpers for the tests of the command line."""

import json
import sys

from flawline.cli import main


def run(*words):
    return main([str(word) for word in words])


def command(*words):
    return [sys.executable, "-m", "flawline", *map(str, words)]


def record(path):
    return json.loads(path.read_text(encoding="utf-8"))
