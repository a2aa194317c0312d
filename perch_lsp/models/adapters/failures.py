"""Turns whatever an adapter raises into `ModelError`s, each with a plain remedy."""

import re
import ssl
from collections.abc import Iterator

import httpx2
from attrs import frozen

from perch_lsp.models.adapters import rate_limits
from perch_lsp.models.adapters.api_errors import ApiError, Kind, Unfinished
from perch_lsp.models.adapters.network import silence_timeout_s
from perch_lsp.models.adapters.overflows import blames_prompt, is_overflow, stated_limit
from perch_lsp.models.adapters.text import well_formed
from perch_lsp.models.errors import (
    ContextOverflow,
    Denied,
    ModelError,
    OutOfQuota,
    RequestRejected,
    Transient,
    UnknownModel,
    WrongKey,
)
from perch_lsp.models.providers import BEDROCK, CHATGPT, VERTEX, Key, Provider

_LATER = "try again later, or choose another model"
_LONGEST_QUOTE = 300
_UNSUPPORTED = re.compile(r"\b(images?|tool use)\b(?![-_/])", re.I)
_SIGN_IN = {
    BEDROCK: "sign in to AWS, as with `aws sso login`, or set AWS_BEARER_TOKEN_BEDROCK",
    VERTEX: "run `gcloud auth application-default login`",
    CHATGPT: f"run `perch-lsp login {CHATGPT}`",
}


