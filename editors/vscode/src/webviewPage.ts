/** Loads a page into a webview, and runs the actions that the page calls. */
import { randomBytes } from "node:crypto";
import * as vscode from "vscode";
import type { Call, ToPanel } from "./messages";
import { messageOf } from "./text";

export function loadPage(webview: vscode.Webview, extensionUri: vscode.Uri, script: string): void {
  const dist = vscode.Uri.joinPath(extensionUri, "dist");
  const url = (name: string) => String(webview.asWebviewUri(vscode.Uri.joinPath(dist, name)));
  const nonce = randomBytes(16).toString("hex");
  const policy = [
    "default-src 'none'",
    `script-src 'nonce-${nonce}'`,
    `style-src ${webview.cspSource}`,
    `font-src ${webview.cspSource}`,
    "base-uri 'none'",
    "form-action 'none'",
  ];
  webview.options = { enableScripts: true, enableForms: true, localResourceRoots: [dist] };
  webview.html = `<!doctype html>
    <html lang="en">
      <head>
        <meta charset="utf-8">
        <meta http-equiv="Content-Security-Policy" content="${policy.join("; ")}">
        <meta name="viewport" content="width=device-width">
        <title>Perch</title>
        <link rel="stylesheet" href="${url("panel.css")}">
      </head>
      <body><div id="panel"></div><script nonce="${nonce}" src="${url(script)}"></script></body>
    </html>`;
}

/** Runs the action that a page called, and returns the reply to send it. */
export async function runAction(actions: object, { id, name, args }: Call): Promise<ToPanel> {
  try {
    if (!Object.hasOwn(actions, name)) throw new Error(`There is no action ${name}.`);
    const table = actions as Record<Call["name"], (...given: never[]) => unknown>;
    // JSON turns an omitted argument into null.
    const result = await table[name](...(args.map((one) => one ?? undefined) as never[]));
    return { type: "reply", id, result };
  } catch (error) {
    return { type: "reply", id, error: messageOf(error) };
  }
}
