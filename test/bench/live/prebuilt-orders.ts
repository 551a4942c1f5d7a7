import { partitions } from "../topics.ts";
import { customers, regions } from "../workload.ts";
import { batchOf, sealed } from "./producer.ts";

/** About how many different orders there are. An archive compresses too well if they repeat much sooner. */
const distinctOrdersMax = 200_000;
/** An id is the number of its tick, in this many digits, and then its place in the tick. */
const tickDigits = 6;
const firstTick = 10 ** (tickDigits - 1);
const placesMax = 100_000;

/**
 * Orders for high rates. Their batches are encoded once, and each use only writes new ids and times over the old.
 * `perTick` is a multiple of the number of regions, and a region's orders are all in one partition.
 */
export class PrebuiltOrders {
  static #tick = firstTick;
  #templates;

  constructor(perTick, ticks) {
    const length = Math.min(Math.ceil(distinctOrdersMax / perTick), ticks);
    this.#templates = Array.from({ length }, () => template(perTick));
  }

  /** Gives the `batches` of the next tick's orders, all at one event time, and what they add to each region's `totals`. */
  next(time) {
    const tick = PrebuiltOrders.#tick++;
    const { parts, totals } = this.#templates[tick % this.#templates.length];
    const tickText = Buffer.from(String(tick));
    const timeText = Buffer.from(new Date(time).toISOString());
    const batches = parts.map(({ batch, ids, times }, partition) => {
      overwrite(batch, ids, tickText);
      overwrite(batch, times, timeText);
      return [partition, sealed(batch, Date.now())];
    });
    return { batches, totals };
  }
}

function template(perTick) {
  const totals = Array.from({ length: regions }, () => ({ orders: 0, cents: 0 }));
  const messages = Array.from({ length: partitions }, () => []);
  const at = new Date().toISOString();
  for (let place = 0; place < perTick; place++) {
    const region = place % regions;
    const cents = 100 + draw(20_000);
    totals[region].orders++;
    totals[region].cents += cents;
    const order = { id: firstTick * placesMax + place, customer: draw(customers), region, cents, at };
    messages[region % partitions].push({ value: JSON.stringify(order) });
  }
  const parts = messages
    .map(batchOf)
    .map((batch) => ({ batch, ids: placesAfter(batch, '{"id":'), times: placesAfter(batch, '"at":"') }));
  return { parts, totals };
}

let seed = 1;

/** The Park-Miller generator, so that every run draws the same numbers. */
function draw(below) {
  seed = (seed * 48_271) % 2_147_483_647;
  return seed % below;
}

function placesAfter(batch, text) {
  const bytes = batch.toString("latin1");
  const places = [];
  for (let at = bytes.indexOf(text); at >= 0; at = bytes.indexOf(text, at + 1)) places.push(at + text.length);
  return places;
}

/** Every place holds the same text, so only the bytes that differ at the first one are written. */
function overwrite(batch, places, text) {
  for (let at = 0; at < text.length; at++) {
    if (batch[places[0] + at] === text[at]) continue;
    for (const place of places) batch[place + at] = text[at];
  }
}