@frozen
class ErrorTranslator:
    provider: Provider
    model_id: str
    key: Key | None
    proxied: bool

    def _cut_off(self) -> Transient:
        return Transient(
            f"{self.provider.label} ended its reply before it was finished", _LATER, retries=3
        )

    def explain(self, error: Exception) -> ModelError:
        for cause in _causes(error):
            if isinstance(cause, ModelError):
                return cause
            if self.provider.sdk_authenticates and _is_about_credentials(cause):
                return self._wrong_key()
        if isinstance(error, httpx2.TransportError):
            return self._from_transport_error(error)
        if isinstance(error, Unfinished):
            return self._cut_off()
        if isinstance(error, ApiError):
            return self._from_api_error(error)
        # Streams are not validated, so garbage surfaces as any exception at all.
        return Transient(
            f"{self.provider.label} sent a reply that Perch can't read ({self._quote(error)})",
            f"check that {self.provider.address} speaks the {self.provider.api} API",
            retries=2,
        )

    @property
    def _model(self) -> str:
        return f"{self.provider.name}/{self.model_id}"

    def _from_transport_error(self, error: Exception) -> ModelError:
        provider, causes = self.provider, list(_causes(error))

        def caused_by(*kinds: type[BaseException]) -> bool:
            return any(isinstance(cause, kinds) for cause in causes)

        if caused_by(ssl.SSLCertVerificationError):
            return ModelError(
                f"The certificate of {provider.address} is not trusted; add its authority to "
                "the system's certificates, or name it in SSL_CERT_FILE."
            )
        if caused_by(httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError):
            if self.proxied:
                remedy = (
                    "check the proxy in HTTPS_PROXY or HTTP_PROXY, or list the host in NO_PROXY"
                )
            elif provider.is_hosted:
                remedy = "check your connection"
            elif provider.is_run_by_perch:
                remedy = "try again, or run `perch-lsp local` to see why"
            elif provider.name == "ollama":
                remedy = "start it with `ollama serve`, or correct OLLAMA_HOST"
            else:
                remedy = f"start the server, or correct providers.{provider.name}.base_url"
            return Transient(
                f"{provider.label} can't be reached at {provider.address}",
                remedy,
                retries=1 if caused_by(httpx2.ConnectTimeout) else 2,
                affects_provider=True,
            )
        if caused_by(httpx2.TimeoutException):
            return Transient(
                f"{provider.label} sent nothing for {silence_timeout_s(provider):g} s",
                f"try again, or raise providers.{provider.name}.silence_timeout_s",
                retries=1,
            )
        return self._cut_off()

    def _from_api_error(self, error: ApiError) -> ModelError:
        label, status, kind = self.provider.label, error.status, error.kind
        message = self._quote(error.message)
        detail = ": ".join(filter(None, [f"HTTP {status}" if status else "", message]))
        if kind in (Kind.QUOTA, Kind.RATE_LIMIT):
            return self._from_limit(error, message)
        if kind is Kind.OVERFLOW or is_overflow(error.whole):
            return self._overflow(error, message or detail, stated_limit(error.whole))
        # With a key, 403 is about a region or a permission. Gemini's wrong key is a 400.
        denied = kind is Kind.DENIED and (status != 403 or not self.key)
        if denied or "API key not valid" in message:
            return self._wrong_key()
        # Some servers answer 404 or 500 to a request for what the model can't do.
        if kind in (Kind.NOT_FOUND, Kind.SERVER) and _UNSUPPORTED.search(message):
            kind, status = Kind.REJECTED, None
        if kind is Kind.NOT_FOUND:
            return self._not_found(error, message)
        if kind is not Kind.SERVER:
            return RequestRejected(
                f"{label} refused the request ({detail}); see to that, or choose another model.",
                message,
                status,
            )
        return Transient(f"{label} failed ({detail})", _LATER, wait_s=error.wait_s)

    def _overflow(self, error: ApiError, message: str, limit: int | None) -> ContextOverflow:
        return ContextOverflow(
            f"The chat is too long for {self._model} ({message}); "
            "start a new chat, or choose a model with a larger context.",
            message,
            limit,
            prompt_alone=blames_prompt(error.message),
        )

    def _from_limit(self, error: ApiError, message: str) -> ModelError:
        """Explain a rate limit or a quota, and decide whether a wait can help."""
        label, quote = self.provider.label, f" ({message})" if message else ""
        if error.kind is Kind.QUOTA:
            return OutOfQuota(
                f"{label} says that the account is out of credit or quota{quote}",
                "add some, or choose another model",
                affordable=rate_limits.affordable_tokens(error.whole),
            )
        if tokens := rate_limits.exceeded_by_one_request(error.whole):
            return self._overflow(error, message, tokens)
        if rate_limits.is_lasting(error.whole):
            return OutOfQuota(
                f"{label} has no quota left for {self.model_id}{quote}",
                "choose another model, or a higher plan",
                affects_provider=False,
            )
        wait_s = rate_limits.stated_wait_s(error.whole) if error.wait_s is None else error.wait_s
        return Transient(f"{label} is limiting requests{quote}", _LATER, wait_s=wait_s)

    def _wrong_key(self) -> ModelError:
        # Leave out the provider's message, because it often quotes part of the key.
        provider = self.provider
        login = f"run `perch-lsp login {provider.name}`"
        if provider.sdk_authenticates and (self.key is None or provider.name == CHATGPT):
            return Denied(f"{provider.label} has no valid credentials", _SIGN_IN[provider.name])
        if self.key is None:
            ways = " or ".join([login, *(f"set {name}" for name in provider.key_variables[:1])])
            return WrongKey(f"{provider.label} needs a key", ways)
        if self.key.source in provider.key_variables:
            remedy = f"correct that variable, or unset it and {login}"
        else:
            remedy = f"{login} with a valid one"
        return WrongKey(f"{provider.label} rejected the key from {self.key.source}", remedy)

    def _not_found(self, error: ApiError, message: str) -> ModelError:
        provider = self.provider
        if provider.name == "ollama":
            remedy = f"get it with `ollama pull {self.model_id}`"
        elif error.similar_model:
            remedy = f"try {provider.name}/{error.similar_model}"
        elif provider.is_hosted or "model" in message.lower():
            remedy = "correct the model setting"
        else:
            remedy = f"check the name, and that {provider.address} is its {provider.api} address"
        return UnknownModel(f"{provider.label} has no model {self.model_id!r}", remedy)

    def _quote(self, message: object) -> str:
        """Make outside text fit to show: one short printable line, with the key hidden."""
        text = str(message).replace(self.key.secret, "[key]") if self.key else str(message)
        text = "".join(c for c in " ".join(well_formed(text[:4000]).split()) if c.isprintable())
        return text[:_LONGEST_QUOTE] + "…" if len(text) > _LONGEST_QUOTE else text.rstrip(".")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _is_about_credentials(error: BaseException) -> bool:
    """Recognize a cloud SDK's credential error by name, since the SDK may not be installed."""
    if type(error).__module__.startswith(("botocore.exceptions", "google.auth")):
        return True
    return "Credentials" in type(error).__name__ or "resolve AWS credentials" in str(error)
