/** Renders the strips above the chat: a restart, the demo, other active chats and the worktree. */
import { describeState, stateIcon } from "../chatText";
import type { View } from "../messages";
import type { ChatSummary } from "../protocol";
import { act, press } from "./host";
import { Button, Icon } from "./widgets";

const MAX_OTHER_CHATS = 3;

function OtherChat({ chat }: { chat: ChatSummary }) {
  const state = describeState(chat);
  const label = `${chat.title}: ${state.join(", ")}`;
  const tone = chat.status === "waiting" ? "warning" : "busy";
  return (
    <button
      type="button"
      class="head"
      aria-label={label}
      title={label}
      onClick={() => act("showChat", chat.chatId)}
    >
      <Icon name={stateIcon(chat)} spin={chat.status === "running"} tone={tone} />
      <span class="title">{chat.title}</span>
      <span class="dim">{state[0]}</span>
    </button>
  );
}

function OtherChats({ chats }: { chats: ChatSummary[] }) {
  return (
    <nav class="other-chats" aria-label="Other chats">
      {chats.slice(0, MAX_OTHER_CHATS).map((chat) => (
        <OtherChat key={chat.chatId} chat={chat} />
      ))}
      {chats.length > MAX_OTHER_CHATS && (
        <Button variant="link" onClick={() => act("command", "perch.chat.history")}>
          {chats.length - MAX_OTHER_CHATS} more
        </Button>
      )}
    </nav>
  );
}

function Worktree({ disabled }: { disabled: boolean }) {
  const button = (label: string, hint: string) => (
    <Button
      variant="link"
      {...{ disabled, hint }}
      onClick={() => press(`/worktree ${label.toLowerCase()}`)}
    >
      {label}
    </Button>
  );
  return (
    <div class="banner" role="group" aria-label="Worktree">
      <Icon name="git-branch" /> <span>In a worktree</span>
      {button("Apply", "Merge its work into your files, as pending changes")}
      {button("Discard", "Remove the worktree")}
    </div>
  );
}

export function Banners({ view, isIdle }: { view: View; isIdle: boolean }) {
  return (
    <>
      {view.server.kind === "starting" && (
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
      {view.otherChats.length > 0 && <OtherChats chats={view.otherChats} />}
      {view.inWorktree && <Worktree disabled={!isIdle} />}
    </>
  );
}
