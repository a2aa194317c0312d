"""The methods under `perch/` and their types, with no logic. docs/protocol.md follows it."""

from attrs import Factory, frozen

from perch_lsp.app.completion import Completions
from perch_lsp.types import approvals, views
from perch_lsp.types.annotations import InlineState, LineNotes, LineOrigin
from perch_lsp.types.chats import ChatSummary, CommandSummary, ExportFormat, Forked, RewindScope
from perch_lsp.types.debugging import DebugState, TerminalRun
from perch_lsp.types.modes import ChatMode, ChatSettings, Choices
from perch_lsp.types.pending import OnConflict, PendingFile, Rejected
from perch_lsp.types.updates import WireUpdate
from perch_lsp.wire import Json


@frozen
class Nothing:
    pass


@frozen(kw_only=True)
class ContextEntry:
    kind: str
    uri: str | None = None
    range: approvals.Range | None = None
    message: str | None = None
    source: str | None = None
    command: str | None = None
    output: str | None = None
    exit_code: int | None = None


@frozen
class ChatRef:
    chat_id: str


@frozen(kw_only=True)
class NewParams(Choices):
    worktree: bool | None = None


@frozen
class NewResult:
    chat_id: str
    settings: ChatSettings
    worktree: str | None = None


@frozen
class SendParams:
    chat_id: str
    text: str
    context: list[Json] | None = None  # each a ContextEntry, unless its kind is unknown
    queue: bool | None = None


@frozen
class QueueParams:
    chat_id: str
    id: str
    text: str | None = None
    send: bool | None = None


@frozen
class ButtonParams:
    chat_id: str
    text: str


@frozen
class ChatStatus:
    chat: ChatSummary


@frozen
class SendResult:
    turn_id: str


@frozen(kw_only=True)
class ConfigureParams(Choices):
    chat_id: str


@frozen
class ConfigureResult:
    settings: ChatSettings


@frozen
class LoadParams:
    chat_id: str
    before: int | None = None
    limit: int | None = None


@frozen
class LoadResult:
    items: list[Json]
    seq: int
    prompts: list[Json]
    settings: ChatSettings
    title: str
    before: int | None = None
    chat: ChatSummary | None = None


@frozen
class ListParams:
    limit: int | None = None


@frozen
class ListResult:
    chats: list[ChatSummary]


@frozen
class SearchParams:
    text: str
    limit: int | None = None


@frozen
class TitleParams:
    chat_id: str
    title: str


@frozen
class ForkParams:
    chat_id: str
    item_id: str | None = None


@frozen
class ExportParams:
    chat_id: str
    format: ExportFormat


@frozen
class DeleteParams:
    chat_id: str
    dry_run: bool | None = None


@frozen
class RewindParams:
    chat_id: str
    turn_id: str
    scope: RewindScope


@frozen
class RewindResult:
    reverted: list[str]
    conflicts: list[str]
    kept: list[str]


@frozen
class PromptRef:
    prompt_id: str


@frozen
class CommandsResult:
    commands: list[CommandSummary]


@frozen
class Dismissal:
    prompt_id: str
    chat_id: str


@frozen
class Uris:
    uris: list[str]


@frozen
class SaveResult:
    saved: list[str] = Factory(list)


@frozen
class PlanArgument:
    context: list[Json]
    text: str | None = None


@frozen
class PlanResult:
    chat_id: str
    turn_id: str


@frozen
class AskArgument:
    context: list[Json]
    text: str
    mode: ChatMode | None = None


@frozen
class AddToChatArgument:
    context: list[Json]


@frozen
class Words:
    text: str | None = None


@frozen
class CompleteParams:
    text: str


@frozen
class ChangesParams:
    uri: str | None = None
    chat_id: str | None = None
    turn_id: str | None = None


@frozen
class AcceptParams(ChangesParams):
    hunk_id: str | None = None


@frozen
class RejectParams(AcceptParams):
    feedback: str | None = None
    on_conflict: OnConflict | None = None


@frozen
class UndoParams:
    reject_id: str | None = None


@frozen
class FileRef:
    uri: str


@frozen
class PendingFiles:
    files: list[PendingFile]


@frozen
class DiagnosticsParams:
    uris: list[str]
    wait_ms: int
    briefly: bool | None = None


@frozen
class MoveParams:
    old_uri: str
    new_uri: str


@frozen
class Location:
    uri: str
    range: approvals.Range


@frozen
class Diagnostic(Location):
    message: str
    severity: int | None = None
    source: str | None = None


