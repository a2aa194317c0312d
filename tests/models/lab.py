"""What the tests of `models` share."""

import pytest

from perch_lsp import wire
from perch_lsp.models import Request, Retrying
from perch_lsp.settings import Api, ProviderSettings, Settings
from perch_lsp.types.messages import ToolResult, ToolSpec, UserMessage
from tests.support.scripted import APIS

every_api = pytest.mark.parametrize("api", APIS)

_PROPERTIES = {"path": {"type": "string"}, "limit": {"type": "integer"}}
TOOLS = [
    ToolSpec(name, "A tool.", {"type": "object", "properties": _PROPERTIES, "required": ["path"]})
    for name in ("read", "stat")
]


class Lab:
    def __init__(self, models, server):
        self.models = models
        self.server = server
        self.history = [UserMessage("Fix it.")]
        self.events = []

    def settings(self, api="openai-chat", name="lab/main", **options):
        options = {"base_url": self.server.base_url(api), **options}
        provider = ProviderSettings(api=Api(api), **options)
        return Settings(model=name, providers={name.partition("/")[0]: provider})

    async def ask(self, api="openai-chat", name="lab/main", **options):
        """Get one reply, and add it to the history as it would come back from the database."""
        model = self.models.pick(name, self.settings(api, name, **options))
        request = Request("Be brief.", self.history, TOOLS, "chat-1")
        reply = await model.reply(request, self.events.append)
        self.history.append(wire.load(wire.dump(reply), type(reply)))
        assert self.history[-1] == reply
        return reply

    def answer(self):
        calls = self.history[-1].calls
        self.history += [ToolResult(call.id, call.name, f"{call.name} ran") for call in calls]

    def streamed(self, kind):
        return "".join(event.text for event in self.events if isinstance(event, kind))

    @property
    def retries(self):
        return [event for event in self.events if isinstance(event, Retrying)]


def made(reply):
    return [(call.name, call.arguments) for call in reply.calls]


def texts(reply):
    return [part.text for part in reply.parts if part.kind == "text"]


def vendors(user, server, *names, more=""):
    """Set the user up with Roost, and with those vendors at the scripted server."""
    apis = {"anthropic": "anthropic", "openai": "openai-responses", "gemini": "gemini"}
    tables = (f'[providers.{name}]\nbase_url = "{server.base_url(apis[name])}"' for name in names)
    user.configure("\n".join([more, *tables]))
