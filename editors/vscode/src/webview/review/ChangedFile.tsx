/** Renders one file of the review page, and reads its hunks once it is near the viewport. */
import { useEffect, useRef, useState } from "preact/hooks";
import { isNotebook } from "../../editor/cells";
import type { Review, ReviewHunk, Scope } from "../../messages";
import type { RejectParams } from "../../protocol";
import { describeWhole, obstacle } from "../../reviewText";
import { escapeControls, messageOf } from "../../text";
import { HunkInContext } from "../cards/Diff";
import { ChangeIcon } from "../cards/TurnEnd";
import { act, attempt, request } from "../host";
import { Button, FileName, Icon, InlineText, LineCounts } from "../widgets";

type File = Review["files"][number];

const HUNKS_AT_ONCE = 50;

function Hunk({ file, hunk }: { file: File; hunk: ReviewHunk }) {
  const [isBusy, setBusy] = useState(false);
  const { uri, path } = file;
  const line = hunk.range.start.line + 1;
  const found = obstacle(hunk);
  const whole = hunk.cell === undefined ? describeWhole(file) : `Cell ${hunk.cell + 1}`;
  const title = hunk.whole ? escapeControls(whole) : `Line ${line}`;
  const button = (
    text: string,
    verdict: "accept" | "reject",
    more?: RejectParams,
    hint?: string,
  ) => {
    const decide = () => {
      if (isBusy) return;
      setBusy(true);
      const which = { uri, hunkId: hunk.hunkId, ...more };
      void attempt("review", verdict, which).then(() => setBusy(false));
    };
    return (
      <Button key={text} variant="secondary" hint={hint} onClick={decide}>
        {text}
      </Button>
    );
  };
  return (
    <div class="hunk" role="group" aria-label={title}>
      <div class="bar">
        {hunk.whole ? (
          <span>{title}</span>
        ) : (
          <Button variant="link" hint="Open the file here" onClick={() => act("open", uri, line)}>
            {title}
          </Button>
        )}
        <span class="title dim space" title={hunk.owner}>
          {hunk.owner && <InlineText text={escapeControls(hunk.owner)} />}
        </span>
        {button("Accept", "accept")}
        {!found && button("Reject", "reject")}
      </div>
      {found && (
        <div class="bar obstacle">
          <Icon name="warning" tone="warning" />
          <span class="wrapped">{escapeControls(found.why)}</span>
          {found.choices.map(({ label, detail, onConflict }) =>
            button(label, "reject", { onConflict }, detail),
          )}
        </div>
      )}
      {(hunk.oldText || hunk.newText) && <HunkInContext hunk={hunk} path={path} />}
    </div>
  );
}

export function ChangedFile({ file, scope, root }: { file: File; scope: Scope; root: Element }) {
  const { uri, path, change, note, revision } = file;
  const section = useRef<HTMLElement>(null);
  const [isNear, setNear] = useState(false);
  const [isOpen, setOpen] = useState(true);
  const [limit, setLimit] = useState(HUNKS_AT_ONCE);
  const [read, setRead] = useState<{ revision: number; hunks: ReviewHunk[]; error?: string }>();
  useEffect(() => {
    const notice: IntersectionObserverCallback = (entries) =>
      setNear(entries.at(-1)?.isIntersecting ?? false);
    const observer = new IntersectionObserver(notice, { root, rootMargin: "100% 0px" });
    if (section.current) observer.observe(section.current);
    return () => observer.disconnect();
  }, []);
  useEffect(() => {
    if (!isNear || !isOpen || read?.revision === revision) return;
    let isWanted = true;
    void request("readHunks", uri)
      .then(
        (hunks) => ({ revision, hunks }),
        (error: unknown) => ({ revision, hunks: [], error: messageOf(error) }),
      )
      .then((result) => isWanted && setRead(result));
    return () => (isWanted = false);
  }, [isNear, isOpen, revision]);
  const decide = (verdict: "accept" | "reject") => act("review", verdict, { ...scope, uri });
  const hunks = read?.hunks ?? [];
  return (
    <section ref={section} class="changed-file" aria-label={path}>
      <div class="bar">
        <button type="button" class="head" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
          <Icon name={isOpen ? "chevron-down" : "chevron-right"} tone="dim" />
          <ChangeIcon {...file} />
          <FileName path={escapeControls(path)} />
          <LineCounts added={file.added} removed={file.removed} />
        </button>
        {change === "edit" && !isNotebook(uri) && (
          <Button icon="diff" label={`Compare ${path}`} onClick={() => act("compare", uri)} />
        )}
        {change !== "delete" && (
          <Button icon="go-to-file" label={`Open ${path}`} onClick={() => act("open", uri)} />
        )}
        <Button icon="check" label={`Accept ${path}`} onClick={() => decide("accept")} />
        <Button icon="discard" label={`Reject ${path}`} onClick={() => decide("reject")} />
      </div>
      {isOpen && (
        <div class={read ? "" : "unread"}>
          {note && <p class="remark">{escapeControls(note)}</p>}
          {read?.error && <p class="remark bad">{read.error}</p>}
          {hunks.slice(0, limit).map((hunk) => (
            <Hunk key={hunk.hunkId} file={file} hunk={hunk} />
          ))}
          {hunks.length > limit && (
            <Button variant="link" onClick={() => setLimit(hunks.length)}>
              Show the other {hunks.length - limit} hunks
            </Button>
          )}
        </div>
      )}
    </section>
  );
}
