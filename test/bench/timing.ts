export async function seconds(work) {
  const began = performance.now();
  await work();
  return (performance.now() - began) / 1000;
}

export function percentile(values, share) {
  return values.toSorted((a, b) => a - b)[Math.min(Math.floor(values.length * share), values.length - 1)];
}

/** Takes the sides in turn, so that a machine that drifts affects them alike. Each gives its seconds. */
export async function inTurns(runs, sides, warmUps = 1) {
  const times = sides.map(() => []);
  for (let run = -warmUps; run < runs; run++) {
    for (const [at, side] of sides.entries()) {
      const time = await side();
      if (run >= 0) times[at].push(time);
    }
  }
  return times;
}

const figure = (value) => Number(value.toPrecision(3)).toString();

export function spread(times) {
  return `${figure(percentile(times, 0.5))} s (${figure(Math.min(...times))} to ${figure(Math.max(...times))})`;
}

/** Prints the ratio of two medians, and the range of the ratio from turn to turn. */
export function report(title, [name, times], [otherName, otherTimes], atMost) {
  const ratio = percentile(times, 0.5) / percentile(otherTimes, 0.5);
  const ratios = times.map((time, at) => time / otherTimes[at]);
  const verdict = atMost === undefined ? "" : `; target at most ${atMost}: ${ratio <= atMost ? "met" : "MISSED"}`;
  console.log(
    `${title}: ${figure(ratio)} (${figure(Math.min(...ratios))} to ${figure(Math.max(...ratios))})${verdict}`,
  );
  console.log(`    ${name} ${spread(times)}; ${otherName} ${spread(otherTimes)}`);
}

export function millions(records) {
  return records >= 1e6 ? `${records / 1e6} million` : String(records);
}
