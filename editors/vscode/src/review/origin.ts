/** Tells the user whether Perch wrote a line, and for which request. */
import * as vscode from "vscode";
import type { AtLine } from "../protocol";
import type { Connection } from "../server/connection";
import { lines } from "../text";
import { showInfo } from "../ui";

export async function showOrigin(server: Connection, at: AtLine): Promise<void> {
  const { text, chatId } = await server.request("perch/line/why", at);
  // A notification has no line breaks.
  void showInfo(lines(text).filter(Boolean).join(" · "), ...(chatId ? ["Open the Chat"] : [])).then(
    (opens) => {
      if (opens) void vscode.commands.executeCommand("perch.chat.show", chatId);
    },
  );
}
