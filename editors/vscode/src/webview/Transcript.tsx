/** Renders the chat's last rows, and more as the user scrolls up, so that long chats stay fast. */
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { View } from "../messages";
import type { Item, TurnItem, UsageItem } from "../protocol";
import { commandName, isShellCommand, mayBeSentence } from "../slashCommands";
import { Card, type Row } from "./cards/Card";
import { PromptCard } from "./cards/Prompt";
import { usedTokens } from "./cards/TurnEnd";
import { attempt } from "./host";
import { NoModel, Welcome, lacksModel } from "./Welcome";
import { Button } from "./widgets";

const PAGE = 100;
const NEAR_PX = 32;

/** Returns whether an item awaits an answer, in which case its prompt's card replaces it. */
function awaitsAnswer(item: Item): boolean {
  if (item.kind === "plan") return item.status === "proposed";
  return item.kind === "toolCall" && item.status === "waiting";
}

/** Orders items into rows. A turn and its usage come last; a subagent's items nest under it. */
function arrange(items: Item[], isAsking: boolean): Row[] {
  const rows: Row[] = [];
  const bySubagent = new Map<string, Item[]>();
  let open: { item: TurnItem; usage?: UsageItem } | undefined;
  let lastUserTurnId = "";
  /** Whether the turn calls the model, rather than only running a command. */
  let usesModel = true;
  for (const item of items) {
    const nested = bySubagent.get(item.parentId ?? "");
    if (nested) nested.push(item);
    else if (item.parentId)
      continue; // its subagent is on an older page
    else if (item.kind === "turn") {
      if (open) rows.push(open);
      // A turn without a message is a button's: after a turn that didn't finish, Continue.
      usesModel &&= open?.item.stopReason !== "done";
      open = { item };
    } else if (item.kind === "usage") {
      if (open?.item.id === item.turnId) open.usage = item;
      if (open?.usage === item && usedTokens(item)) usesModel = true;
    } else if (item.kind === "helper") {
      bySubagent.set(item.id, []);
      rows.push({ item, subagentItems: bySubagent.get(item.id) });
    } else if (item.kind === "userMessage") {
      const isFirst = lastUserTurnId !== item.turnId;
      const command = commandName(item.text); // the server has already turned `/a.b` into `/a-b`
      const isMessage = !command && !isShellCommand(item.text);
      if (isFirst) usesModel = isMessage || command === "continue" || usedTokens(open?.usage);
      rows.push({ item, mayRewind: isFirst && usesModel });
      usesModel ||= isFirst && mayBeSentence(item.text);
      lastUserTurnId = item.turnId;
    } else if (!(isAsking && awaitsAnswer(item))) {
      rows.push({ item });
    }
  }
  return open ? [...rows, { ...open, mayContinue: usesModel }] : rows;
}

