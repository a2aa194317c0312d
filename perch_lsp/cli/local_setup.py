"""Implements `perch-lsp local`: gets llama-server and a model, tries them, and saves the choice."""

import contextlib
import os
import shlex
import sys
from pathlib import Path

import anyio

from perch_lsp.app.headless import headless
from perch_lsp.errors import UsageError
from perch_lsp.home import Home
from perch_lsp.models import Needs
from perch_lsp.models.local import install, saved, trial
from perch_lsp.models.local.runner import PROGRAM
from perch_lsp.models.local.saved import LocalModel
from perch_lsp.models.providers import LOCAL, find_provider, without_keys
from perch_lsp.settings import Settings


def set_up(folder: Path, given: str | None, *, yes: bool) -> bool:
    """Set up a local model. Return False if the user declined."""
    from perch_lsp.models.local.download import DEFAULT, HubFile

    home, settings = Home.find(), anyio.run(_settings, folder)
    if not find_provider(LOCAL, settings, os.environ).is_run_by_perch:
        raise UsageError(f"Perch's own model needs the name of [providers.{LOCAL}]; rename that.")
    earlier = saved.read(home) if given is None else None
    name = given or (str(earlier.file) if earlier and earlier.file.is_file() else DEFAULT)
    # Not resolved: in Hugging Face's cache, only the link has the model's name.
    file = Path(os.path.abspath(folder / os.path.expanduser(name)))
    is_here = given is not None and (file.exists() or (folder / name.split("/")[0]).is_dir())
    remote = None if is_here else HubFile.named(name)
    if remote and (cached := remote.cached()):
        file, remote = cached, None
    if remote is None:
        trial.check_file(file)

    steps, program = [], install.find(home, settings.local, os.environ)
    if program is None:
        steps.append(f"install {PROGRAM}: {shlex.join(install.command(home, os.environ))}")
    if remote:
        size = _size(remote.size())
        steps.append(f"download {remote.file} ({size}) from {remote.repository} on Hugging Face")
    if steps and not _confirmed(steps, yes=yes):
        return False
    program = program or install.install(home, settings.local, without_keys(os.environ, settings))
    file = remote.download() if remote else file

    print(f"Trying {file.name} with {program}.", flush=True)
    model = anyio.run(trial.try_model, LocalModel(file=file, program=program), settings, os.environ)
    saved.save(home, model)
    usual = None
    with contextlib.suppress(UsageError):
        usual = anyio.run(model_in, folder)
    _report(model, settings, usual)
    return True


def forget() -> None:
    home, model = Home.find(), None
    with contextlib.suppress(UsageError):
        model = saved.read(home)
    left = f" Its file is still at {model.file}." if model else ""
    print(f"The local model is forgotten.{left}" if saved.delete(home) else "There was none.")


def _confirmed(steps: list[str], *, yes: bool) -> bool:
    print("\n- ".join(["Perch will:", *steps]), flush=True)
    if yes:
        return True
    try:
        answer = input("Go on? [Y/n] ").strip().lower()
    except EOFError:
        raise UsageError("\nNobody is there to say yes; run it again with --yes.") from None
    agreed = answer in ("y", "yes") or (not answer and sys.stdin.isatty())
    if not agreed:
        print("Nothing was downloaded or installed.")
    return agreed


def _size(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{max(size // 10**6, 1)} MB"


def _report(model: LocalModel, settings: Settings, usual: str | None) -> None:
    print(f"{model.name} answers, with {model.context_tokens(settings.local):,} tokens of context.")
    if not model.tools:
        print("Its chat template takes no tools, so it can only talk.")
    print(f"Perch starts {PROGRAM} when a chat needs it, and stops it on leaving.")
    if usual != model.name:
        now = f"New chats here use {usual}. " if usual else ""
        print(f'{now}To use this one, write /model {model.name}, or set model = "{model.name}".')


async def _settings(folder: Path) -> Settings:
    async with headless(folder) as (_, session):
        return (await session.preferences.load()).settings


async def model_in(folder: Path) -> str:
    """Return the model that a new chat in that folder would use."""
    async with headless(folder) as (app, session):
        settings = (await session.preferences.load()).settings
        name = await session.preferences.usual_model(settings)
        return (await app.models.preview(name, settings, Needs())).name
