import assert from "node:assert/strict";
import { bag } from "../laws/agreement.ts";

const textOf = (row) => row && bag([{ ...row, _status: null }])[0];

/** The calls of a real effect, from every process, and the laws that they keep though any of them may be repeated. */
export class EffectCalls {
  /** For each `_id`: every different call, and the last that each process made. */
  #byId = new Map();

  constructor(options) {
    this.options = options;
  }

  /** A withdrawal has no `row`. */
  note(pid, { row, previous, idempotencyKey }) {
    const id = (row ?? previous)._id;
    const heard = this.#byId.get(id) ?? { calls: new Set(), lastOf: new Map() };
    this.#byId.set(id, heard);
    const call = JSON.stringify([textOf(row), textOf(previous), idempotencyKey]);
    if (!heard.calls.has(call)) {
      // A process that was paused may have repeated an old call since.
      const standing = heard.lastOf.size > 0 ? [...heard.lastOf.values()] : [undefined];
      const law = row ? "previous is the row last given" : "only the row last given is withdrawn";
      assert(standing.includes(textOf(previous)), `${law}: ${call} after ${[...heard.calls]}`);
      if (this.options.once)
        assert.equal(heard.calls.size, row ? 0 : 1, `once is once: ${call} after ${[...heard.calls]}`);
    }
    heard.calls.add(call);
    heard.lastOf.set(pid, textOf(row));
  }

  /** Where only records have changed the rows, the effect ends up having heard how each of them stands. */
  checkEnd(rows) {
    const { when, once } = this.options;
    const lastCalls = (id) => [...(this.#byId.get(id)?.lastOf.values() ?? [])];
    for (const row of rows.filter(({ _status }) => when === "always" || ["complete", "sealed"].includes(_status))) {
      const last = lastCalls(row._id);
      assert(once ? last.length > 0 : last.includes(textOf(row)), `an effect hears of every row: ${textOf(row)}`);
    }
    const present = new Set(rows.map(({ _id }) => _id));
    for (const id of this.#byId.keys())
      assert(present.has(id) || lastCalls(id).includes(undefined), `a given row that goes is withdrawn: ${id}`);
  }
}
