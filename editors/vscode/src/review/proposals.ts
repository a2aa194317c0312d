/** Tracks the changes that await permission, and which of their hunks the user takes. */
import * as vscode from "vscode";
import type { Chats } from "../chat/chats";
import { isNotebook } from "../editor/cells";
import { canonicalUri } from "../editor/documents";
import { currentText } from "../editor/notebooks";
import type { Answer } from "../messages";
import type { FilePreview, HunkPreview, PermissionPrompt } from "../protocol";
import { setContext, setPathsContext } from "../ui";
import { type PlacedHunk, place } from "./placement";

export function hunksOf(prompt?: PermissionPrompt): HunkPreview[] {
  return prompt?.files?.flatMap((file) => file.hunks) ?? [];
}

export function fileIn(prompt: PermissionPrompt | undefined, uri: string): FilePreview | undefined {
  const wanted = canonicalUri(uri);
  return prompt?.files?.find((file) => canonicalUri(file.uri) === wanted);
}

export interface Proposal {
  prompt: PermissionPrompt;
  file: FilePreview;
  hunks: PlacedHunk[];
}

export class Proposals {
  /** The ids of the hunks and files that the user skipped, by prompt id. */
  skipped: Record<string, string[]> = {};
  waiting: PermissionPrompt[] = [];
  /** Each file's text when its proposal arrived, which the hunks' ranges refer to. */
  private readonly originals = new Map<string, string>();
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onChange = this.changed.event;

  constructor(private readonly chats: Chats) {
    chats.onChange(({ item }) => {
      if (typeof item !== "object") this.refresh();
    });
  }

  find(promptId: string): PermissionPrompt | undefined {
    return this.waiting.find((prompt) => prompt.promptId === promptId);
  }

  /** Returns what is proposed for a document, with the hunks where they would land now. */
  inDocument(document: vscode.TextDocument): Proposal | undefined {
    const uri = String(document.uri);
    const prompt = this.waiting.find((one) => fileIn(one, uri));
    const file = fileIn(prompt, uri);
    if (!prompt || !file || isNotebook(uri)) return undefined;
    const text = document.getText();
    const before = this.originals.get(prompt.promptId + uri) ?? text;
    return { prompt, file, hunks: place(file.hunks, before, text) };
  }

  /** Reads the text without opening the file: an oddly encoded one is editable only if closed. */
  async originalText(promptId: string, uri: string): Promise<string> {
    return this.originals.get(promptId + canonicalUri(uri)) ?? currentText(uri);
  }

  selected<H extends HunkPreview>(promptId: string, hunks: H[]): H[] {
    return hunks.filter((hunk) => !this.skipped[promptId]?.includes(hunk.hunkId));
  }

  /** Skips the hunks, or takes them again if all are skipped. */
  toggle(promptId: string, hunkIds: string[]): void {
    const skipped = this.skipped[promptId] ?? [];
    this.skipped[promptId] = hunkIds.every((id) => skipped.includes(id))
      ? skipped.filter((id) => !hunkIds.includes(id))
      : [...new Set([...skipped, ...hunkIds])];
    this.changed.fire();
  }

  /** Answers a prompt of any kind. An approval leaves out the skipped hunks. */
  async answer(promptId: string, answer: Answer): Promise<void> {
    if (
      !this.skipped[promptId]?.length ||
      !("decision" in answer) ||
      answer.decision === "reject"
    ) {
      return this.chats.answer(promptId, answer);
    }
    const prompt = this.find(promptId);
    const hunkIds = this.selected(promptId, hunksOf(prompt)).map((one) => one.hunkId);
    const fileIds = prompt?.files?.flatMap((file) => file.fileId ?? []) ?? [];
    const skipFileIds = fileIds.filter((id) => this.skipped[promptId]?.includes(id));
    if (!hunkIds.length && skipFileIds.length === fileIds.length) {
      throw new Error("Every hunk is skipped. Take one, or reject the edit.");
    }
    return this.chats.answer(promptId, { ...answer, hunkIds, skipFileIds });
  }

  private refresh(): void {
    const known = new Set(this.waiting.map((prompt) => prompt.promptId));
    const permissions = this.chats.prompts.filter((prompt) => prompt.kind === "permission");
    this.waiting = permissions.filter((prompt) => prompt.files?.length);
    if (!this.waiting.length) {
      this.skipped = {};
      this.originals.clear();
    }
    for (const { promptId, files = [] } of this.waiting) {
      if (known.has(promptId)) continue;
      for (const { uri, hunks } of files) if (hunks.length) void this.keepOriginal(promptId, uri);
    }
    const uris = this.waiting.flatMap(({ files = [] }) => files.map((file) => file.uri));
    setContext("hasProposal", uris.length > 0);
    setPathsContext("proposedPaths", uris);
    this.changed.fire();
  }

  private async keepOriginal(promptId: string, uri: string): Promise<void> {
    this.originals.set(promptId + canonicalUri(uri), await currentText(uri));
  }
}