@frozen
class Diagnostics:
    diagnostics: list[Diagnostic] = Factory(list)


@frozen
class AtPosition:
    uri: str
    position: approvals.Position


@frozen
class Locations:
    locations: list[Location] = Factory(list)


@frozen
class RenameParams(AtPosition):
    new_name: str


@frozen
class RenameEdit(Location):
    new_text: str


@frozen
class RenameEdits:
    edits: list[RenameEdit] = Factory(list)


@frozen
class SymbolQuery:
    query: str


@frozen
class Symbol(Location):
    name: str
    kind: int | None = None  # LSP's SymbolKind
    container: str | None = None


@frozen
class Symbols:
    symbols: list[Symbol] = Factory(list)


@frozen
class InlineParams(Location):
    instruction: str
    chat_id: str | None = None
    context: list[Json] | None = None


@frozen
class EditArgument(Location):
    instruction: str | None = None
    context: list[Json] | None = None


@frozen
class DismissArgument:
    finding_id: str
    reason: str | None = None


@frozen
class AtLine:
    uri: str
    line: int


@frozen
class NoteParams(Location):
    text: str
    note_id: str | None = None


@frozen
class NoteRef:
    note_id: str | None = None


@frozen
class SendNotesParams:
    chat_id: str
    text: str | None = None


@frozen
class DebugRequest:
    command: str
    arguments: Json


@frozen
class DebugResponse:
    body: Json | None = None


@frozen
class BreakpointParams(AtLine):
    on: bool


@frozen
class AgentRef:
    agent: str | None = None


@frozen(kw_only=True)
class NightlyParams(AgentRef):
    on: bool


@frozen
class Learned:
    agent: str


@frozen
class Ref:
    id: str


@frozen
class TextResult:
    text: str


@frozen
class Jobs:
    jobs: list[views.JobRow]


@frozen
class TraceRows:
    traces: list[views.TraceRow]


@frozen
class Replay:
    steps: list[views.ReplayStep]


@frozen
class Method:
    name: str
    params: type
    result: type | None = None
    is_feature: bool = False  # sent only to a side that lists it


NEW = Method("perch/chat/new", NewParams, NewResult)
SEND = Method("perch/chat/send", SendParams, SendResult)
CANCEL = Method("perch/chat/cancel", ChatRef)
CONFIGURE = Method("perch/chat/configure", ConfigureParams, ConfigureResult)
LOAD = Method("perch/chat/load", LoadParams, LoadResult)
LIST = Method("perch/chat/list", ListParams, ListResult)
ANSWER = Method("perch/prompt/answer", PromptRef)
REWIND = Method("perch/chat/rewind", RewindParams, RewindResult)
CHANGES = Method("perch/changes/list", ChangesParams, PendingFiles)
ACCEPT = Method("perch/changes/accept", AcceptParams)
REJECT = Method("perch/changes/reject", RejectParams)
UNDO_REJECT = Method("perch/changes/undo", UndoParams, TextResult, is_feature=True)
ORIGINAL = Method("perch/changes/original", FileRef, TextResult, is_feature=True)
COMPLETE = Method("perch/chat/complete", CompleteParams, Completions, is_feature=True)
CLOSE = Method("perch/chat/close", ChatRef, is_feature=True)
QUEUE = Method("perch/chat/queue", QueueParams, is_feature=True)
BUTTON = Method("perch/chat/command", ButtonParams, SendResult, is_feature=True)
READ = Method("perch/chat/read", ChatRef, is_feature=True)
SEARCH = Method("perch/chat/search", SearchParams, ListResult, is_feature=True)
RENAME_CHAT = Method("perch/chat/rename", TitleParams, is_feature=True)
FORK = Method("perch/chat/fork", ForkParams, Forked, is_feature=True)
EXPORT = Method("perch/chat/export", ExportParams, TextResult, is_feature=True)
DELETE = Method("perch/chat/delete", DeleteParams, TextResult, is_feature=True)
COMMANDS = Method("perch/commands/list", Nothing, CommandsResult, is_feature=True)
MODELS = Method("perch/models/list", ChatRef, views.ModelMenu, is_feature=True)
LESSONS = Method("perch/learning/list", AgentRef, views.TimeLearn, is_feature=True)
UNLEARN = Method("perch/learning/undo", Ref, TextResult, is_feature=True)
APPROVE_LESSON = Method("perch/learning/approve", Ref, TextResult, is_feature=True)
CONSOLIDATE = Method("perch/learning/consolidate", AgentRef, TextResult, is_feature=True)
NIGHTLY = Method("perch/learning/nightly", NightlyParams, TextResult, is_feature=True)
JOBS = Method("perch/jobs/list", Nothing, Jobs, is_feature=True)
TRACES = Method("perch/traces/list", ListParams, TraceRows, is_feature=True)
REPLAY = Method("perch/traces/show", Ref, Replay, is_feature=True)
INLINE = Method("perch/edit/inline", InlineParams, PlanResult, is_feature=True)
WHY = Method("perch/line/why", AtLine, LineOrigin, is_feature=True)
NOTES = Method("perch/notes/list", Nothing, LineNotes, is_feature=True)
SET_NOTE = Method("perch/notes/set", NoteParams, NoteRef, is_feature=True)
REMOVE_NOTE = Method("perch/notes/remove", NoteRef, is_feature=True)
SEND_NOTES = Method("perch/notes/send", SendNotesParams, SendResult, is_feature=True)
DEBUG_CHANGED = Method("perch/debug/changed", DebugState, is_feature=True)

