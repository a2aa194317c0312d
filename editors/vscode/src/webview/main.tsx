/** The webview's entry point: lays out the panel. */
import { render } from "preact";
import type { View } from "../messages";
import type { Item } from "../protocol";
import { count, statusText } from "../text";
import { Composer } from "./Composer";
import { Dock } from "./Dock";
import { act, setState, useHostState } from "./host";
import { Transcript } from "./Transcript";
import { Unavailable } from "./Welcome";
import { Button, Icon } from "./widgets";

/** Returns the status for screen readers, which can't follow a reply while it streams. */
function announcement(view: View, items: Item[]): string {
  const turn = items.findLast((item) => item.kind === "turn");
  if (view.prompts.length) return "Perch is waiting for your answer, at the end of the chat.";
  if (turn?.status !== "ended") return turn ? "Perch is working." : "";
  const last = items.findLast((item) => item.kind === "message" || item.kind === "notice");
  return `${statusText(turn)}. ${last?.turnId === turn.id ? last.text : ""}`;
}

function Panel() {
  const { view, items, error, focus, restored } = useHostState();
  if (!view) return null;
  const isRestarting = view.server.kind === "starting" && view.chatId !== null;
  if ((view.server.kind !== "ready" && !isRestarting) || view.problem) {
    return <Unavailable view={view} error={error} />;
  }
  return (
    <>
      {isRestarting && (
        <div class="banner" role="status">
          <Icon name="loading" spin /> <span>Starting the server again…</span>
        </div>
      )}
      {view.inDemo && (
        <div class="banner">
          <Icon name="beaker" /> <span>Scripted demo</span>
          <Button variant="link" onClick={() => act("command", "perch.setup.leaveDemo")}>
            Leave the demo
          </Button>
        </div>
      )}
      {view.othersWaiting > 0 && (
        <div class="banner">
          <Icon name="bell-dot" /> <span>Waiting in {count(view.othersWaiting, "other chat")}</span>
          <Button variant="link" onClick={() => act("command", "perch.chat.showWaiting")}>
            Show
          </Button>
        </div>
      )}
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
      <Composer view={view} items={items} focus={focus} restored={restored} />
    </>
  );
}

render(<Panel />, document.getElementById("panel") as HTMLElement);
act("ready");
