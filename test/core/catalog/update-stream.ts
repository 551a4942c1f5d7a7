import { streamIn } from "../../../core/catalog/stream/read.ts";

/** Writes a stream's entry directly, to stage a state that would take long to reach, or that only an earlier release could. */
export function updateStream(draft, stream: string, change): void {
  const entry = streamIn(draft, stream);
  draft.put("stream", stream, { ...entry, ...change(entry) });
}
