/** Starts inline edits, and tracks each one's state and lines. */
import * as vscode from "vscode";
import { canonicalUri, toEditor, toWire } from "../editor/documents";
import { adjustRange, describeLines, lineSpan, sharesLine } from "../editor/ranges";
import type { Place } from "../editor/selection";
import type { ContextEntry, EditArgument, InlineState, PlanResult, Range } from "../protocol";
import type { PendingChanges } from "../review/pending";
import type { Connection } from "../server/connection";
import { showError } from "../ui";
import type { InlineInput } from "./input";

export interface InlineEdit extends InlineState {
  /** The lines that the user selected, as they have moved since. */
  scope: Range;
  instruction?: string;
  /** Whether the user has closed its answer or its error. */
  isClosed?: boolean;
}

/** Returns whether the edit has progress, an answer or an error to show in its file. */
export function isShown({ status, isClosed }: InlineEdit): boolean {
  return !isClosed && status !== "done" && status !== "cancelled";
}

export class InlineEdits implements vscode.Disposable {
  /** By chat id, oldest first. */
  readonly all = new Map<string, InlineEdit>();
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onChange = this.changed.event;
  /** By chat id, the instructions of turns whose first update has not arrived. */
  private readonly instructions = new Map<string, string>();
  private readonly listener = vscode.workspace.onDidChangeTextDocument((event) => this.move(event));

  constructor(
    private readonly server: Connection,
    private readonly pending: PendingChanges,
    private readonly input: InlineInput,
  ) {
    server.onNotification("perch/edit/update", (state) => this.update(state));
    server.onState(() => {
      for (const edit of this.all.values()) {
        if (edit.status !== "working") continue;
        this.update({ ...edit, status: "failed", text: "The server stopped." });
      }
    });
  }

  /** Asks for an instruction. On the lines of an edit that is still under review, it refines that. */
  async open(place: Place, context?: ContextEntry[]): Promise<void> {
    const uri = canonicalUri(place.uri);
    const edit = [...this.all.values()].findLast(
      (one) => one.uri === uri && this.isOn(one, place.range) && this.isUnderReview(one),
    );
    if (!edit) return this.ask(place, { context });
    await this.refine(edit, toEditor(place.range).isEmpty ? undefined : place.range);
  }

  /** Asks for another instruction in an edit's chat. After a failure it offers the same one. */
  async refine(edit: InlineEdit, range = this.linesOf(edit)): Promise<void> {
    if (edit.status === "working") throw new Error("These lines are still being edited.");
    const value = edit.status === "failed" ? edit.instruction : undefined;
    await this.ask({ uri: edit.uri, range }, { earlier: edit, value });
  }

  /** Runs a code action's `perch.edit`. */
  async run(argument: EditArgument): Promise<void> {
    if (!argument.instruction) return this.open(argument, argument.context);
    this.remember(await this.server.execute("perch.edit", argument), argument.instruction);
  }

  /** Cancels an edit that is working, and otherwise hides its answer or error. */
  async close(edit: InlineEdit): Promise<void> {
    if (edit.status === "working") {
      await this.server.request("perch/chat/cancel", { chatId: edit.chatId });
    } else {
      edit.isClosed = true;
      this.changed.fire();
    }
  }

  private async ask(
    place: Place,
    options: { earlier?: InlineEdit; value?: string; context?: ContextEntry[] },
  ): Promise<void> {
    const { earlier, value, context } = options;
    const verb = earlier && earlier.status !== "failed" ? "Refine the edit of" : "Edit";
    const title = `${verb} ${describeLines(place.range)} with Perch`;
    const entered = await this.input.ask(place, title, value);
    if (!entered) return;
    const { uri, range, text: instruction } = entered;
    const params = { uri, range, instruction, chatId: earlier?.chatId, context };
    try {
      this.remember(await this.server.request("perch/edit/inline", params), instruction);
    } catch (error) {
      showError(error);
      await this.ask(entered, { value: instruction, context });
    }
  }

  private hunkRanges({ uri, chatId }: InlineEdit): Range[] {
    const hunks = this.pending.files.get(uri)?.hunks ?? [];
    return hunks.filter((hunk) => hunk.chatId === chatId).map((hunk) => hunk.range);
  }

  private isOn(edit: InlineEdit, range: Range): boolean {
    return [edit.scope, ...this.hunkRanges(edit)].some((own) => sharesLine(own, range));
  }

  /**
   * Returns the selected lines with the hunks that touch them. A distant hunk, such as a new import,
   * is left out, or a refinement would select all the code in between.
   */
  private linesOf(edit: InlineEdit): Range {
    const [first, last] = lineSpan(edit.scope);
    const around = new vscode.Range(first, 0, last + 1, 0);
    const touching = this.hunkRanges(edit)
      .map(toEditor)
      .filter((hunk) => hunk.intersection(around));
    return toWire(touching.reduce((all, hunk) => all.union(hunk), toEditor(edit.scope)));
  }

  private isUnderReview(edit: InlineEdit): boolean {
    return isShown(edit) || this.pending.turnsOf(edit.chatId).length > 0;
  }

  /** Records a turn's instruction. The turn's updates may come before or after its id does. */
  private remember({ chatId, turnId }: PlanResult, instruction: string): void {
    const edit = this.all.get(chatId);
    if (edit?.turnId === turnId) edit.instruction = instruction;
    else this.instructions.set(chatId, instruction);
    this.changed.fire();
  }

  private update(state: InlineState): void {
    const last = this.all.get(state.chatId);
    const same = last?.turnId === state.turnId ? last : undefined;
    const scope = same?.scope ?? state.range;
    const instruction = same?.instruction ?? this.instructions.get(state.chatId);
    this.instructions.delete(state.chatId);
    const uri = canonicalUri(state.uri);
    this.all.set(state.chatId, { ...state, uri, scope, instruction });
    this.changed.fire();
  }

  private move({ document, contentChanges }: vscode.TextDocumentChangeEvent): void {
    const moved = [...this.all.values()].filter(({ uri }) => uri === String(document.uri));
    for (const edit of moved) {
      edit.range = contentChanges.reduce(adjustRange, edit.range);
      edit.scope = contentChanges.reduce(adjustRange, edit.scope);
    }
    if (moved.some(isShown)) this.changed.fire();
  }

  dispose(): void {
    this.listener.dispose();
  }
}
