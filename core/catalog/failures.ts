import type { FailureEntry } from "./entries.ts";
import type { Draft } from "./snapshot.ts";

/** Notes that some work on a stream or job keeps failing. A note that is there already keeps its start. */
export function noteFailing(draft: Draft, source: string, note: FailureEntry): void {
  const since = draft.get("failure", note.doing, source)?.since ?? note.since;
  draft.put("failure", note.doing, { ...note, since }, source);
}

export function clearFailures(draft: Draft, source: string, isOver: (note: FailureEntry) => boolean): void {
  for (const { doing } of draft.all("failure", source).filter(isOver)) draft.delete("failure", doing, source);
}
