"""`perch-lsp local`, with a real llama-server. The hub is a server of our own."""

import contextlib
import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest

from perch_lsp.cli import local_setup
from perch_lsp.errors import PerchError
from perch_lsp.home import Home
from perch_lsp.models import ContextOverflow, ModelError, Needs, Request
from perch_lsp.models.local import install, saved, trial
from perch_lsp.models.local.download import DEFAULT
from perch_lsp.models.local.saved import LocalModel
from perch_lsp.settings import ProviderSettings, Settings
from perch_lsp.settings.providers import LocalSettings
from perch_lsp.types.messages import UserMessage
from tests.models import tiny_gguf
from tests.models.lab import texts
from tests.support.processes import assert_gone
from tests.support.user import program

pytestmark = pytest.mark.anyio

# Its threads spin while they wait for each other, which takes for ever on a busy machine.
ONE_THREAD = ["--threads", "1"]


@pytest.fixture
def tiny(user):
    return tiny_gguf.write(user.project / "tiny.gguf")


def servers(user):
    every = psutil.process_iter(["name", "cmdline"])
    named = (one for one in every if one.info["name"] == "llama-server")
    return [one for one in named if str(user.folder) in " ".join(one.info["cmdline"] or [])]


@contextlib.contextmanager
def hub(content):
    """Serve a fake hub. Yield its address, and the file requests that it has received."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            is_file = "/resolve/main/" in self.path or "/resolve/aaaa" in self.path
            requests.extend([self.command] * is_file)
            self.send_response(200 if is_file else 404)
            self.send_header("x-repo-commit", "a" * 40)
            self.send_header("etag", hashlib.sha256(content).hexdigest())
            self.send_header("content-length", str(len(content) * is_file))
            self.end_headers()
            return is_file

        def do_GET(self):
            self.wfile.write(content * self.do_HEAD())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", requests
        server.shutdown()


@pytest.mark.slow
def test_one_yes_installs_and_downloads_then_a_turn_is_served_and_nothing_is_left(user, tiny):
    tools = user.home / "bin"
    tools.mkdir()
    link = f"ln -s {program('llama-server')} {tools}/"
    (tools / "brew").write_text(f'#!/bin/sh\n[ -z "$WORK" ] && {link}\n')
    (tools / "brew").chmod(0o755)
    user.configure(f'[local]\narguments = {ONE_THREAD}\n[providers.azure]\napi_key_env = "WORK"')
    with hub(tiny.read_bytes()) as (address, requests):
        user.env |= {"HF_ENDPOINT": address, "WORK": "made-up", "PATH": f"{tools}:/usr/bin:/bin"}
        refused = user.perch("local", stdin="n\n")
        assert "install llama-server: brew install llama.cpp" in refused.stdout
        assert f"download {DEFAULT.rpartition('/')[2]} (1 MB)" in refused.stdout
        assert (refused.returncode, requests, len(list(tools.iterdir()))) == (1, ["HEAD"], 1)
        done = user.perch("local", stdin="y\n")
    assert "answers, with 16,384 tokens of context" in done.stdout, done.stderr
    assert (requests.count("GET"), servers(user)) == (1, [])
    assert not (user.perch_home / "local.json").stat().st_mode & 0o077

    user.env["PATH"] = "/usr/bin:/bin"  # as in an editor that was started from a desktop
    turn = user.perch("run", "Hello.")
    assert (turn.stdout, turn.returncode) == (f"{tiny_gguf.WORD}\n", 0), turn.stderr
    assert "Roost picked local/Qwen" in turn.stderr
    assert servers(user) == []


@pytest.mark.slow
def test_a_killed_perch_leaves_no_server(user, tiny, connect):
    program("llama-server")
    user.configure(f"[local]\narguments = {ONE_THREAD}")
    assert "local/tiny answers" in user.perch("local", "tiny.gguf").stdout
    client = connect().initialize()
    assert client.turn()["stopReason"] == "done"
    assert client.texts("message") == [tiny_gguf.WORD]
    [server] = servers(user)
    started = [server, *server.parent().children()]
    server.parent().kill()
    assert_gone(started)


@pytest.mark.slow
async def test_what_a_real_server_says_of_itself_and_a_restart_after_its_death(
    models, user, environ
):
    file = tiny_gguf.write(user.project / "talker.gguf", tools=False)
    local = LocalSettings(context_tokens=512, arguments=ONE_THREAD)
    settings = Settings(local=local, providers={"azure": ProviderSettings(api_key_env="WORK")})
    untried = LocalModel(file=file, program=user.home / "moved")
    environ["PATH"] = program("llama-server").rpartition("/")[0]
    saved.save(
        Home(user.perch_home, user.perch_home), await trial.try_model(untried, settings, environ)
    )
    await models.warm("roost", settings)
    model = await models.resolve("roost", settings, Needs())
    capabilities = model.capabilities
    assert (capabilities.tools, capabilities.context_tokens, capabilities.reasoning) == (
        False,
        512,
        "none",
    )
    assert servers(user) == []

    environ["OLLAMA_API_KEY"] = environ["WORK"] = "made-up"
    with pytest.raises(ContextOverflow) as overflow:
        await model.reply(Request("", [UserMessage("x" * 600)], [], "chat"), print)
    assert overflow.value.limit == 512
    [first] = servers(user)
    assert "made-up" not in first.environ().values()
    first.kill()
    assert_gone([first])
    reply = await model.reply(Request("", [UserMessage("Hi.")], [], "chat"), print)
    assert (texts(reply), reply.usage.cost_usd) == ([tiny_gguf.WORD], 0)

    # The same server, as if the user had started it.
    [second] = servers(user)
    url = f"http://127.0.0.1:{second.cmdline()[-1]}/v1"
    environ["KEY"] = (await model._locate())[1].secret
    own = Settings(providers={"own": ProviderSettings(base_url=url, api_key_env="KEY")})
    capabilities = (await models.resolve("own/any", own, Needs())).capabilities
    assert (capabilities.tools, capabilities.context_tokens, capabilities.local) == (
        False,
        512,
        True,
    )
    await models.aclose()
    assert servers(user) == []


@pytest.mark.slow
async def test_a_broken_file_is_reported_in_the_servers_words(user, tiny):
    tiny.write_bytes(tiny.read_bytes()[:-5000])
    model = LocalModel(file=tiny, program=user.home / "moved")
    settings = Settings(local=LocalSettings(llama_server=program("llama-server")))
    with pytest.raises(ModelError, match=r"stopped while loading .*tiny\.gguf \(.*corrupted"):
        await trial.try_model(model, settings, user.env)


@pytest.mark.parametrize(
    ("given", "complaint"),
    [("none.gguf", "There is no file"), ("a/b/none.gguf", "There is no file"), ("a/b/c", "GGUF")],
)
def test_a_file_that_is_no_model(user, monkeypatch, given, complaint):
    monkeypatch.setattr("os.environ", user.env)
    user.write("a/b/c", "text")
    with pytest.raises(PerchError, match=complaint):
        local_setup.set_up(user.project, given, yes=True)


def test_a_failed_install_leaves_nothing_in_the_way_of_the_next(user):
    conda = user.write(
        "bin/conda",
        '#!/bin/sh\nmkdir -p "$4/bin"; cp "$0" "$4/bin/llama-server"; exit 3',
    )
    conda.chmod(0o755)
    for name in ("mkdir", "cp"):
        conda.with_name(name).symlink_to(program(name))
    home = Home(user.perch_home, user.perch_home)
    with pytest.raises(PerchError, match=r"left no llama-server \(exit status 3\)"):
        install.install(home, LocalSettings(), {"PATH": str(conda.parent)})
    assert not (user.perch_home / "llama.cpp").exists()


async def test_an_agents_own_model_counts_as_a_model(user, model, monkeypatch):
    monkeypatch.setattr("os.environ", user.env)
    own, _, provider = model.config().partition("\n")
    user.configure(f"{provider}[agents.assistant]\n{own}")
    assert await local_setup.model_in(user.project) == "lab/main"


def test_with_no_package_manager_it_says_where_to_get_the_program(user):
    with pytest.raises(PerchError, match=r"nor any of brew.*llama\.cpp/releases"):
        install.command(Home(user.perch_home, user.perch_home), {"PATH": str(user.home)})
