/** Tells the user whether Perch wrote a line, and for which request. */
import * as vscode from "vscode";
import type { AtLine } from "../protocol";
import type { Connection } from "../server/connection";
import { showInfo } from "../ui";

export async function showOrigin(server: Connection, at: AtLine): Promise<void> {
  const { text, chatId } = await server.request("perch/line/why", at);
  void showInfo(text, ...(chatId ? ["Open the Chat"] : [])).then((opens) => {
    if (opens) void vscode.commands.executeCommand("perch.chat.show", chatId);
  });
}
