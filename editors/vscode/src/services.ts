/** Defines the set of services that the panel, the commands and the status bar share. */
import type { Chats } from "./chat/chats";
import type { MessageContext } from "./chat/context";
import type { Drafts } from "./chat/drafts";
import type { Session } from "./chat/session";
import type { Summaries } from "./chat/summaries";
import type { InlineEdits } from "./inline/edits";
import type { Notes } from "./review/notes";
import type { PendingChanges } from "./review/pending";
import type { Proposals } from "./review/proposals";
import type { ProposalView } from "./review/proposalView";
import type { ReviewPage } from "./review/reviewPage";
import type { Connection } from "./server/connection";

export interface Services {
  server: Connection;
  chats: Chats;
  summaries: Summaries;
  session: Session;
  drafts: Drafts;
  context: MessageContext;
  pending: PendingChanges;
  inlineEdits: InlineEdits;
  notes: Notes;
  reviewPage: ReviewPage;
  proposals: Proposals;
  proposalView: ProposalView;
}
