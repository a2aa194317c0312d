/** Renders the chat's last rows, and more as the user scrolls up, so that long chats stay fast. */
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { View } from "../messages";
import type { Item, TurnItem, UsageItem } from "../protocol";
import { commandName } from "../slashCommands";
import { Card, type Row } from "./cards/Card";
import { PromptCard } from "./cards/Prompt";
import { isSpent } from "./cards/TurnEnd";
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
  const helpers = new Map<string, Item[]>();
  let open: { item: TurnItem; usage?: UsageItem } | undefined;
  let asked = "";
  /** Whether the turn calls the model, rather than only running a slash command. */
  let isWork = true;
  for (const item of items) {
    const work = helpers.get(item.parentId ?? "");
    if (work) work.push(item);
    else if (item.parentId)
      continue; // its subagent is on an older page
    else if (item.kind === "turn") {
      if (open) rows.push(open);
      open = { item };
      isWork = false;
    } else if (item.kind === "usage") {
      if (open?.item.id === item.turnId) open.usage = item;
    } else if (item.kind === "helper") {
      helpers.set(item.id, []);
      rows.push({ item, work: helpers.get(item.id) });
    } else if (item.kind === "userMessage") {
      const isFirst = asked !== item.turnId;
      const command = commandName(item.text); // the server has already turned `/a.b` into `/a-b`
      if (isFirst) isWork = !command || command === "continue" || isSpent(open?.usage);
      rows.push({ item, mayRewind: isFirst && isWork });
      asked = item.turnId;
    } else if (!(isAsking && awaitsAnswer(item))) {
      rows.push({ item });
    }
  }
  return open ? [...rows, { ...open, mayGoOn: isWork }] : rows;
}

export function Transcript({ view, items }: { view: View; items: Item[] }) {
  const isAsking = view.prompts.length > 0;
  const rows = useMemo(() => arrange(items, isAsking), [items, isAsking]);
  const scroller = useRef<HTMLDivElement>(null);
  const content = useRef<HTMLDivElement>(null);
  const follows = useRef(true);
  const lastTop = useRef(0);
  /** The id of the first rendered row, fixed while the user is scrolled up. */
  const [first, setFirst] = useState<string>();
  /** The scroll distance from the end, to restore after rows are added above. */
  const kept = useRef<{ first?: string; distance: number }>(undefined);

  const held = first === undefined ? -1 : rows.findIndex((row) => row.item.id === first);
  const start = held < 0 ? Math.max(0, rows.length - PAGE) : held;
  const hasMore = start > 0 || view.hasEarlier;

  const toEnd = () => {
    const box = scroller.current;
    follows.current = true;
    setFirst(undefined);
    if (box) box.scrollTop = box.scrollHeight;
    lastTop.current = box?.scrollTop ?? 0;
  };
  const showMore = () => {
    const box = scroller.current;
    follows.current = false;
    const id = rows[Math.max(0, start - PAGE)]?.item.id;
    kept.current = box ? { first: id, distance: box.scrollHeight - box.scrollTop } : undefined;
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
    if (isAtEnd && !wentUp && !follows.current) toEnd();
    else if (wentUp && !isAtEnd) {
      follows.current = false;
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
    if (!box || !kept.current || kept.current.first !== first) return;
    lastTop.current = box.scrollTop = box.scrollHeight - kept.current.distance;
    kept.current = undefined;
  });
  useLayoutEffect(() => {
    const observer = new ResizeObserver(() => {
      if (follows.current) toEnd();
    });
    for (const element of [scroller.current, content.current])
      if (element) observer.observe(element);
    return () => observer.disconnect();
  }, []);
  useLayoutEffect(toEnd, [items.findLast((item) => item.kind === "userMessage")?.id]);

  useLayoutEffect(() => {
    if (!isAsking) toEnd();
  }, [isAsking]);

  // Stop auto-scrolling when the user expands a card, so that it opens downwards.
  const onClick = ({ target }: MouseEvent) => {
    const box = scroller.current;
    if (!box || !(target instanceof Element) || !target.closest(".head")) return;
    follows.current = false;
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
            <Button look="link" onClick={() => void earlier()}>
              Show earlier messages
            </Button>
          )}
          {rows.slice(start).map((row) => (
            <Card key={row.item.id} {...row} />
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
            look={view.prompts.length ? "primary" : "secondary"}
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
