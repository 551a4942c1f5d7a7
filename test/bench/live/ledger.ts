/** What was sent, and how long each record took to show in a result. It throws at a result that is wrong. */
export class Ledger {
  /** For each result that is awaited: its right values, and the records that it has yet to include, oldest first. */
  #results = new Map();
  #unfinished = new Set();
  #keyOf;
  #counted;
  /** It is told when each record was due to be sent, once a result includes it. */
  onSeen = (_due) => {};

  /** `counted` names the column that counts a result's timed records. With none, a result is of one record. */
  constructor(keyOf, counted) {
    this.#keyOf = keyOf;
    this.#counted = counted;
  }

  /** How many results don't yet have their right values. */
  get unfinished() {
    return this.#unfinished.size;
  }

  /** Notes records that add these amounts to a result's columns. They are timed from `due`, if it is given. */
  expect(key, amounts, due) {
    if (!this.#results.has(key)) this.#results.set(key, { values: {}, timed: [] });
    const { values, timed } = this.#results.get(key);
    for (const column in amounts) values[column] = (values[column] ?? 0) + amounts[column];
    if (due !== undefined) timed.push({ due, count: values[this.#counted] });
    this.#unfinished.add(key);
  }

  see(row) {
    const key = this.#keyOf(row);
    const result = this.#results.get(key);
    if (!result) throw wrong(row);
    let isFinished = true;
    for (const column in result.values) {
      // No amount is negative, so no result can pass its final values.
      if (!(row[column] <= result.values[column])) throw wrong(row);
      if (row[column] < result.values[column]) isFinished = false;
    }
    if (isFinished) this.#unfinished.delete(key);
    else this.#unfinished.add(key);

    if (this.#counted) {
      while (result.timed[0]?.count <= row[this.#counted]) this.onSeen(result.timed.shift().due);
    } else {
      if (!isFinished) throw wrong(row);
      this.onSeen(result.timed[0].due);
      // A second copy of the row is now an error.
      this.#results.delete(key);
    }
  }
}

const wrong = (row) => new Error(`The sink holds a wrong result: ${JSON.stringify(row)}`);

/** The key of a region's result for the minute that includes a time. */
export const groupKey = (time, region) => `${Math.floor(time / 60_000)} ${region}`;

export const groupOf = (row) => groupKey(Date.parse(row.windowStart), row.region);
