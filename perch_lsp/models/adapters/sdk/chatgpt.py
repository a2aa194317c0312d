"""Sign in with ChatGPT, which OpenAI offers to open-source programs on a user's machine."""

import dataclasses
import json
import uuid
from collections.abc import Callable

import httpx2
from anyio import to_thread
from pydantic_ai.exceptions import ModelAPIError, UserError
from pydantic_ai.providers.openai_chatgpt import (
    OpenAIChatGPTCredentials,
    OpenAIChatGPTOAuthFlow,
    OpenAIChatGPTProvider,
)

from perch_lsp.errors import PerchError
from perch_lsp.models.errors import Denied
from perch_lsp.models.key_store import KeyStore
from perch_lsp.models.keys import LOGIN
from perch_lsp.models.providers import CHATGPT, Provider

_HOST = f"{CHATGPT}-host"  # identifies this installation to OpenAI, and survives a logout


class _CredentialStore:
    """Keeps the tokens in a file that all processes share, as a refresh token works only once."""

    def __init__(self, keys: KeyStore) -> None:
        self._keys = keys

    def read(self) -> OpenAIChatGPTCredentials | None:
        try:
            return OpenAIChatGPTCredentials(**json.loads(self._keys.get(CHATGPT) or ""))
        except (ValueError, TypeError):
            return None

    async def load(self) -> OpenAIChatGPTCredentials:
        if (credentials := self.read()) is None:
            raise Denied("Perch is not signed in to ChatGPT", f"run `{LOGIN} {CHATGPT}`")
        return credentials

    async def save(self, credentials: OpenAIChatGPTCredentials) -> None:
        text = json.dumps(dataclasses.asdict(credentials))
        await to_thread.run_sync(self._keys.save, CHATGPT, text)


def signed_in(
    provider: Provider, keys: KeyStore, http: httpx2.AsyncClient
) -> OpenAIChatGPTProvider:
    chatgpt = OpenAIChatGPTProvider(
        credential_source=_CredentialStore(keys), base_url=provider.base_url, http_client=http
    )
    chatgpt.client.max_retries, chatgpt.client.timeout = 0, http.timeout
    return chatgpt


async def sign_in(keys: KeyStore, port: int, show: Callable[[str], None]) -> None:
    """Run the OAuth flow. `show` opens an address, which redirects to `port` on loopback."""
    store = _CredentialStore(keys)
    earlier, host = store.read(), keys.get(_HOST) or uuid.uuid4().urn
    keys.save(_HOST, host)
    flow = OpenAIChatGPTOAuthFlow(
        app_name="Perch",
        host_id=host,
        client_id=earlier.client_id if earlier else None,
        redirect_uri=f"http://127.0.0.1:{port}/auth/callback",
    )
    show(flow.authorization_url(extra_params={"prompt": "consent"}))
    try:
        credentials = await flow.exchange_code_from_callback()
    except (UserError, ModelAPIError, httpx2.HTTPError, OSError) as error:
        raise PerchError(f"The sign-in failed: {str(error).rstrip('.')}. Try it again.") from None
    if not credentials.plan_usage_granted:
        raise PerchError("Perch wasn't allowed to use your plan. Sign in again, and approve that.")
    await store.save(credentials)
