/** What a history can have, each with the count that shows that the engine really met it. */
export const subjects = {
  tables: "version of a table in results",
  "jobs on jobs": "change of a job above in results",
  "timers fired": "timer fired",
  seals: "sealed",
  erasures: "erasure",
  views: "view update",
  expiry: "expiry",
  "Iceberg tables": "Iceberg table read",
};

/** The sums of a run. It keeps no outcome, so it doesn't grow with the run. */
export class Tally {
  played = 0;
  failed = [];
  lastSeed = 0;
  /** For each notable thing, how often it happened and in how many outcomes. */
  #totals = new Map();

  add({ seed, name, counts, writes, failure }): void {
    this.played++;
    this.lastSeed = Math.max(this.lastSeed, seed);
    if (failure) this.failed.push(name);
    for (const [what, times] of Object.entries({ ...counts, writes })) {
      const total = this.#totals.get(what) ?? { times: 0, seeds: 0 };
      this.#totals.set(what, { times: total.times + times, seeds: total.seeds + 1 });
    }
  }

  lines(): string[] {
    const row = (numbers, what) => `${numbers.map((number) => String(number).padStart(10)).join("")}  ${what}`;
    const totals = [...this.#totals].sort(([a], [b]) => a.localeCompare(b));
    return [
      row(["times", "seeds"], "what happened"),
      ...totals.map(([what, { times, seeds }]) => row([times, seeds], what)),
      "",
      row(["seeds"], "had"),
      ...Object.entries(subjects).map(([subject, what]) => row([this.#totals.get(what)?.seeds ?? 0], subject)),
      "",
    ];
  }
}
