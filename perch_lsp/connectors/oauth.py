"""Signs in to an MCP server through the SDK's OAuth client. Import it lazily, as the SDK is."""

from collections.abc import Callable, Sequence
from pathlib import Path

import httpx2
from mcp.client import oauth

from perch_lsp.connectors.browser import open_in_browser
from perch_lsp.connectors.definitions import Launch
from perch_lsp.connectors.http import any_host_client
from perch_lsp.connectors.http import explain as explain_http
from perch_lsp.errors import PerchError
from perch_lsp.settings.connectors import OAuthClient
from perch_lsp.workspace.text import one_line

LOGIN_SECONDS = 300


class _Steps(oauth.OAuthSteps):
    """Uses the client that the settings name, and keeps the address of the sign-in page."""

    def __init__(self, client: OAuthClient) -> None:
        self._client = client
        self.address = ""

    async def get_client(
        self, ctx: oauth.StepContext, discovery: oauth.Discovery, scopes: Sequence[str], /
    ) -> oauth.RegisteredClient:
        if not self._client.client_id:
            return await super().get_client(ctx, discovery, scopes)
        # `ServerSettings.client` needs the issuer, which only discovery gives.
        return oauth.RegisteredClient(
            issuer=discovery.authorization_server.issuer,
            client_id=self._client.client_id,
            client_secret=self._client.client_secret or None,
        )

    async def start_authorization(
        self,
        ctx: oauth.StepContext,
        discovery: oauth.Discovery,
        client: oauth.RegisteredClient,
        scopes: Sequence[str],
        /,
        **params: str | None,
    ) -> oauth.PendingAuthorization:
        pending = await super().start_authorization(ctx, discovery, client, scopes, **params)
        self.address = pending.url
        return pending


class Account:
    """The user's tokens for one server's address, which all of Perch's processes share."""

    def __init__(self, name: str, launch: Launch, folder: Path) -> None:
        assert launch.oauth
        self.launch, self._name, self._steps = launch, name, _Steps(launch.oauth)
        self._challenge: oauth.Challenge | None = None  # says which scopes the server wants
        app = oauth.OAuthApp(
            "Perch",
            store=oauth.FileOAuthStore(folder, encryption_key=None),
            server_settings={launch.url: _server_settings(launch.oauth)},
            steps=self._steps,
            http_client_factory=any_host_client,
        )
        # It has no authorization handler, so a refused request raises and opens no browser.
        self.auth = app.auth(launch.url, user_id="perch")

    def asks_for_sign_in(self, error: BaseException) -> bool:
        """Return whether signing in would mend the error, and keep what the server asked for."""
        if not isinstance(error, oauth.AuthorizationRequiredError):
            return False
        self._challenge = error.challenge or self._challenge
        return True

    async def log_in(self, show: Callable[[str], None]) -> None:
        """Give `show` the sign-in page's address, open it, and wait until the user is done."""

        async def open_page(local_redirect: str) -> None:
            show(self._steps.address)
            open_in_browser(local_redirect)

        try:
            await oauth.authorize_in_browser(
                self.auth, self._challenge, open_url=open_page, timeout=LOGIN_SECONDS
            )
        except oauth.OAuthError as error:
            raise PerchError(f"The sign-in to {self._name} failed. {self.explain(error)}") from None
        self._challenge = None

    async def log_out(self) -> str:
        """Forget the tokens, and ask their issuer to revoke them. Return what to tell the user."""
        try:
            had_tokens = await self.auth.get_tokens() is not None
            revoked = await self.auth.delete_tokens()
        except oauth.OAuthError as error:
            raise PerchError(self.explain(error)) from None
        if not had_tokens:
            return f"Perch was not signed in to {self._name}."
        rest = "" if revoked else " Its tokens are forgotten, but the server didn't revoke them."
        return f"Signed out of {self._name}.{rest}"

    def explain(self, error: oauth.OAuthError) -> str:
        """Describe an error. The server's own description is left out, as it may quote a token."""
        setting = f"mcp_servers.{self._name}.oauth"
        if isinstance(error, oauth.PreRegistrationRequiredError):
            return (
                f"It needs a registered client. Register one at {one_line(error.issuer, 200)} with "
                f"the redirect address http://localhost:PORT/callback, and set client_id and "
                f"callback_port in {setting}."
            )
        known = {
            "access_denied": "Access was denied in the browser.",
            "expired": f"It was not finished in {LOGIN_SECONDS / 60:g} minutes.",
            "port_unavailable": f"Its port is in use ({setting}.callback_port).",
            "insecure_server_url": "Its url must start with https://, unless it is this machine.",
        }
        cause = error.__cause__
        why = f" {explain_http(cause)}" if isinstance(cause, httpx2.HTTPError) else ""
        return known.get(error.reason) or f"{one_line(str(error), 500).rstrip('.')}.{why}"


def _server_settings(client: OAuthClient) -> oauth.ServerSettings:
    # Claude Code's address, so that a client which was registered for it works as it is.
    is_fixed = bool(client.client_id or client.callback_port)
    fixed = f"http://localhost:{client.callback_port or 0}/callback"
    return oauth.ServerSettings(
        scopes=[word for scope in client.scopes for word in scope.split()] or None,
        redirect_uri=fixed if is_fixed else None,
        allow_fixed_redirect_uri=is_fixed,
    )
