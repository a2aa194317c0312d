/**
 * Saves the panel's chat and the drafts in a file, to restore them after a reload. In a
 * browser, VS Code's own storage loses the last few seconds of changes.
 */
import * as fs from "node:fs";
import * as path from "node:path";
import type * as vscode from "vscode";
import type { ContextEntry } from "../protocol";
import type { ChatDraft } from "./drafts";

interface Values {
  chatId?: string;
  /** The last new chat, until it is in the list of chats. The next new chat gets its draft. */
  blankChat?: { id: string; worktree?: boolean };
  drafts?: ChatDraft[];
  /** The one draft and its context, as version 0.1.0 saved them. */
  draft?: string;
  context?: ContextEntry[];
}

export class SavedState {
  values: Values = {};
  /** Undefined in a window without a folder, which has no storage. */
  private readonly file?: string;

  constructor(storage: vscode.Uri | undefined) {
    this.file = storage && path.join(storage.fsPath, "panel.json");
    try {
      if (this.file)
        this.values = { ...(JSON.parse(fs.readFileSync(this.file, "utf8")) as Values) };
    } catch {
      // There is nothing to restore.
    }
  }

  update(change: Values): void {
    const before = JSON.stringify(this.values);
    const now = JSON.stringify(Object.assign(this.values, change));
    if (!this.file || now === before) return;
    try {
      fs.mkdirSync(path.dirname(this.file), { recursive: true });
      fs.writeFileSync(`${this.file}.new`, now, { mode: 0o600 });
      fs.renameSync(`${this.file}.new`, this.file);
    } catch {
      // Saving is best effort: a full disk must not stop the user from typing.
    }
  }
}
