/** Registers the commands that start, refine and cancel inline edits. */
import * as vscode from "vscode";
import { sharesLine } from "../editor/ranges";
import { selectedPlace } from "../editor/selection";
import { registerCommands } from "../ui";
import { type InlineEdit, type InlineEdits, isShown } from "./edits";
import { InlinePreview } from "./preview";

/** A lens passes its chat's id, a preview's button its thread, and a key nothing. */
type Target = string | vscode.CommentThread | undefined;

export function inlineCommands(edits: InlineEdits): vscode.Disposable {
  const preview = new InlinePreview(edits);
  const inActiveFile = () => {
    const { uri, range } = selectedPlace();
    const here = [...edits.all.values()].filter((one) => one.uri === uri && isShown(one));
    return here.findLast(({ scope }) => sharesLine(scope, range)) ?? here.at(-1);
  };
  const find = (target: Target): InlineEdit => {
    const chatId = typeof target === "string" ? target : preview.chatIdOf(target);
    const edit = chatId ? edits.all.get(chatId) : inActiveFile();
    if (!edit) throw new Error("This file has no inline edit.");
    return edit;
  };
  const refine = (target: Target) => edits.refine(find(target));
  const close = (target: Target) => edits.close(find(target));
  const commands = registerCommands({
    "perch.inline.edit": () => edits.open(selectedPlace()),
    "perch.inline.refine": refine,
    "perch.inline.retry": refine,
    "perch.inline.cancel": close,
    "perch.inline.close": close,
    "perch.inline.openChat": async (target: Target) => {
      const edit = find(target);
      await vscode.commands.executeCommand("perch.chat.show", edit.chatId);
      if (edit.status !== "working") await edits.close(edit);
    },
  });
  return vscode.Disposable.from(preview, commands);
}
