/** Renders the context chips above the message, and attaches pasted or dropped files. */
import type { View } from "../messages";
import { act, attempt, setState } from "./host";
import { Button, Icon } from "./widgets";

const MAX_MEGABYTES = 20;
const ICONS: Record<string, string | undefined> = { selection: "selection", diagnostic: "warning" };

function base64(file: File): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve((reader.result as string).replace(/^[^,]*,?/, ""));
    reader.onerror = reject;
    reader.readAsDataURL(file);
  });
}

async function upload(files: File[]): Promise<void> {
  for (const file of files) {
    const isSmall = file.size <= MAX_MEGABYTES * 2 ** 20;
    const bytes = isSmall ? await base64(file).catch(() => undefined) : undefined;
    if (bytes === undefined) {
      const why = isSmall ? "can't be read as a file" : `is over ${MAX_MEGABYTES} MB`;
      setState({ error: `${file.name} ${why}. Attach it by its path: /attach PATH` });
      return;
    }
    if (!(await attempt("attachBytes", file.name, bytes))) return;
  }
}

/** Attaches the files in a paste or a drop, and returns whether there were any. */
export function attachFiles(data: DataTransfer | null): boolean {
  // Prefer VS Code's own MIME type: it puts only the first file in the standard one.
  const list = ["application/vnd.code.uri-list", "text/uri-list"].map((type) =>
    data?.getData(type),
  );
  const uris = (list.find(Boolean) ?? "").split(/\r?\n/);
  const named = uris.filter((uri) => /^(file|vscode-remote):/.test(uri));
  const files = [...(data?.files ?? [])];
  if (files.length) void upload(files);
  else if (named.length) act("attach", named);
  return files.length + named.length > 0;
}

export function Chips({ view: { chips, openFile, selection } }: { view: View }) {
  return (
    <div class="chips" role="group" aria-label="Sent with the message">
      <Button icon="attach" label="Attach files" onClick={() => act("browse")} />
      {openFile && (
        <button
          type="button"
          class={`chip ${openFile.isSent ? "" : "off"}`}
          aria-pressed={openFile.isSent}
          aria-label={`Say that ${openFile.label} is open`}
          title={`Perch is ${openFile.isSent ? "" : "not "}told that this file is open`}
          onClick={() => act("toggleOpenFile")}
        >
          <Icon name={openFile.isSent ? "eye" : "eye-closed"} />
          <span class="title">{openFile.label}</span>
        </button>
      )}
      {chips.map(({ kind, label, detail }, index) => (
        <span key={index} class="chip" title={detail}>
          <Icon name={ICONS[kind] ?? "file"} />
          <span class="title">{label}</span>
          <Button icon="close" label={`Remove ${label}`} onClick={() => act("detach", index)} />
        </span>
      ))}
      {selection && (
        <button
          type="button"
          class="chip offer"
          aria-label={`Add the selection, ${selection}`}
          title="Add the selection"
          onClick={() => act("command", "perch.chat.addSelection")}
        >
          <Icon name="add" />
          <span class="title">{selection}</span>
        </button>
      )}
    </div>
  );
}
