/** Renders the files of a permission prompt, with a checkbox for each file and each hunk. */
import type { FilePreview, PermissionPrompt } from "../../protocol";
import { count, escapeControls } from "../../text";
import { act } from "../host";
import { Button } from "../widgets";
import { Diff, Hunk } from "./Diff";

interface Props {
  prompt: PermissionPrompt;
  skipped: string[];
}

function File({ prompt, skipped, file }: Props & { file: FilePreview }) {
  const { promptId, files = [] } = prompt;
  const { uri, path, change, destination, diff, hunks, fileId } = file;
  const ids = fileId && files.length > 1 ? [fileId] : hunks.map((hunk) => hunk.hunkId);
  const taken = ids.filter((id) => !skipped.includes(id));
  const name = (
    <span class="wrapped">
      <span class="dim">{change}</span>{" "}
      {escapeControls(path + (destination ? ` → ${destination}` : ""))}
    </span>
  );
  return (
    <div class="proposed" role="group" aria-label={path}>
      <div class="bar">
        {ids.length === 0 ? (
          name
        ) : files.length === 1 ? (
          <span class="wrapped dim">{count(ids.length, "hunk")}</span> // the title names the file
        ) : (
          <label class="file">
            <input
              type="checkbox"
              checked={taken.length === ids.length}
              indeterminate={taken.length > 0 && taken.length < ids.length}
              onChange={() => act("skip", promptId, ids)}
            />
            {name}
          </label>
        )}
        {change !== "create" && change !== "mkdir" && (
          <Button
            icon="go-to-file"
            label={`Show ${path} in the editor`}
            onClick={() => act("showProposal", promptId, uri)}
          />
        )}
        {hunks.length > 0 && (
          <Button
            icon="diff"
            label={`Compare ${path} in the editor`}
            onClick={() => act("compareProposal", promptId, uri)}
          />
        )}
      </div>
      {hunks.length === 0 && diff && <Diff diff={diff} path={path} />}
      {hunks.map((hunk) => (
        <div key={hunk.hunkId} class={taken.includes(hunk.hunkId) ? "" : "skipped"}>
          {ids.length > 1 && (
            <label>
              <input
                type="checkbox"
                checked={taken.includes(hunk.hunkId)}
                onChange={() => act("skip", promptId, [hunk.hunkId])}
              />
              Line {hunk.range.start.line + 1}
            </label>
          )}
          <Hunk hunk={hunk} path={path} />
        </div>
      ))}
    </div>
  );
}

export function ProposedFiles({ prompt, skipped }: Props) {
  const { promptId, files = [] } = prompt;
  return (
    <>
      {files.length > 1 && (
        <Button
          variant="link"
          icon="diff-multiple"
          onClick={() => act("compareProposal", promptId)}
        >
          Compare all {files.length} files
        </Button>
      )}
      {files.map((file) => (
        <File key={file.change + file.uri} {...{ prompt, skipped, file }} />
      ))}
    </>
  );
}
