/** The review page's entry point: lists every pending change. */
import { render } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import type { Review, Scope } from "../../messages";
import { count } from "../../text";
import { act, setState, useHostState } from "../host";
import { Menu } from "../Menu";
import { Button, Icon, LineCounts } from "../widgets";
import { ChangedFile } from "./ChangedFile";

/** More files than this are listed only as the user scrolls to them. */
const FILES_AT_ONCE = 100;

const isSame = (a: Scope, b: Scope) => a.chatId === b.chatId && a.turnId === b.turnId;

function Toolbar({ review: { scope, scopes, files, mayUndo } }: { review: Review }) {
  const choices = [{ scope: {}, label: "All changes", detail: undefined }, ...scopes];
  const entries = choices.map((one) => ({
    ...one,
    checked: isSame(one.scope, scope),
    choose: () => act("narrow", one.scope),
  }));
  const shown =
    entries.find((one) => one.checked)?.label ?? (scope.turnId ? "One turn" : "One chat");
  const sum = (key: "added" | "removed") => files.reduce((total, file) => total + file[key], 0);
  const these = scope.chatId ? "these" : "all";
  const disabled = !files.length;
  return (
    <header class="review-bar">
      <Menu label={`Show: ${shown}`} entries={entries}>
        <Icon name="filter" /> <span class="title">{shown}</span> <Icon name="chevron-down" />
      </Menu>
      <span class="dim" role="status">
        {count(files.length, "file")}
      </span>
      <LineCounts added={sum("added")} removed={sum("removed")} />
      <span class="space" />
      {mayUndo && (
        <Button icon="redo" label="Undo the last reject" onClick={() => act("undoReject")} />
      )}
      <Button variant="primary" disabled={disabled} onClick={() => act("review", "accept", scope)}>
        Accept {these}
      </Button>
      <Button
        variant="secondary"
        disabled={disabled}
        onClick={() => act("review", "reject", scope)}
      >
        Reject {these}
      </Button>
    </header>
  );
}

function Files({ review: { scope, scopes, files } }: { review: Review }) {
  const [limit, setLimit] = useState(FILES_AT_ONCE);
  const [root, setRoot] = useState<HTMLElement | null>(null);
  const extend = () => {
    const isNearEnd = root && root.scrollHeight - root.scrollTop < 4 * root.clientHeight;
    if (isNearEnd && limit < files.length) setLimit(limit + FILES_AT_ONCE);
  };
  useLayoutEffect(extend);
  const hasOthers = scope.chatId && scopes.length > 0;
  return (
    <main ref={setRoot} class="review-files" onScroll={extend}>
      {root &&
        files
          .slice(0, limit)
          .map((file) => <ChangedFile key={file.uri} {...{ file, scope, root }} />)}
      {files.length === 0 && (
        <p class="dim nothing">
          Nothing is left to review{hasOthers && " here"}.{" "}
          {hasOthers && (
            <Button variant="link" onClick={() => act("narrow", {})}>
              Show all changes
            </Button>
          )}
        </p>
      )}
    </main>
  );
}

function Page() {
  const { review, error } = useHostState();
  if (!review) return null;
  return (
    <>
      <Toolbar review={review} />
      {error && (
        <div class="failure" role="alert">
          <span>{error}</span>
          <Button icon="close" label="Dismiss" onClick={() => setState({ error: undefined })} />
        </div>
      )}
      <Files key={JSON.stringify(review.scope)} review={review} />
    </>
  );
}

render(<Page />, document.getElementById("panel") as HTMLElement);
act("ready");
