/** Shows edits that await permission, as decorations and diffs, without changing the files. */
import * as path from "node:path";
import * as vscode from "vscode";
import type { Chats } from "../chat/chats";
import {
  canonicalUri,
  applyEdits,
  readFromDisk,
  findDocument,
  toEditor,
  toWire,
} from "../editor/documents";
import type { Answer } from "../messages";
import type { FilePreview, HunkPreview, PermissionPrompt } from "../protocol";
import { setPathsContext } from "../ui";
import { HunkDecorations } from "./decorations";
import { VirtualDocuments, fileOf } from "./virtualDocuments";

const hunksOf = (prompt?: PermissionPrompt) => prompt?.files?.flatMap((file) => file.hunks) ?? [];

function fileIn(prompt: PermissionPrompt | undefined, uri: string): FilePreview | undefined {
  return prompt?.files?.find(
    (file) => file.hunks.length && canonicalUri(file.uri) === canonicalUri(uri),
  );
}

/** Returns the hunk at its current position, as the user may have typed. Empty if it is lost. */
function relocated(document: vscode.TextDocument, hunk: HunkPreview): HunkPreview[] {
  if (document.getText(toEditor(hunk.range)) === hunk.oldText) return [hunk];
  const text = document.getText();
  const at = text.indexOf(hunk.oldText);
  if (at < 0 || at !== text.lastIndexOf(hunk.oldText)) return [];
  const ends = [document.positionAt(at), document.positionAt(at + hunk.oldText.length)] as const;
  return [{ ...hunk, range: toWire(new vscode.Range(...ends)) }];
}

export class Proposals implements vscode.CodeLensProvider, vscode.Disposable {
  /** The ids of the hunks that the user skipped, by prompt id. */
  skipped: Record<string, string[]> = {};
  private waiting: PermissionPrompt[] = [];
  /** Each file's text when its proposal arrived, which the hunks' ranges refer to. */
  private readonly originals = new Map<string, string>();
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onChange = this.changed.event;
  readonly onDidChangeCodeLenses = this.changed.event;
  private readonly decorations = new HunkDecorations("removed");
  private readonly before = new VirtualDocuments("perch-present", (uri) => this.originalText(uri));
  private readonly after = new VirtualDocuments("perch-proposed", async (uri) => {
    const hunks = this.selected(uri.query, fileIn(this.find(uri.query), fileOf(uri))?.hunks ?? []);
    return applyEdits(await this.originalText(uri), hunks);
  });
  private readonly listeners = [
    vscode.window.onDidChangeVisibleTextEditors(() => this.draw()),
    vscode.languages.registerCodeLensProvider({ scheme: "file" }, this),
  ];

  constructor(private readonly chats: Chats) {
    chats.onChange(({ item }) => {
      if (typeof item !== "object") this.refresh();
    });
  }

  /** Returns the id of the prompt that would change this file. A diff's URI has it as its query. */
  promptIdFor(uri: string, query?: string): string {
    const wanted = query ?? vscode.window.activeTextEditor?.document.uri.query;
    const prompt = wanted ? this.find(wanted) : this.waiting.find((one) => fileIn(one, uri));
    if (!prompt) throw new Error("No edit of this file is waiting for permission.");
    return prompt.promptId;
  }

  toggle(promptId: string, hunkId: string): void {
    const skipped = new Set(this.skipped[promptId]);
    if (!skipped.delete(hunkId)) skipped.add(hunkId);
    this.skipped[promptId] = [...skipped];
    this.after.refresh();
    this.refresh();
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
    const hunkIds = this.selected(promptId, hunksOf(this.find(promptId))).map((one) => one.hunkId);
    if (!hunkIds.length) throw new Error("Every hunk is skipped. Take one, or reject the edit.");
    return this.chats.answer(promptId, { ...answer, hunkIds });
  }

