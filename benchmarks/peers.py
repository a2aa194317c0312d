"""Perch beside Codex CLI and opencode, each against the same instant model.

    npm install --prefix /tmp/peers --ignore-scripts @openai/codex opencode-ai
    unshare --map-root-user --net sh -c 'ip link set lo up && python -m benchmarks.peers /tmp/peers'

The network namespace keeps the peers from calling their makers. Without a folder, only Perch runs.
"""

import itertools
import json
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

import psutil

from benchmarks.bench import scratch
from tests.support.scripted import APIS, call, say

LAUNCHES = 7
ROUNDS = 17  # of a read, an edit and a command
TEXT = "".join(f"value_{n} = {n}\n" for n in range(200))


def changed(n):
    return f"value_{n} = {n}", f"value_{n} = -1"


class Perch:
    def __init__(self, api):
        self.name, self.api = f"Perch, {api}", api

    def command(self, user, model):
        user.configure("learning = false\n" + model.config(self.api))
        return [sys.executable, "-m", "perch_lsp", "run", "--permissions", "auto-review", "Go."]

    def round(self, path, n):
        old, new = changed(n)
        edit = call("editLocalFile", path=path, old_text=old, new_text=new)
        return call("readLocalFile", path=path), edit, call("bash", command=f"echo {n}")


class Codex:
    name = "Codex CLI"

    def __init__(self, modules):
        self.program = modules / "@openai/codex/bin/codex.js"

    def command(self, user, model):
        provider = f'{{name="lab", base_url="{model.base_url()}", wire_api="responses"}}'
        settings = {
            "model_provider": "lab",
            "model_providers.lab": provider,
            "web_search": "disabled",
            "analytics.enabled": "false",
            "check_for_update_on_startup": "false",
            "features.plugins": "false",
            "features.apps": "false",
        }
        flags = [f"--config={key}={value}" for key, value in settings.items()]
        flags += ["--model", "gpt-5.5", "--sandbox", "workspace-write"]
        return [shutil.which("node"), self.program, "exec", *flags, "Go."]

    def round(self, path, n):
        old, new = changed(n)
        patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch"
        # It has no tool for reading, and it applies a patch in a command without running a shell.
        commands = f"cat {path}", f"apply_patch <<'END'\n{patch}\nEND", f"echo {n}"
        return [call("exec_command", cmd=command) for command in commands]


class Opencode:
    name = "opencode"

    def __init__(self, modules):
        self.program = modules / "opencode-linux-x64/bin/opencode"

    def command(self, user, model):
        lab = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": model.base_url(), "apiKey": "none"},
            "models": {"main": {"limit": {"context": 1_000_000, "output": 32_000}}},
        }
        config = {"model": "lab/main", "provider": {"lab": lab}, "lsp": False, "formatter": False}
        user.env |= {"OPENCODE_CONFIG_CONTENT": json.dumps(config), "OPENCODE_PURE": "1"}
        for feature in "AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS":
            user.env[f"OPENCODE_DISABLE_{feature}"] = "1"
        return [self.program, "run", "--title", "Benchmark", "Go."]

    def round(self, path, n):
        old, new = changed(n)
        edit = call("edit", filePath=path, oldString=old, newString=new)
        return (
            call("read", filePath=path),
            edit,
            call("bash", command=f"echo {n}", description="Run"),
        )


def run(command, user, model, steps):
    """Returns the ms from the launch to each request, and the memory in MB at the last one."""
    times, memory = [], []

    def clocked(step):
        def answer(_):
            times.append((time.perf_counter() - started) * 1000)
            if len(times) > len(steps):
                family = psutil.Process().children(recursive=True)
                memory.append(sum(one.memory_info().rss for one in family) / 1e6)
            return step

        return answer

    model.play(*map(clocked, [*steps, say("Done.")]))
    started = time.perf_counter()
    streams = {"stdin": subprocess.DEVNULL, "capture_output": True}
    done = subprocess.run(command, cwd=user.project, env=user.env, timeout=300, **streams)
    assert memory, (done.stderr.decode()[-2000:], model.rejections)
    return times, memory[0]


def measure(agent):
    with scratch() as (user, model):
        user.write("values.py", TEXT)
        user.git("init", "-q")
        command = agent.command(user, model)
        run(command, user, model, [])  # the first launch fills its caches
        launch = statistics.median(run(command, user, model, [])[0][0] for _ in range(LAUNCHES))
        steps = [step for n in range(ROUNDS) for step in agent.round("values.py", n)]
        times, memory = run(command, user, model, steps)
        assert user.read("values.py").count(b"= -1") == ROUNDS, "its edits did not land"
        gaps = [later - earlier for earlier, later in itertools.pairwise(times)]
        kinds = [f"{statistics.median(gaps[kind::3]):.0f} ms" for kind in range(3)]
        size = len(model.requests[0].raw) / 1000
        return [agent.name, f"{launch / 1000:.2f} s", *kinds, f"{memory:.0f} MB", f"{size:.1f} kB"]


def main(folder=None):
    agents = [Perch(api) for api in APIS]
    if folder:
        modules = Path(folder).resolve() / "node_modules"
        agents += [Codex(modules), Opencode(modules)]
    print(
        "| | Launch to the first request | A read | An edit | A command | Memory | First request |"
    )
    for agent in agents:
        print("|", " | ".join(measure(agent)), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
