/** Shows the user's notes for Perch under their lines, and adds, edits, deletes and sends them. */
import * as vscode from "vscode";
import type { Session } from "../chat/session";
import { canonicalUri } from "../editor/documents";
import { describeLines, sharesLine, toLines } from "../editor/ranges";
import { type Place, selectedPlace } from "../editor/selection";
import type { InlineInput } from "../inline/input";
import type { LineNote } from "../protocol";
import type { Connection } from "../server/connection";
import { registerCommands, setContext, showError } from "../ui";

export class Notes implements vscode.Disposable {
  all: LineNote[] = [];
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onChange = this.changed.event;
  private readonly controller = vscode.comments.createCommentController(
    "perch.notes",
    "Notes for Perch",
  );
  /** By note id. */
  private threads = new Map<string, vscode.CommentThread>();
  private readonly commands = registerCommands({
    "perch.note.add": () => this.addAtSelection(),
    "perch.note.addToHunk": (place: Place) => this.write(place),
    "perch.note.edit": (thread: vscode.CommentThread) => {
      const note = this.noteOf(thread);
      return this.write(note, note.text, note.noteId);
    },
    "perch.note.delete": (thread: vscode.CommentThread) => this.remove(this.noteOf(thread).noteId),
    "perch.note.deleteAll": () => this.remove(),
    "perch.note.send": () => this.send(),
  });

  constructor(
    private readonly server: Connection,
    private readonly session: Session,
    private readonly input: InlineInput,
  ) {
    server.onNotification("perch/notes/update", ({ notes }) => this.update(notes));
    server.onState(() => {
      this.update([]);
      if (!server.supports("perch/notes/list")) return;
      server.request("perch/notes/list", {}).then(({ notes }) => this.update(notes), showError);
    });
  }

  /** Deletes a note, or without an id all of them. */
  async remove(noteId?: string): Promise<void> {
    await this.server.request("perch/notes/remove", { noteId });
  }

  private async send(): Promise<void> {
    const chatId = (await this.session.current()).id;
    await this.server.request("perch/notes/send", { chatId });
    await vscode.commands.executeCommand("perch.open");
  }

  /** Adds a note. With the cursor on a note's lines and nothing selected, it edits that note. */
  private addAtSelection(): Promise<void> {
    const place = selectedPlace();
    const note =
      vscode.window.activeTextEditor?.selection.isEmpty &&
      this.all.find(
        (one) => canonicalUri(one.uri) === place.uri && sharesLine(one.range, place.range),
      );
    return note ? this.write(note, note.text, note.noteId) : this.write(place);
  }

  private async write(place: Place, value?: string, noteId?: string): Promise<void> {
    const title = `A note for Perch on ${describeLines(place.range)}`;
    const entered = await this.input.ask(place, title, value);
    if (!entered) return;
    try {
      await this.server.request("perch/notes/set", { ...entered, noteId });
    } catch (error) {
      showError(error);
      await this.write(entered, entered.text);
    }
  }

  private noteOf(thread: vscode.CommentThread): LineNote {
    const note = this.all.find(({ noteId }) => this.threads.get(noteId) === thread);
    if (!note) throw new Error("That note has been sent or deleted.");
    return note;
  }

  private update(notes: LineNote[]): void {
    const old = this.threads;
    this.all = notes;
    this.threads = new Map(
      notes.map((note) => [note.noteId, this.draw(note, old.get(note.noteId))]),
    );
    for (const [noteId, thread] of old) if (this.threads.get(noteId) !== thread) thread.dispose();
    setContext("hasNotes", notes.length > 0);
    this.changed.fire();
  }

  /** Returns the note's thread, which is `old` brought up to date unless its file has moved. */
  private draw(note: LineNote, old?: vscode.CommentThread): vscode.CommentThread {
    const [uri, range] = [vscode.Uri.parse(note.uri), toLines(note.range)];
    const comment = { author: { name: "You" }, body: note.text, mode: vscode.CommentMode.Preview };
    let thread = old;
    if (!thread || String(thread.uri) !== String(uri)) {
      thread = this.controller.createCommentThread(uri, range, [comment]);
      thread.canReply = false;
      thread.collapsibleState = vscode.CommentThreadCollapsibleState.Expanded;
    }
    if (!thread.range.isEqual(range)) thread.range = range;
    if (thread.comments[0]?.body !== note.text) thread.comments = [comment];
    const label = `Note for Perch on ${describeLines(note.range)}`;
    if (thread.label !== label) thread.label = label;
    return thread;
  }

  dispose(): void {
    vscode.Disposable.from(this.commands, this.controller).dispose();
  }
}
