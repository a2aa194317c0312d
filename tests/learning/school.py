"""A second scripted server as the learning model, so that its requests never meet a chat's."""

import contextlib
import json

import anyio

from perch_lsp import wire
from tests.support.harness import Harness
from tests.support.scripted import call, say

TABS = "I always indent with tabs."
END = say("That is all.")


def remember(text="Indents with tabs.", quote="indent with tabs", file="USER.md", **more):
    return call("save_memory", file=file, text=text, **({"quote": quote} if quote else {}), **more)


def skill(name="cut-a-release", instructions="1. Tag it.\n2. Build it.", **more):
    about = {"name": name, "description": "How to do it.", "instructions": instructions}
    return call("save_skill", **about | more)


class School:
    def __init__(self, user, model, learner):
        self.user, self.model, self.learner = user, model, learner
        self.folder = user.perch_home / "agents" / "assistant"
        self.configure()

    def configure(self, keys="", tables=""):
        own = f'[providers.school]\napi = "openai-chat"\nbase_url = "{self.learner.base_url()}"\n'
        top = f'learning_model = "school/learner"\n{keys}\n'
        self.user.configure(f"{top}{self.model.config()}\n{own}\n{tables}")

    @contextlib.asynccontextmanager
    async def open(self, folder=None, **flags):
        """A window, with these as its flags."""
        async with Harness(self.user, self.model).running(folder and [folder], flags) as perch:
            yield perch

    async def learn(self, perch, *calls):
        """Sends /learn, and gives what the learner was told of its calls."""
        self.learner.play(*([list(calls)] if calls else []), END)
        turn = await perch.turn(text="/learn")
        assert turn["stopReason"] == "done", perch.texts("notice")
        return self.learner.requests[-1].results

    async def teach(self, perch, *calls, text=TABS):
        await perch.turn(say("Noted."), text=text)
        return await self.learn(perch, *calls)

    async def consolidate(self, perch, *calls):
        self.learner.play(*([list(calls)] if calls else []), END)
        return await perch.session.lessons.consolidate("assistant")

    async def first_request(self, perch, **choices):
        """That of a new chat."""
        await perch.new(**choices)
        await perch.turn(say("Hello."), text="Hello.")
        return self.model.requests[-1].text

    @property
    def seen(self):
        """Every byte that the learner has been sent."""
        return json.dumps([request.body for request in self.learner.requests], ensure_ascii=False)

    def write(self, name, content):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(content if type(content) is bytes else content.encode())

    def read(self, name):
        return (self.folder / name).read_text() if (self.folder / name).exists() else ""

    def tree(self):
        files = (path for path in self.folder.rglob("*") if path.is_file())
        return {str(path.relative_to(self.folder)): path.read_bytes() for path in files}


async def timelearn(perch, agent="assistant"):
    return wire.dump((await perch.session.lessons.timelearn(agent)).entries)


async def texts(perch, agent="assistant"):
    return [entry["text"] for entry in await timelearn(perch, agent)]


async def undo(perch, given):
    return await perch.session.lessons.undo(given, as_trainer=True)


async def idle(perch):
    """One look of the background loop, to its end. `learning_idle_s` must be 0."""
    with anyio.fail_after(30):
        while await perch.session._learning._learn_from_idle_chats() == 0:
            pass


async def learned(perch):
    return await perch.until(lambda: [n for n in perch.items("notice") if "Learned" in n["text"]])
