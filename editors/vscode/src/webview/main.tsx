/** The webview's entry point: lays out the panel. */
import { render } from "preact";
import type { View } from "../messages";
import type { Item } from "../protocol";
import { statusText } from "../text";
import { Banners } from "./Banners";
import { Composer } from "./Composer";
import { Dock } from "./Dock";
import { act, setState, useHostState } from "./host";
import { Transcript } from "./Transcript";
import { Unavailable } from "./Welcome";
import { Button } from "./widgets";

/** Returns the status for screen readers, which can't follow a reply while it streams. */
function announcement(view: View, items: Item[]): string {
  const turn = items.findLast((item) => item.kind === "turn");
  if (view.prompts.length) return "Waiting for you, at the end of the chat.";
  if (turn?.status !== "ended") return turn ? "Working." : "";
  const last = items.findLast((item) => item.kind === "message" || item.kind === "notice");
  return `${statusText(turn)}. ${last?.turnId === turn.id ? last.text : ""}`;
}

function Panel() {
  const { view, items, error, focus } = useHostState();
  if (!view) return null;
  const isRestarting = view.server.kind === "starting" && view.chatId !== null;
  if ((view.server.kind !== "ready" && !isRestarting) || view.problem) {
    return <Unavailable view={view} error={error} />;
  }
  const isIdle = items.findLast((item) => item.kind === "turn")?.status === "ended";
  return (
    <>
      <Banners view={view} isIdle={isIdle} />
      <Transcript key={view.chatId} view={view} items={items} />
      <div class="screen-reader-only" role="status">
        {announcement(view, items)}
      </div>
      {error && (
        <div class="failure" role="alert">
          <span>{error}</span>
          <Button icon="close" label="Dismiss" onClick={() => setState({ error: undefined })} />
        </div>
      )}
      <Dock view={view} items={items} />
      <Composer view={view} items={items} focus={focus} />
    </>
  );
}

render(<Panel />, document.getElementById("panel") as HTMLElement);
act("ready");
