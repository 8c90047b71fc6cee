"""Sources that compile in a moment, and ways to build them with a real torch."""

import json

from lab import MODULE, SOURCE, run

PRELUDE = "import os, loadstone\nfrom loadstone.cpp_extension import *\n"
CATCH = "try:\n    {}\nexcept RuntimeError as e:\n    print(e.report.findings[0].cause)"


def module(prelude="", answer="42", name="m"):
    return MODULE.format(name=name, prelude=prelude, answer=answer, init="")


def build(env, *arguments, variables=None, **options):
    """`loadstone build`, which imports no torch, and so is quick."""
    command = [env.python, "-m", "loadstone", "build", "--json", *arguments]
    return json.loads(run(*command, check=False, env={"PYTHONPATH": SOURCE, **(variables or {})}, **options).stdout)


def first(result):
    return result["findings"][0]
