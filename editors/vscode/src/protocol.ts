// Written by tests/server/test_clients.py from the server's types. Don't edit it.

export const VERSION = 1;
export const AUTO_EDITS = "Apply edits from here on, still ask for commands";
export const PROVIDERS = [
  {"name": "anthropic", "label": "Anthropic", "keyUrl": "https://console.anthropic.com/settings/keys"},
  {"name": "openai", "label": "OpenAI", "keyUrl": "https://platform.openai.com/api-keys"},
  {"name": "gemini", "label": "Gemini", "keyUrl": "https://aistudio.google.com/apikey"},
  {"name": "openrouter", "label": "OpenRouter", "keyUrl": "https://openrouter.ai/keys"},
  {"name": "deepseek", "label": "DeepSeek", "keyUrl": "https://platform.deepseek.com/api_keys"},
  {"name": "moonshot", "label": "Moonshot", "keyUrl": "https://platform.moonshot.ai/console/api-keys"},
  {"name": "zai", "label": "Z.AI", "keyUrl": "https://z.ai/manage-apikey/apikey-list"},
  {"name": "xai", "label": "xAI", "keyUrl": "https://console.x.ai"},
  {"name": "mistral", "label": "Mistral", "keyUrl": "https://console.mistral.ai/api-keys"},
  {"name": "groq", "label": "Groq", "keyUrl": "https://console.groq.com/keys"},
];
/** The keys that an item's first update has, and a later one may lack. */
export const ITEM_KEYS: Record<string, string[] | undefined> = {
  turn: ["status", "files", "checks"],
  userMessage: ["text", "context"],
  message: ["text"],
  thinking: ["text"],
  toolCall: ["tool", "title", "status", "text"],
  task: ["taskId", "command", "status", "text"],
  plan: ["title", "steps", "status"],
  todos: ["todos"],
  helper: ["name", "task", "status", "text"],
  finding: ["findingId", "number", "uri", "path", "line", "severity", "text"],
  notice: ["text", "level"],
  usage: ["model", "inputTokens", "cachedTokens", "outputTokens"],
};

export type Item = TurnItem | UserItem | MessageItem | ThinkingItem | ToolCallItem | TaskItem | PlanItem | TodosItem | SubagentItem | FindingItem | NoticeItem | UsageItem;
export type Patch = Pick<Item, "id" | "kind" | "turnId"> & Partial<Item> & { append?: string };
export type Prompt = PermissionPrompt | PlanPrompt | QuestionPrompt;

