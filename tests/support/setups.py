"""Writes Claude Code's settings for a scratch user."""

import json
import shlex


def own_file(user, name, text):
    path = user.home / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def own_settings(user, **values):
    return own_file(user, ".claude/settings.json", json.dumps(values))


def team_settings(user, name="settings.json", **values):
    return user.write(f".claude/{name}", json.dumps(values, indent=2))


def hook(command, matcher="", **more):
    return [{"matcher": matcher, "hooks": [{"type": "command", "command": command, **more}]}]


def prints(**output):
    """A hook's command that answers with this as its `hookSpecificOutput`."""
    return f"echo {shlex.quote(json.dumps({'hookSpecificOutput': output}))}"


LOG = 'cat >> "$HOME/inputs"'


def logged(user):
    """The inputs that the `LOG` hooks have got."""
    path = user.home / "inputs"
    return list(map(json.loads, path.read_text().splitlines())) if path.exists() else []
