import { onTestFinished } from "vitest";
import { confirmation } from "../../core/catalog/stream/confirmed-time.ts";

/** For a test of what follows expiry, whose history is a handful of records: one record confirms its own time. */
export function confirmAtOnce(): void {
  const usual = { ...confirmation };
  Object.assign(confirmation, { records: 1 });
  onTestFinished(() => void Object.assign(confirmation, usual));
}
