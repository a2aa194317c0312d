/** What the extension and its panel say to each other. */
import type {
  ChangeKind,
  ChatSettings,
  Choices,
  Completions,
  Item,
  ModelMenu,
  PermissionAnswer,
  PlanAnswer,
  Prompt,
  QuestionAnswer,
  Scope,
} from "./protocol";

export type ServerState =
  | { kind: "untrusted" | "missing" | "starting" | "ready" }
  | { kind: "installing" | "failed"; text: string };

export type Answer = PermissionAnswer | PlanAnswer | QuestionAnswer;

export interface PendingRow {
  uri: string;
  path: string;
  change: ChangeKind;
  added: number;
  removed: number;
}

export interface Chip {
  kind: string;
  label: string;
  detail: string;
}

/** All that the panel draws, but for the chat's items. */
export interface View {
  server: ServerState;
  inDemo: boolean;
  hasFolder: boolean;
  /** Why there is no chat. */
  problem: string | null;
  chatId: string | null;
  settings: ChatSettings | null;
  models: ModelMenu | null;
  hasEarlier: boolean;
  prompts: Prompt[];
  /** The proposed hunks that the user left out, by prompt. */
  skipped: Record<string, string[]>;
  othersWaiting: number;
  pending: PendingRow[];
  chips: Chip[];
  openFile: { label: string; isSent: boolean } | null;
  selection: string | null;
}

/** The editor's commands that the panel has buttons for. It can run no other. */
export const PANEL_COMMANDS = [
  "perch.chat.addSelection",
  "perch.chat.history",
  "perch.chat.new",
  "perch.chat.pickModel",
  "perch.chat.retry",
  "perch.chat.showWaiting",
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

export interface Actions {
  ready(): void;
  /** The last update is drawn, so the next may come. */
  drawn(): void;
  keepDraft(text: string): void;
  command(name: (typeof PANEL_COMMANDS)[number]): Promise<void>;
  /** Sends a message with the context chips. */
  send(text: string): Promise<void>;
  /** Sends a slash command, and leaves the chips. */
  say(text: string): Promise<void>;
  /** Returns whether the server would run `text` as a slash command. */
  isCommand(text: string): Promise<boolean>;
  stop(): Promise<void>;
  configure(choices: Choices): Promise<void>;
  complete(text: string): Promise<Completions>;
  answer(promptId: string, answer: Answer): Promise<void>;
  skip(promptId: string, hunkId: string): void;
  showProposal(promptId: string, uri: string, unasked: boolean): Promise<void>;
  rewind(turnId: string, scope: Scope): Promise<void>;
  loadEarlier(): Promise<void>;
  /** The URI of the file of that name, if there is one. */
  locate(name: string): Promise<string | null>;
  open(uri: string, line?: number): Promise<void>;
  /** Shows a file's pending changes, or without any the file. */
  compare(uri: string): Promise<void>;
  review(verdict: "accept" | "reject", uri?: string): Promise<void>;
  attach(uris: string[]): void;
  attachBytes(name: string, base64: string): Promise<void>;
  browse(): Promise<void>;
  detach(index: number): void;
  toggleOpenFile(): void;
  copy(text: string): Promise<void>;
}

export interface Call {
  id: number;
  name: keyof Actions;
  args: unknown[];
}

export type ToPanel =
  | { type: "update"; view: Partial<View>; items: Item[]; isWhole: boolean }
  | { type: "draft"; text: string }
  | { type: "reply"; id: number; result?: unknown; error?: string }
  | { type: "focus"; draft?: string };