export interface Methods {
  "perch/chat/new": { params: NewParams; result: NewResult };
  "perch/chat/send": { params: SendParams; result: SendResult };
  "perch/chat/cancel": { params: ChatRef; result: null };
  "perch/chat/configure": { params: ConfigureParams; result: ConfigureResult };
  "perch/chat/load": { params: LoadParams; result: LoadResult };
  "perch/chat/list": { params: ListParams; result: ListResult };
  "perch/prompt/answer": { params: PromptRef; result: null };
  "perch/chat/rewind": { params: RewindParams; result: RewindResult };
  "perch/changes/list": { params: ChangesParams; result: PendingFiles };
  "perch/changes/accept": { params: AcceptParams; result: null };
  "perch/changes/reject": { params: RejectParams; result: null };
  "perch/changes/undo": { params: UndoParams; result: TextResult };
  "perch/changes/original": { params: FileRef; result: TextResult };
  "perch/chat/complete": { params: CompleteParams; result: Completions };
  "perch/chat/close": { params: ChatRef; result: null };
  "perch/chat/queue": { params: QueueParams; result: null };
  "perch/chat/command": { params: ButtonParams; result: SendResult };
  "perch/chat/read": { params: ChatRef; result: null };
  "perch/chat/search": { params: SearchParams; result: ListResult };
  "perch/chat/rename": { params: TitleParams; result: null };
  "perch/chat/fork": { params: ForkParams; result: Forked };
  "perch/chat/export": { params: ExportParams; result: TextResult };
  "perch/chat/delete": { params: DeleteParams; result: TextResult };
  "perch/commands/list": { params: Record<string, never>; result: CommandsResult };
  "perch/models/list": { params: ChatRef; result: ModelMenu };
  "perch/learning/list": { params: AgentRef; result: TimeLearn };
  "perch/learning/undo": { params: Ref; result: TextResult };
  "perch/learning/approve": { params: Ref; result: TextResult };
  "perch/learning/consolidate": { params: AgentRef; result: TextResult };
  "perch/learning/nightly": { params: NightlyParams; result: TextResult };
  "perch/jobs/list": { params: Record<string, never>; result: Jobs };
  "perch/traces/list": { params: ListParams; result: TraceRows };
  "perch/traces/show": { params: Ref; result: Replay };
  "perch/edit/inline": { params: InlineParams; result: PlanResult };
  "perch/line/why": { params: AtLine; result: LineOrigin };
  "perch/notes/list": { params: Record<string, never>; result: LineNotes };
  "perch/notes/set": { params: NoteParams; result: NoteRef };
  "perch/notes/remove": { params: NoteRef; result: null };
  "perch/notes/send": { params: SendNotesParams; result: SendResult };
  "perch/debug/changed": { params: DebugState; result: null };
  "perch/chat/update": { params: Update; result: null };
  "perch/chat/status": { params: ChatStatus; result: null };
  "perch/changes/update": { params: PendingFiles; result: null };
  "perch/changes/rejected": { params: Rejected; result: null };
  "perch/edit/update": { params: InlineState; result: null };
  "perch/notes/update": { params: LineNotes; result: null };
  "perch/prompt/dismiss": { params: Dismissal; result: null };
  "perch/learning/update": { params: Learned; result: null };
  "perch/permission/request": { params: PermissionPrompt; result: PermissionAnswer };
  "perch/plan/approve": { params: PlanPrompt; result: PlanAnswer };
  "perch/question/ask": { params: QuestionPrompt; result: QuestionAnswer };
  "perch/editor/save": { params: Uris; result: SaveResult };
  "perch/editor/diagnostics": { params: DiagnosticsParams; result: Diagnostics };
  "perch/editor/definition": { params: AtPosition; result: Locations };
  "perch/editor/references": { params: AtPosition; result: Locations };
  "perch/editor/hover": { params: AtPosition; result: Words };
  "perch/editor/symbols": { params: SymbolQuery; result: Symbols };
  "perch/editor/terminal": { params: Record<string, never>; result: TerminalRun };
  "perch/debug/request": { params: DebugRequest; result: DebugResponse };
  "perch/debug/breakpoint": { params: BreakpointParams; result: null };
  "perch/editor/rename": { params: RenameParams; result: RenameEdits };
  "perch/editor/imports": { params: MoveParams; result: RenameEdits };
  "perch/editor/reload": { params: Uris; result: null };
  "perch.plan": { params: PlanArgument; result: PlanResult };
  "perch.ask": { params: AskArgument; result: PlanResult };
  "perch.addToChat": { params: AddToChatArgument; result: null };
  "perch.edit": { params: EditArgument; result: PlanResult };
  "perch.dismiss": { params: DismissArgument; result: null };
  "perch.why": { params: AtLine; result: LineOrigin };
  "perch.accept": { params: AcceptParams; result: null };
  "perch.reject": { params: RejectParams; result: null };
  "perch.undoReject": { params: UndoParams; result: TextResult };
  "perch.answer": { params: PromptRef; result: null };
  "perch.chat": { params: Record<string, never>; result: null };
  "perch.send": { params: Words; result: null };
  "perch.stop": { params: Record<string, never>; result: null };
  "perch.newChat": { params: Record<string, never>; result: null };
  "perch.approve": { params: Words; result: null };
  "perch.deny": { params: Words; result: null };
  "perch.skipSave": { params: Record<string, never>; result: null };
}

