/** Defines the set of services that the panel, the commands and the status bar share. */
import type { Chats } from "./chat/chats";
import type { Context } from "./chat/context";
import type { Memory } from "./chat/memory";
import type { Session } from "./chat/session";
import type { Pending } from "./review/pending";
import type { Proposals } from "./review/proposals";
import type { Connection } from "./server/connection";

export interface Parts {
  memory: Memory;
  server: Connection;
  chats: Chats;
  session: Session;
  context: Context;
  pending: Pending;
  proposals: Proposals;
}
