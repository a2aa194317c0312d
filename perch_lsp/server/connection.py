"""JSON-RPC on top of pygls. Every request gets an answer, and no bad message stops the server."""

import contextlib
import inspect
import json
import logging
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import anyio
import attrs
from lsprotocol import converters, types
from pygls.exceptions import JsonRpcException
from pygls.protocol import (
    JsonRPCNotification,
    JsonRPCProtocol,
    JsonRPCRequestMessage,
    JsonRPCResponseMessage,
)
from pygls.server import JsonRPCServer

from perch_lsp import wire
from perch_lsp.app.config import SettingsError
from perch_lsp.errors import PerchError, UsageError
from perch_lsp.server.transport import MAX_FRAME_BYTES, Writer

T = TypeVar("T")
_log = logging.getLogger(__name__)
_Codes = types.ErrorCodes


class RequestRefused(PerchError):
    """The client answered a request with an error."""

    def __init__(self, method: str, reason: str) -> None:
        super().__init__(f"The editor refused {method}: {reason}")
        self.reason = reason


class _Endpoint(JsonRPCServer):
    def report_server_error(self, error: Exception, source: object) -> None:
        """Do nothing: `Connection` has already reported the error."""


class Connection:
    """Sends and dispatches messages. It parses params itself, as pygls drops invalid requests."""

    def __init__(self, writer: Writer) -> None:
        logging.getLogger("pygls").setLevel(logging.CRITICAL)  # it logs whole messages
        self._converter = converters.get_converter()
        for envelope in (JsonRPCNotification, JsonRPCRequestMessage, JsonRPCResponseMessage):
            self._converter.register_unstructure_hook(
                envelope, lambda message: attrs.asdict(message, recurse=False)
            )
        self._protocol = _Endpoint(JsonRPCProtocol, lambda: self._converter).protocol
        self._protocol.set_writer(writer)
        self._writer = writer
        self._notifications: dict[str, Callable[[Any], None]] = {}
        self.initialized = self.shut_down = False

    def on_request(self, method: str, params: type[T], handler: Callable[[T], Any]) -> None:
        def answer(raw: object) -> object:
            with _as_rpc_errors(method):
                return self.unstructure(handler(self.structure(raw, params)))

        async def answer_later(raw: object) -> object:
            with _as_rpc_errors(method):
                return self.unstructure(await handler(self.structure(raw, params)))

        waits = inspect.iscoroutinefunction(handler)
        self._protocol.fm.add_builtin_feature(method, answer_later if waits else answer)

    def on_notification(self, method: str, params: type[T], handler: Callable[[T], None]) -> None:
        """Register a handler. It is synchronous, so document changes apply in message order."""
        self._notifications[method] = lambda raw: handler(self.structure(raw, params))

    def structure(self, raw: object, cls: type[T]) -> T:
        if cls is dict and not isinstance(raw, dict):
            raise UsageError("an object is needed")
        if cls.__module__.startswith("lsprotocol"):
            return wire.structure(self._converter, raw, cls, wire.camel)
        return wire.load({} if raw in (None, []) else raw, cls)  # Lua sends {} as []

    def unstructure(self, value: object) -> Any:
        if isinstance(value, list):
            return [self.unstructure(element) for element in value]
        is_lsp = type(value).__module__.startswith("lsprotocol")
        return self._converter.unstructure(value) if is_lsp else wire.dump(value)

    def notify(self, method: str, params: object) -> None:
        self._protocol.notify(method, self.unstructure(params))

    async def request(self, method: str, params: object) -> Any:
        try:
            return await self._protocol.send_request_async(method, self.unstructure(params))
        except JsonRpcException as error:
            raise RequestRefused(method, error.message) from None

    async def ask(self, method: str, params: object, result: type[T], seconds: float) -> T:
        """Send a request and parse its result, or raise a PerchError if none comes in time."""
        with anyio.move_on_after(seconds):
            return wire.load(await self.request(method, params) or {}, result)
        raise PerchError(f"The editor gave no answer in {seconds:g} s.")

    async def try_request(self, method: str, params: object, seconds: float) -> bool:
        """Send a request whose result isn't needed, and return whether it succeeded in time."""
        with anyio.move_on_after(seconds), contextlib.suppress(RequestRefused):
            await self.request(method, params)
            return True
        return False

    def receive(self, body: bytes | None) -> None:
        """Handle one message. None stands for one that was too large to read."""
        if body is None:
            self._refuse(None, _Codes.InvalidRequest, f"The limit is {MAX_FRAME_BYTES:,} bytes.")
            return
        try:
            message = json.loads(body.decode("utf-8", "replace"))
        except (ValueError, RecursionError):
            self._refuse(None, _Codes.ParseError, "The message is not JSON.")
            return
        try:
            self._dispatch(message)
        except UsageError as error:
            _log.warning("Ignored %s: %s", message.get("method"), error)
        except Exception:
            _log.exception("A message could not be handled")

    def _dispatch(self, message: object) -> None:
        if not isinstance(message, dict):
            self._refuse(None, _Codes.InvalidRequest, "A message is one JSON object.")
            return
        method, params = message.get("method"), message.get("params")
        key: Any = message.get("id")
        if isinstance(method, str) and key is None:
            handler = self._notifications.get(method)
            if handler and (self.initialized or method == types.EXIT):
                handler(params)
        elif type(key) not in (int, str):
            if "error" not in message:  # or two peers would trade errors for ever
                self._refuse(None, _Codes.InvalidRequest, "The id must be a number or a string.")
        elif method is None and ("result" in message or "error" in message):
            self._protocol.handle_message(_response(key, message))
        elif not isinstance(method, str):
            self._refuse(key, _Codes.InvalidRequest, "The method must be a string.")
        elif not self.initialized and method != types.INITIALIZE:
            self._refuse(key, _Codes.ServerNotInitialized, "Send initialize first.")
        elif self.shut_down or (self.initialized and method == types.INITIALIZE):
            self._refuse(key, _Codes.InvalidRequest, f"It is too late for {method}.")
        else:
            self._protocol.handle_message(JsonRPCRequestMessage(key, method, "2.0", params))

    def _refuse(self, key: object, code: int, text: str) -> None:
        self._writer.send({"id": key, "error": {"code": code, "message": text}})


def _response(key: Any, message: wire.Json) -> Any:
    if (error := message.get("error")) is None:
        return JsonRPCResponseMessage(key, "2.0", message.get("result"))
    text = str(error.get("message") if isinstance(error, dict) else error)
    return types.ResponseErrorMessage(
        id=key, error=types.ResponseError(code=_Codes.InternalError, message=text)
    )


@contextlib.contextmanager
def _as_rpc_errors(method: str) -> Iterator[None]:
    try:
        yield
    except PerchError as error:
        bad_params = isinstance(error, UsageError) and not isinstance(error, SettingsError)
        code = _Codes.InvalidParams if bad_params else types.LSPErrorCodes.RequestFailed
        raise JsonRpcException(str(error), code, error.facts) from None
    except Exception as error:
        _log.exception("%s failed", method)
        raise JsonRpcException(f"A fault in Perch: {error!r}", _Codes.InternalError) from None