export interface AcceptParams { uri?: string; chatId?: string; turnId?: string; hunkId?: string }
export interface Action { label: string; text: string }
export interface AddToChatArgument { context: ContextEntry[] }
export interface AgentRef { agent?: string }
export interface AskArgument { context: ContextEntry[]; text: string; mode?: ChatMode }
export interface AtLine { uri: string; line: number }
export interface AtPosition { uri: string; position: Position }
export interface BreakpointParams { uri: string; line: number; on: boolean }
export interface ButtonParams { chatId: string; text: string }
export type ChangeKind = "edit" | "create" | "move" | "copy" | "delete" | "mkdir";
export interface ChangedFile { uri: string; path: string; change: ChangeKind; added: number; removed: number; count?: number }
export interface ChangesParams { uri?: string; chatId?: string; turnId?: string }
export type ChatMode = "ask" | "plan" | "agents";
export interface ChatRef { chatId: string }
export interface ChatSettings { mode: ChatMode; permissions: Permissions; autoEdits: boolean; model: string; effort: string; flock: boolean; agent: string; subagentModel?: string }
export interface ChatStatus { chat: ChatSummary }
export interface ChatSummary { chatId: string; title: string; updatedAt: string; running: boolean; status?: "running" | "waiting" | "idle"; statusText?: string; unread?: boolean; costUsd?: number; tasks?: number; pendingFiles?: number; worktree?: string; queued?: QueuedText[]; snippet?: string }
export interface Check { command: string; exitCode?: number }
export interface CommandSummary { name: string; arguments: string; description: string }
export interface CommandsResult { commands: CommandSummary[] }
export interface CompleteParams { text: string }
export interface Completion { text: string; description: string }
export interface Completions { prefix: string; items: Completion[] }
export interface ConfigureParams { mode?: ChatMode; permissions?: Permissions; autoEdits?: boolean; model?: string; effort?: string; flock?: boolean; agent?: string; subagentModel?: string; chatId: string }
export interface ConfigureResult { settings: ChatSettings }
export type Consent = "allowOnce" | "allowAlways" | "reject";
export interface ContextEntry { kind: string; uri?: string; range?: Range; message?: string; source?: string; command?: string; output?: string; exitCode?: number }
export interface DebugRequest { command: string; arguments: Record<string, unknown> }
export interface DebugResponse { body?: Record<string, unknown> }
export interface DebugState { status: "none" | "running" | "paused"; threadId?: number; frameId?: number; reason?: string }
export interface DeleteParams { chatId: string; dryRun?: boolean }
export interface Diagnostic { uri: string; range: Range; message: string; severity?: number; source?: string }
export interface Diagnostics { diagnostics: Diagnostic[] }
export interface DiagnosticsParams { uris: string[]; waitMs: number; briefly?: boolean }
export interface DismissArgument { findingId: string; reason?: string }
export interface Dismissal { promptId: string; chatId: string }
export interface EditArgument { uri: string; range: Range; instruction?: string; context?: ContextEntry[] }
export type ExportFormat = "markdown" | "json";
export interface ExportParams { chatId: string; format: ExportFormat }
export interface FilePreview { uri: string; path: string; change: ChangeKind; destination?: string; diff: string; hunks: HunkPreview[]; fileId?: string }
export interface FileRef { uri: string }
export interface FindingItem { id: string; turnId: string; parentId?: string; kind: "finding"; findingId: string; number: number; uri: string; path: string; line: number; severity: Severity; text: string; diff?: string; closed?: string }
export interface ForkParams { chatId: string; itemId?: string }
export interface Forked { chatId: string; draft?: string }
export interface HunkPreview { hunkId: string; range: Range; oldText: string; newText: string; oldParts: string[]; newParts: string[] }
export interface InlineParams { uri: string; range: Range; instruction: string; chatId?: string; context?: ContextEntry[] }
export interface InlineState { chatId: string; turnId: string; uri: string; status: "working" | "done" | "answered" | "failed" | "cancelled"; range: Range; preview?: string; text?: string }
export interface JobRow { kind: string; agent: string; schedule: string; nextAt: string; lastAt?: string; outcome?: string }
export interface Jobs { jobs: JobRow[] }
export interface Learned { agent: string }
export interface Lesson { id: string; kind: "memory" | "skill"; text: string; date: string; origin: string; status: "active" | "waiting"; uri?: string; line?: number }
export interface LineNote { noteId: string; uri: string; path: string; range: Range; text: string }
export interface LineNotes { notes: LineNote[] }
export interface LineOrigin { text: string; chatId?: string; turnId?: string; request?: string; model?: string; date?: string }
export interface ListParams { limit?: number }
export interface ListResult { chats: ChatSummary[] }
export interface LoadParams { chatId: string; before?: number; limit?: number }
export interface LoadResult { items: Item[]; seq: number; prompts: Prompt[]; settings: ChatSettings; title: string; before?: number; chat?: ChatSummary }
export interface Location { uri: string; range: Range }
export interface Locations { locations: Location[] }
export interface MessageItem { id: string; turnId: string; parentId?: string; kind: "message"; text: string }
export interface ModelChoice { name: string; detail: string }
export interface ModelMenu { models: ModelChoice[]; efforts: string[]; current?: string; effort?: string; subagentModel?: string }
export interface MoveParams { oldUri: string; newUri: string }
export interface NewParams { mode?: ChatMode; permissions?: Permissions; autoEdits?: boolean; model?: string; effort?: string; flock?: boolean; agent?: string; subagentModel?: string; worktree?: boolean }
export interface NewResult { chatId: string; settings: ChatSettings; worktree?: string }
export interface NightlyParams { agent?: string; on: boolean }
export interface NoteParams { uri: string; range: Range; text: string; noteId?: string }
export interface NoteRef { noteId?: string }
export interface NoticeItem { id: string; turnId: string; parentId?: string; kind: "notice"; text: string; level: "info" | "warning" | "error"; settings?: ChatSettings; actions?: Action[]; needsKey?: boolean }
export type OnConflict = "discard" | "merge" | "keep";
export interface PendingFile { uri: string; path: string; version: number | null; change: ChangeKind; source?: string; added: number; removed: number; count?: number; note?: string; hunks: PendingHunk[] }
export interface PendingFiles { files: PendingFile[] }
export interface PendingHunk { hunkId: string; chatId: string; turnId: string; owner: string; range: Range; oldText: string; newText: string; oldParts: string[]; newParts: string[]; rewritten: boolean; whole: boolean; caution?: string; conflicts?: number[]; cell?: number }
export interface PermissionAnswer { decision: Consent; hunkIds?: string[]; feedback?: string; skipFileIds?: string[] }
export interface PermissionPrompt { promptId: string; chatId: string; kind: "permission"; tool: string; toolKind?: ToolKind; title: string; risk: Risk; reason: string; command?: string; files?: FilePreview[]; saves?: string[]; always?: string; helper?: string }
export type Permissions = "plan" | "default" | "auto-review" | "take-the-wheel";
export interface Plan { title: string; steps: string[] }
export interface PlanAnswer { decision: PlanDecision; plan?: Plan; permissions?: Permissions; autoEdits?: boolean; feedback?: string }
export interface PlanArgument { context: ContextEntry[]; text?: string }
export type PlanDecision = "approve" | "revise" | "reject";
export interface PlanItem { id: string; turnId: string; parentId?: string; kind: "plan"; title: string; steps: string[]; status: "proposed" | "approved" | "revised" | "rejected" | "cancelled"; statusText?: string; feedback?: string }
export interface PlanPrompt { promptId: string; chatId: string; kind: "plan"; plan: Plan }
export interface PlanResult { chatId: string; turnId: string }
export interface Position { line: number; character: number }
export interface PromptRef { promptId: string }
export interface QuestionAnswer { answer?: string }
export interface QuestionPrompt { promptId: string; chatId: string; kind: "question"; question: string; options: string[]; helper?: string }
export interface QueueParams { chatId: string; id: string; text?: string; send?: boolean }
export interface QueuedText { id: string; text: string }
export interface Range { start: Position; end: Position }
export interface Ref { id: string }
export interface RejectParams { uri?: string; chatId?: string; turnId?: string; hunkId?: string; feedback?: string; onConflict?: OnConflict }
export interface Rejected { rejectId: string; text: string }
export interface RenameEdit { uri: string; range: Range; newText: string }
export interface RenameEdits { edits: RenameEdit[] }
export interface RenameParams { uri: string; position: Position; newName: string }
export interface Replay { steps: ReplayStep[] }
export interface ReplayStep { kind: string; title: string; text: string; seconds: number; costUsd?: number }
export interface RewindParams { chatId: string; turnId: string; scope: RewindScope }
export interface RewindResult { reverted: string[]; conflicts: string[]; kept: string[] }
export type RewindScope = "files" | "chat" | "both";
export type Risk = "read" | "low" | "medium" | "high" | "critical";
export interface SaveResult { saved: string[] }
export interface SearchParams { text: string; limit?: number }
export interface SendNotesParams { chatId: string; text?: string }
export interface SendParams { chatId: string; text: string; context?: ContextEntry[]; queue?: boolean }
export interface SendResult { turnId: string }
export type Severity = "error" | "warning" | "info";
export type StopReason = "done" | "cancelled" | "rejected" | "limit" | "error";
export interface SubagentItem { id: string; turnId: string; parentId?: string; kind: "helper"; name: string; task: string; status: "queued" | "running" | "waiting" | "done" | "failed" | "cancelled"; statusText?: string; text: string; activity?: string; model?: string; phase?: number; files?: string[]; costUsd?: number }
export interface Symbol { uri: string; range: Range; name: string; kind?: number; container?: string }
export interface SymbolQuery { query: string }
export interface Symbols { symbols: Symbol[] }
export interface TaskItem { id: string; turnId: string; parentId?: string; kind: "task"; taskId: string; command: string; status: "running" | "done" | "failed" | "cancelled"; statusText?: string; text: string; exitCode?: number; diff?: string; remark?: string; addresses?: string[] }
export interface TerminalRun { command?: string; output?: string; exitCode?: number }
export interface TextResult { text: string }
export interface ThinkingItem { id: string; turnId: string; parentId?: string; kind: "thinking"; text: string }
export interface TimeLearn { agent: string; agents: string[]; entries: Lesson[]; nightly?: string }
export interface TitleParams { chatId: string; title: string }
export interface Todo { text: string; status: TodoStatus }
export type TodoStatus = "pending" | "in_progress" | "done";
export interface TodosItem { id: string; turnId: string; parentId?: string; kind: "todos"; todos: Todo[] }
export interface ToolCallItem { id: string; turnId: string; parentId?: string; kind: "toolCall"; tool: string; toolKind?: ToolKind; title: string; status: "running" | "waiting" | "done" | "failed" | "rejected" | "cancelled"; statusText?: string; text: string; diff?: string; remark?: string; uri?: string; byUser?: boolean }
export type ToolKind = "read" | "search" | "edit" | "move" | "delete" | "shell" | "background" | "code" | "fetch" | "other";
export interface TraceRow { id: string; kind: "turn" | "subagent" | "review" | "reflection" | "consolidation" | "sandbox"; date: string; title: string; costUsd?: number }
export interface TraceRows { traces: TraceRow[] }
export interface TurnItem { id: string; turnId: string; parentId?: string; kind: "turn"; status: "running" | "waiting" | "ended"; statusText?: string; stopReason?: StopReason; files: ChangedFile[]; checks: Check[]; rewound?: boolean; inline?: boolean }
export interface UndoParams { rejectId?: string }
export interface Update { chatId: string; seq: number; item: Patch }
export interface Uris { uris: string[] }
export interface UsageItem { id: string; turnId: string; parentId?: string; kind: "usage"; model: string; inputTokens: number; cachedTokens: number; outputTokens: number; costUsd?: number; chatCostUsd?: number; contextTokens?: number; contextLimit?: number; estimated?: boolean }
export interface UserItem { id: string; turnId: string; parentId?: string; kind: "userMessage"; text: string; context: string[] }
export interface Words { text?: string }
