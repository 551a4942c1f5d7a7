import { regularAccount } from "../billing.ts";

const count = 16;
const chargesInTurn = 300;

/**
 * The accounts that are erased, in this order. Each name begins with the next one's stem, so a single search for a stem
 * finds that account and all before it. Stems differ by three letters, since a search of base64 may leave out the last two.
 */
export const leavers = Array.from({ length: count }, (_, at) => {
  const stem = `leaver-4f${"xyz".repeat(count - at)}`;
  return { stem, account: `${stem}.` };
});

/** Leavers take turns at every tenth charge, so each is in old segments, in new ones, and in records yet to come. */
export function accountOf(id) {
  return id % 10 === 0 ? leavers[Math.floor(id / chargesInTurn) % count].account : regularAccount(id);
}
