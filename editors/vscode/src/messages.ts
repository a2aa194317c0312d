/** Defines the messages between the extension and its webviews. */
import type {
  ChatSettings,
  ChatSummary,
  Completions,
  ConfigureParams,
  FindingItem,
  Item,
  LineNote,
  ModelMenu,
  PendingFile,
  PendingHunk,
  PermissionAnswer,
  PlanAnswer,
  Prompt,
  QuestionAnswer,
  QueuedText,
  QueueParams,
  RejectParams,
  RewindScope,
} from "./protocol";

export type ServerState =
  | { kind: "untrusted" | "missing" | "starting" | "ready" }
  | { kind: "installing" | "failed"; text: string };

export type Choices = Omit<ConfigureParams, "chatId">;

export type Answer = PermissionAnswer | PlanAnswer | QuestionAnswer;

export interface PendingRow extends Omit<PendingFile, "version" | "hunks"> {
  /** Whether a hunk has a conflict or a caution. */
  needsChoice: boolean;
}

/** Which changes to review: a turn's, a chat's, or all. */
export interface Scope {
  chatId?: string;
  turnId?: string;
}

/** Everything that the review page renders, except the hunks. */
export interface Review {
  scope: Scope;
  scopes: { scope: Scope; label: string; detail: string }[];
  files: (PendingRow & { revision: number })[];
  mayUndo: boolean;
}

/** A hunk with the unchanged lines around it. */
export interface ReviewHunk extends PendingHunk {
  above: string[];
  below: string[];
}

export interface Chip {
  kind: string;
  label: string;
  detail: string;
}

/** A chat's unsent texts: the composer's, a card's and an edited queued message's. */
export interface Draft {
  id: string;
  texts: Record<string, string>;
}

/** Everything that the panel renders, except the chat's items. */
export interface View {
  server: ServerState;
  inDemo: boolean;
  hasFolder: boolean;
  /** The error message, if the chat failed to open. */
  problem: string | null;
  chatId: string | null;
  draftId: string;
  inWorktree: boolean;
  queued: QueuedText[];
  mayQueue: boolean;
  mayFork: boolean;
  settings: ChatSettings | null;
  models: ModelMenu | null;
  hasEarlier: boolean;
  prompts: Prompt[];
  /** The ids of the proposed hunks that the user skipped, by prompt id. */
  skipped: Record<string, string[]>;
  /** The other chats that are working, or want the user. */
  otherChats: ChatSummary[];
  pending: PendingRow[];
  /** The turns of this chat that have pending hunks. */
  pendingTurns: string[];
  notes: LineNote[];
  chips: Chip[];
  openFile: { label: string; isSent: boolean } | null;
  selection: string | null;
}

/** The only VS Code commands that the webview may run. */
export const PANEL_COMMANDS = [
  "perch.chat.addSelection",
  "perch.chat.history",
  "perch.chat.new",
  "perch.chat.newInWorktree",
  "perch.chat.pickModel",
  "perch.chat.pickSubagentModel",
  "perch.chat.retry",
  "perch.note.send",
  "perch.server.install",
  "perch.server.log",
  "perch.server.restart",
  "perch.setup.demo",
  "perch.setup.key",
  "perch.setup.leaveDemo",
  "perch.setup.local",
  "perch.setup.settings",
  "vscode.openFolder",
  "workbench.trust.manage",
] as const;

/** What the panel can ask the extension to do. */
export interface Actions {
  ready(): void;
  /** Reports that the last update is rendered, so the next can be sent. */
  rendered(): void;
  saveDraft(draft: Draft): void;
  command(name: (typeof PANEL_COMMANDS)[number]): Promise<void>;
  /** Sends a message with a draft's chips, to the chat that the draft belongs to. */
  send(draftId: string, text: string, queue?: boolean): Promise<void>;
  /** Runs a button's slash command. */
  press(chatId: string, text: string): Promise<void>;
  changeQueued(params: QueueParams): Promise<void>;
  /** Asks for a key, and offers the provider of the chat's model first. */
  enterKey(): Promise<void>;
  showChat(chatId: string): Promise<void>;
  fork(itemId: string): Promise<void>;
  /** Returns whether the server would run `text` as a `/` or `!` command. */
  isCommand(text: string): Promise<boolean>;
  stop(): Promise<void>;
  configure(choices: Choices): Promise<void>;
  complete(text: string): Promise<Completions>;
  answer(promptId: string, answer: Answer): Promise<void>;
  /** Skips the hunks or files, or takes them again if all are skipped. */
  skip(promptId: string, ids: string[]): void;
  /** Brings a new proposal into view, without taking the keyboard. */
  announceProposal(promptId: string, panelHasFocus: boolean): Promise<void>;
  showProposal(promptId: string, uri: string): Promise<void>;
  /** Opens a diff of one file of a proposal, or of all its files. */
  compareProposal(promptId: string, uri?: string): Promise<void>;
  rewind(turnId: string, scope: RewindScope): Promise<void>;
  loadEarlier(): Promise<void>;
  /** Returns the URI of the file with that path, or null if there is none. */
  locate(name: string, hasLine: boolean): Promise<string | null>;
  open(uri: string, line?: number): Promise<void>;
  openFinding(finding: FindingItem): Promise<void>;
  /** Opens a diff of a file's pending changes, or the file itself if it has none. */
  compare(uri: string): Promise<void>;
  review(verdict: "accept" | "reject", which: RejectParams): Promise<void>;
  reviewAll(scope: Scope): void;
  /** Asks for a reason, and dismisses the finding unless the user cancels. */
  dismissFinding(number: number): Promise<void>;
  deleteNote(noteId: string): Promise<void>;
  attach(uris: string[]): void;
  attachBytes(name: string, base64: string): Promise<void>;
  browse(): Promise<void>;
  detach(index: number): void;
  toggleOpenFile(): void;
  copy(text: string): Promise<void>;
}

/** What the review page can ask the extension to do. */
export interface ReviewActions extends Pick<Actions, "ready" | "review" | "open" | "compare"> {
  narrow(scope: Scope): void;
  readHunks(uri: string): Promise<ReviewHunk[]>;
  undoReject(): Promise<void>;
}

export type AnyActions = Actions & ReviewActions;

export interface Call {
  id: number;
  name: keyof AnyActions;
  args: unknown[];
}

export type ToPanel =
  | { type: "update"; view: Partial<View>; items: Item[]; replacesItems: boolean }
  | { type: "review"; review: Review }
  | { type: "draft"; draft: Draft }
  | { type: "reply"; id: number; result?: unknown; error?: string }
  | { type: "focus"; draft?: string };