  /** Opens a proposal's diff. An `automatic` one takes no focus, and skips a visible file. */
  async compare(promptId: string, uri: string, automatic = false): Promise<void> {
    const shown = vscode.window.visibleTextEditors.map((editor) => String(editor.document.uri));
    if (!fileIn(this.find(promptId), uri) || (automatic && shown.includes(canonicalUri(uri))))
      return;
    const sides = [this.before, this.after].map((side) => side.uri(uri, promptId));
    const title = `${path.basename(vscode.Uri.parse(uri).fsPath)} (proposed by Perch)`;
    await vscode.commands.executeCommand("vscode.diff", ...sides, title, {
      preserveFocus: automatic,
    });
    this.closeAnswered();
  }

  provideCodeLenses(document: vscode.TextDocument): vscode.CodeLens[] {
    const { prompt, hunks } = this.inDocument(document);
    if (!prompt) return [];
    const { promptId } = prompt;
    const all = hunksOf(prompt);
    const selected = this.selected(promptId, all);
    const allow = all.length > 1 ? `Allow ${selected.length} of ${all.length} hunks` : "Allow";
    const named = this.after.uri(String(document.uri), promptId);
    return hunks.flatMap(({ hunkId, range }) => {
      const lens = (title: string, command: string, ...args: unknown[]) =>
        new vscode.CodeLens(toEditor({ start: range.start, end: range.start }), {
          title,
          command: `perch.proposal.${command}`,
          arguments: args,
        });
      const skip = this.skipped[promptId]?.includes(hunkId) ? "Take this hunk" : "Skip this hunk";
      return [
        lens(allow, "allow", named),
        ...(all.length > 1 ? [lens(skip, "skip", promptId, hunkId)] : []),
        lens(all.length > 1 ? "Reject all" : "Reject", "reject", named),
        lens("Compare", "compare", promptId, String(document.uri)),
      ];
    });
  }

  private find(promptId: string): PermissionPrompt | undefined {
    return this.waiting.find((prompt) => prompt.promptId === promptId);
  }

  private selected(promptId: string, hunks: HunkPreview[]): HunkPreview[] {
    return hunks.filter((hunk) => !this.skipped[promptId]?.includes(hunk.hunkId));
  }

  private inDocument(document: vscode.TextDocument) {
    const uri = String(document.uri);
    const prompt = this.waiting.find((one) => fileIn(one, uri));
    const hunks = fileIn(prompt, uri)?.hunks.flatMap((hunk) => relocated(document, hunk)) ?? [];
    return { prompt, hunks };
  }

  /** Reads the text without opening the file: an oddly encoded one is editable only if closed. */
  private async originalText(uri: vscode.Uri): Promise<string> {
    const file = fileOf(uri);
    return this.originals.get(uri.query + file) ?? (await readFromDisk(file)) ?? "";
  }

  private refresh(): void {
    const permissions = this.chats.prompts.filter((prompt) => prompt.kind === "permission");
    this.waiting = permissions.filter((prompt) => hunksOf(prompt).length);
    if (!this.waiting.length) {
      this.skipped = {};
      this.originals.clear();
    }
    const uris = [];
    for (const { promptId, files = [] } of this.waiting) {
      for (const { uri } of files) {
        const [key, document] = [promptId + canonicalUri(uri), findDocument(uri)];
        if (document && !this.originals.has(key)) this.originals.set(key, document.getText());
        uris.push(uri);
      }
    }
    setPathsContext("proposedPaths", uris);
    this.closeAnswered();
    this.draw();
    this.changed.fire();
  }

  private closeAnswered(): void {
    this.before.closeDiffs((uri) => !this.find(uri.query));
  }

  private draw(): void {
    for (const editor of vscode.window.visibleTextEditors) {
      const { prompt, hunks } = this.inDocument(editor.document);
      this.decorations.draw(editor, prompt ? this.selected(prompt.promptId, hunks) : []);
    }
  }

  dispose(): void {
    vscode.Disposable.from(this.decorations, this.before, this.after, ...this.listeners).dispose();
  }
}