export function Transcript({ view, items }: { view: View; items: Item[] }) {
  const isAsking = view.prompts.length > 0;
  const rows = useMemo(() => arrange(items, isAsking), [items, isAsking]);
  const scroller = useRef<HTMLDivElement>(null);
  const content = useRef<HTMLDivElement>(null);
  const followsEnd = useRef(true);
  const lastTop = useRef(0);
  /** The id of the first rendered row, fixed while the user is scrolled up. */
  const [first, setFirst] = useState<string>();
  /** The scroll distance from the end, to restore after rows are added above. */
  const anchor = useRef<{ first?: string; distance: number }>(undefined);

  const pinned = first === undefined ? -1 : rows.findIndex((row) => row.item.id === first);
  const start = pinned < 0 ? Math.max(0, rows.length - PAGE) : pinned;
  const hasMore = start > 0 || view.hasEarlier;

  const toEnd = () => {
    const box = scroller.current;
    followsEnd.current = true;
    setFirst(undefined);
    if (box) box.scrollTop = box.scrollHeight;
    lastTop.current = box?.scrollTop ?? 0;
  };
  const showMore = () => {
    const box = scroller.current;
    followsEnd.current = false;
    const id = rows[Math.max(0, start - PAGE)]?.item.id;
    anchor.current = box ? { first: id, distance: box.scrollHeight - box.scrollTop } : undefined;
    setFirst(id);
  };
  const [wantsMore, setWantsMore] = useState(false);
  const earlier = async () => {
    if (start > 0 || (await attempt("loadEarlier"))) setWantsMore(true);
  };
  const onScroll = () => {
    const box = scroller.current;
    if (!box) return;
    const isAtEnd = box.scrollHeight - box.scrollTop - box.clientHeight < NEAR_PX;
    const wentUp = box.scrollTop < lastTop.current;
    lastTop.current = box.scrollTop;
    if (isAtEnd && !wentUp && !followsEnd.current) toEnd();
    else if (wentUp && !isAtEnd) {
      followsEnd.current = false;
      setFirst(rows[start]?.item.id);
      if (box.scrollTop < NEAR_PX && hasMore) void earlier();
    }
  };

  useLayoutEffect(() => {
    if (wantsMore) showMore();
    setWantsMore(false);
  }, [wantsMore]);
  useLayoutEffect(() => {
    const box = scroller.current;
    if (!box || !anchor.current || anchor.current.first !== first) return;
    lastTop.current = box.scrollTop = box.scrollHeight - anchor.current.distance;
    anchor.current = undefined;
  });
  useLayoutEffect(() => {
    const observer = new ResizeObserver(() => {
      if (followsEnd.current) toEnd();
    });
    for (const element of [scroller.current, content.current])
      if (element) observer.observe(element);
    return () => observer.disconnect();
  }, []);
  useLayoutEffect(toEnd, [items.findLast((item) => item.kind === "userMessage")?.id]);

  useLayoutEffect(() => {
    if (!isAsking) toEnd();
  }, [isAsking]);

  // A plan that is taller than the panel is read from its start.
  const plan = view.prompts.find((prompt) => prompt.kind === "plan");
  useLayoutEffect(() => {
    const [box, card] = [scroller.current, content.current?.querySelector(".prompt")];
    if (!plan || !box || !card || !followsEnd.current) return;
    if (card.clientHeight + NEAR_PX < box.clientHeight) return;
    followsEnd.current = false;
    card.scrollIntoView({ block: "start" });
    lastTop.current = box.scrollTop;
    if (box.scrollHeight - box.scrollTop - box.clientHeight < NEAR_PX) toEnd();
    else setFirst(rows[start]?.item.id);
  }, [plan?.promptId]);

  // Stop auto-scrolling when the user expands a card, so that it opens downwards.
  const onClick = ({ target }: MouseEvent) => {
    const box = scroller.current;
    if (!box || !(target instanceof Element) || !target.closest(".head")) return;
    followsEnd.current = false;
    requestAnimationFrame(() => {
      if (box.scrollHeight - box.scrollTop - box.clientHeight < NEAR_PX) toEnd();
      else setFirst(rows[start]?.item.id);
    });
  };

  return (
    <div class="transcript">
      <div
        ref={scroller}
        class="scroller"
        role="log"
        aria-label="Chat"
        aria-live="off"
        tabIndex={0}
        {...{ onScroll, onClick }}
      >
        <div ref={content} class="rows">
          {!rows.length && view.chatId && <Welcome view={view} />}
          {hasMore && (
            <Button variant="link" onClick={() => void earlier()}>
              Show earlier messages
            </Button>
          )}
          {rows.slice(start).map((row) => (
            <Card key={row.item.id} {...row} mayFork={view.mayFork} />
          ))}
          {rows.length > 0 && lacksModel(view) && <NoModel />}
          {view.prompts.map((prompt) => (
            <PromptCard
              key={prompt.promptId}
              prompt={prompt}
              skipped={view.skipped[prompt.promptId] ?? []}
            />
          ))}
        </div>
      </div>
      {first !== undefined && (
        <div class="to-end">
          <Button
            variant={view.prompts.length ? "primary" : "secondary"}
            icon="arrow-down"
            label="Go to the end"
            onClick={toEnd}
          >
            {view.prompts.length > 0 && "Waiting for you"}
          </Button>
        </div>
      )}
    </div>
  );
}