UPDATE = Method("perch/chat/update", WireUpdate)
STATUS = Method("perch/chat/status", ChatStatus, is_feature=True)
CHANGED = Method("perch/changes/update", PendingFiles)
REJECTED = Method("perch/changes/rejected", Rejected, is_feature=True)
INLINE_CHANGED = Method("perch/edit/update", InlineState, is_feature=True)
NOTES_CHANGED = Method("perch/notes/update", LineNotes, is_feature=True)
DISMISS = Method("perch/prompt/dismiss", Dismissal)
LEARNED = Method("perch/learning/update", Learned, is_feature=True)

PERMISSION = Method(
    "perch/permission/request", approvals.PermissionPrompt, approvals.PermissionAnswer
)
PLAN = Method("perch/plan/approve", approvals.PlanPrompt, approvals.PlanAnswer)
QUESTION = Method("perch/question/ask", approvals.QuestionPrompt, approvals.QuestionAnswer)
SAVE = Method("perch/editor/save", Uris, SaveResult)
DIAGNOSTICS = Method("perch/editor/diagnostics", DiagnosticsParams, Diagnostics)
DEFINITION = Method("perch/editor/definition", AtPosition, Locations, is_feature=True)
REFERENCES = Method("perch/editor/references", AtPosition, Locations, is_feature=True)
HOVER = Method("perch/editor/hover", AtPosition, Words, is_feature=True)
SYMBOLS = Method("perch/editor/symbols", SymbolQuery, Symbols, is_feature=True)
TERMINAL = Method("perch/editor/terminal", Nothing, TerminalRun, is_feature=True)
DEBUG = Method("perch/debug/request", DebugRequest, DebugResponse, is_feature=True)
BREAKPOINT = Method("perch/debug/breakpoint", BreakpointParams, is_feature=True)
RENAME = Method("perch/editor/rename", RenameParams, RenameEdits, is_feature=True)
IMPORTS = Method("perch/editor/imports", MoveParams, RenameEdits, is_feature=True)
RELOAD = Method("perch/editor/reload", Uris, is_feature=True)

PLAN_COMMAND = Method("perch.plan", PlanArgument, PlanResult)
ASK_COMMAND = Method("perch.ask", AskArgument, PlanResult)
ADD_TO_CHAT_COMMAND = Method("perch.addToChat", AddToChatArgument)
EDIT_COMMAND = Method("perch.edit", EditArgument, PlanResult)
DISMISS_COMMAND = Method("perch.dismiss", DismissArgument)
WHY_COMMAND = Method("perch.why", AtLine, LineOrigin)
ACCEPT_COMMAND = Method("perch.accept", AcceptParams)
REJECT_COMMAND = Method("perch.reject", RejectParams)
UNDO_REJECT_COMMAND = Method("perch.undoReject", UndoParams, TextResult)
ANSWER_COMMAND = Method("perch.answer", PromptRef)
CHAT_COMMAND = Method("perch.chat", Nothing)
SEND_COMMAND = Method("perch.send", Words)
STOP_COMMAND = Method("perch.stop", Nothing)
NEW_CHAT_COMMAND = Method("perch.newChat", Nothing)
APPROVE_COMMAND = Method("perch.approve", Words)
DENY_COMMAND = Method("perch.deny", Words)
SKIP_SAVE_COMMAND = Method("perch.skipSave", Nothing)
