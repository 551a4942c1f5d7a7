import type { PayloadReader, RowOutput } from "../../../core/ports/bulk-format.ts";
import type { ProtobufPlan } from "../../protobuf/proto-plan.ts";
import { protobufRows } from "../../protobuf/proto-rows.ts";
import { Unreadable } from "../unreadable.ts";
import type { AvroPlan } from "./avro-plan.ts";
import { avroRows } from "./avro-rows.ts";
import { doubtful, PayloadCursor } from "./payload-cursor.ts";

/** Makes the reader of a plan. Threads load this, so nothing that it imports may import a schema's parser. */
export function compilePlan(payload: object, messages: Buffer, output: RowOutput): PayloadReader {
  const plan = payload as AvroPlan | ProtobufPlan;
  const cursor = new PayloadCursor(messages, output);
  const read = plan.encoding === "avro" ? avroRows(plan, cursor) : protobufRows(plan, cursor);
  return (start, end) => {
    cursor.moveTo(start, end);
    try {
      read(output.values);
      return cursor.at === end;
    } catch (thrown) {
      if (thrown === doubtful || thrown instanceof Unreadable) return false;
      throw thrown;
    }
  };
}
