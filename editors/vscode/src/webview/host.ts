/** Connects the webview to the extension: calls its actions, and stores the state that it sends. */
import { useLayoutEffect, useState } from "preact/hooks";
import type { AnyActions, Call, Review, ToPanel, View } from "../messages";
import type { Item } from "../protocol";
import { messageOf } from "../text";

declare function acquireVsCodeApi(): { postMessage(call: Call): void };

export interface State {
  view?: View;
  review?: Review;
  /** In order of creation. An update replaces the item with a new object. */
  items: Item[];
  /** Why the user's last action failed. */
  error?: string;
  /** A request to focus the composer, which removes the request once it has the focus. */
  focus?: { draft?: string };
}

type Outcome<N extends keyof AnyActions> = Promise<Awaited<ReturnType<AnyActions[N]>>>;

const editor = acquireVsCodeApi();
const pendingReplies = new Map<number, (reply: { result?: unknown; error?: string }) => void>();
const listeners = new Set<(state: State) => void>();
let byId = new Map<string, Item>();
let state: State = { items: [] };
let calls = 0;

export function setState(change: Partial<State>): void {
  state = { ...state, ...change };
  for (const listener of listeners) listener(state);
}

export function shownView(): View | undefined {
  return state.view;
}

export function useHostState(): State {
  const [current, setCurrent] = useState(state);
  useLayoutEffect(() => {
    listeners.add(setCurrent);
    return () => listeners.delete(setCurrent);
  }, []);
  return current;
}

/** Calls an action in the extension, and returns its result. */
export function request<N extends keyof AnyActions>(
  name: N,
  ...args: Parameters<AnyActions[N]>
): Outcome<N> {
  const id = ++calls;
  editor.postMessage({ id, name, args });
  return new Promise((resolve, reject) => {
    pendingReplies.set(id, ({ result, error }) => {
      if (error === undefined) resolve(result as Awaited<Outcome<N>>);
      else reject(new Error(error));
    });
  });
}

/** Calls an action, shows the error if it fails, and returns whether it succeeded. */
export async function attempt<N extends keyof AnyActions>(
  name: N,
  ...args: Parameters<AnyActions[N]>
) {
  if (state.error) setState({ error: undefined });
  try {
    await request(name, ...args);
    return true;
  } catch (error) {
    setState({ error: messageOf(error) });
    return false;
  }
}

/** Like `attempt`, without waiting for the result. */
export function act<N extends keyof AnyActions>(name: N, ...args: Parameters<AnyActions[N]>): void {
  void attempt(name, ...args);
}

/** Runs a button's slash command in the chat that is shown. */
export function press(command: string): void {
  if (state.view?.chatId) act("press", state.view.chatId, command);
}

export function focusComposer(offered?: string): void {
  setState({ focus: { draft: offered } });
}

window.addEventListener("message", ({ data }: MessageEvent<ToPanel>) => {
  if (data.type === "update") {
    if (data.replacesItems) byId = new Map();
    for (const item of data.items) byId.set(item.id, item);
    const items = data.replacesItems || data.items.length ? [...byId.values()] : state.items;
    const error = data.view.draftId ? undefined : state.error; // it was about another chat
    setState({ view: { ...state.view, ...data.view } as View, items, error });
    void request("rendered");
  } else if (data.type === "review") {
    setState({ review: data.review });
  } else if (data.type === "focus") {
    focusComposer(data.draft);
  } else if (data.type === "reply") {
    pendingReplies.get(data.id)?.(data);
    pendingReplies.delete(data.id);
  }
});
