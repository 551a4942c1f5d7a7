import { timestampRange } from "../../base/time/instant.ts";
import { allTime } from "../../base/time/ranges.ts";
import type { Delivery } from "../../ports/sink.ts";
import { dateOf } from "./changes-in-memory.ts";
import type { DeliveryPlan } from "./plan-delivery.ts";

/** To a sink, the rows that cover all time are those before this. */
const afterEarliestDate = timestampRange.from + 1;

/**
 * Changes of status, as a sink is told of them. A row that covers all time can have a status of its own, when it is another
 * job's, so the earliest date goes to the one range that has such rows.
 */
export function datedStatuses(changes: DeliveryPlan["statusChanges"]): Delivery["statuses"] {
  return changes.flatMap(({ from, to, status }) => {
    const hasBeginning = from <= allTime.from;
    const start = hasBeginning ? from : Math.max(from, afterEarliestDate);
    const end = hasBeginning ? Math.max(to, afterEarliestDate) : to;
    return start < end ? [{ from: dateOf(start), to: dateOf(end), status }] : [];
  });
}
