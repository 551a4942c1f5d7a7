import { timingSafeEqual } from "node:crypto";
import type { Clock } from "../base/clock.ts";
import { invalid } from "../base/errors.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import { signature } from "./export-rows.ts";
import type { Question } from "./messages.ts";
import type { Export } from "./site-spec.ts";

/**
 * A ticket proves that someone who may read an export has asked exactly this question of it. A site that joins on an
 * asker's behalf shows the asker's ticket beside its own token. The ticket alone grants nothing.
 */
export function ticketFor(snapshot: Snapshot, { name }: Export, question: Question, expiresAt: number): string {
  return `${expiresAt}.${signature(snapshot, "ticket", name, question, expiresAt)}`;
}

export function checkTicket(
  clock: Clock,
  snapshot: Snapshot,
  exported: Export,
  question: Question,
  ticket: string,
): void {
  const expiresAt = Number.parseInt(ticket, 10);
  const given = Buffer.from(ticket);
  const expected = Buffer.from(ticketFor(snapshot, exported, question, expiresAt));
  if (given.length === expected.length && timingSafeEqual(given, expected) && expiresAt > clock.now()) return;
  throw invalid(
    `The ticket for "${exported.name}" is not one that its site gave, or has expired.`,
    "Ask that site for one.",
  );
}
