/** Finds the lines that a command is about. */
import * as vscode from "vscode";
import type { Range } from "../protocol";
import { toWire } from "./documents";

export interface Place {
  uri: string;
  range: Range;
}

/** Returns the active editor's selection, which is empty at the cursor. */
export function selectedPlace(): Place {
  const editor = vscode.window.activeTextEditor;
  if (editor?.document.uri.scheme !== "file") {
    throw new Error("Put the cursor in a file first. An untitled one must be saved.");
  }
  return { uri: String(editor.document.uri), range: toWire(editor.selection) };
}
