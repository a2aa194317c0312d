"""An MCP server with OAuth, on the official SDK. Its sign-in page agrees at once."""

import contextlib
import secrets
import time

from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthToken

from tests.connectors.lab import listening


class Issuer:
    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}
        self.issued, self.asked = [], []
        self.refreshes, self.agrees, self.url = 0, True, ""

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        self.asked.append(params)
        code = secrets.token_hex(16)
        self.codes[code] = AuthorizationCode(
            **params.model_dump(exclude={"state", "scopes"}),
            code=code,
            scopes=params.scopes or [],
            expires_at=time.time() + 300,
            client_id=client.client_id,
        )
        answer = {"code": code} if self.agrees else {"error": "access_denied"}
        return construct_redirect_uri(str(params.redirect_uri), state=params.state, **answer)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.pop(authorization_code, None)

    async def exchange_authorization_code(self, client, authorization_code):
        return self._issue(client, authorization_code.scopes)

    async def load_refresh_token(self, client, refresh_token):
        return self.refresh.get(refresh_token)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        del self.refresh[refresh_token.token]
        self.refreshes += 1
        return self._issue(client, scopes)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def revoke_token(self, token):
        self.revoke_all()

    def revoke_all(self):
        self.access.clear()
        self.refresh.clear()

    def _issue(self, client, scopes):
        access, refresh = secrets.token_hex(16), secrets.token_hex(16)
        self.issued += [access, refresh]
        facts = {"client_id": client.client_id, "scopes": scopes, "resource": self.url}
        self.access[access] = AccessToken(token=access, **facts)
        self.refresh[refresh] = RefreshToken(token=refresh, **facts)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)


@contextlib.contextmanager
def protected(*, registers=True):
    issuer = Issuer()

    def build(base):
        issuer.url = f"{base}/mcp"
        auth = AuthSettings(
            issuer_url=base,
            resource_server_url=issuer.url,
            client_registration_options=ClientRegistrationOptions(enabled=registers),
            revocation_options=RevocationOptions(enabled=True),
            validate_token_resource=True,
        )
        server = MCPServer("vault", log_level="ERROR", auth=auth, auth_server_provider=issuer)

        @server.tool()
        def add(a: int, b: int) -> int:
            return a + b

        return server.streamable_http_app()

    with listening(build=build):
        yield issuer
