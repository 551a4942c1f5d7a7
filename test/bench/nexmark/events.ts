import { stream, t } from "../../../app/index.ts";
import { draw, start } from "../workload.ts";

// Of every 50 events, the first is a person, the next 3 are auctions and the other 46 are bids. There are
// 10,000 for each second of event time. As in NEXMark, most concern a few hot people and auctions.

const time = (laterMs = 0) => `make_timestamptz((${start} + i // 10 + ${laterMs}) * 1000)`;
const events = (from, to, kind) => `FROM range(${from}, ${to}) r(i) WHERE i % 50 ${kind}`;
const text = (salt, length) => `left(repeat(md5((i * 8 + ${salt})::VARCHAR), ${Math.ceil(length / 32)}), ${length})`;
const oneOf = (salt, words) =>
  `[${words.split(" ").map((word) => `'${word}'`)}][1 + ${draw(salt, words.split(" ").length)}]`;
const price = (salt) => `round(100 * pow(10, ${draw(salt, 6_000_000)} / 1e6))::BIGINT`;

/** One time in `odds`, any of the `active` newest. Otherwise the hot one, which changes with every hundred. */
const pick = (salt, newest, active, odds) =>
  `CASE WHEN ${draw(salt, odds)} > 0 THEN (${newest}) // 100 * 100 ELSE greatest(${newest} - ${draw(salt + 1, active)}, 0) END`;
const somePerson = (salt) => pick(salt, "i // 50", 1000, 4);

/** No auction is open for longer, and every engine's join is bounded by it. */
export const auctionSecondsMax = 2;

export function personsSql(from, to) {
  return `(SELECT i // 50 AS id, 'person ' || ${text(0, 6)} AS name, ${text(1, 8)} || '@example.com' AS email,
    ${text(2, 16)} AS card, 'city ' || ${draw(3, 10)} AS city, ${oneOf(4, "AZ CA ID OR WA WY")} AS state,
    ${time()} AS "at", ${text(5, 100)} AS extra ${events(from, to, "= 0")})`;
}

export function auctionsSql(from, to) {
  return `(SELECT i // 50 * 3 + i % 50 - 1 AS id, ${text(0, 20)} AS item, ${text(1, 100)} AS description,
    ${price(0)} AS "initialBid", ${price(0)} + ${price(1)} AS reserve, ${time()} AS "at",
    ${time(`1 + ${draw(2, auctionSecondsMax * 1000)}`)} AS expires, ${somePerson(3)} AS seller,
    10 + ${draw(5, 5)} AS category, ${text(6, 300)} AS extra ${events(from, to, "BETWEEN 1 AND 3")})`;
}

export function bidsSql(from, to) {
  return `(SELECT ${pick(0, "i // 50 * 3 + 2", 100, 2)} AS auction, ${somePerson(2)} AS bidder, ${price(4)} AS price,
    ${oneOf(5, "web app mail phone")} AS channel, ${time()} AS "at", ${text(6, 32)} AS extra ${events(from, to, "> 3")})`;
}

export const generators = { persons: personsSql, auctions: auctionsSql, bids: bidsSql };

/** The three streams, on these topics. */
export function nexmarkStreams(topics) {
  const [int, string, at] = [t.int(), t.string(), t.timestamp()];
  const of = (name, columns) => stream(name, { columns, time: "at", lateness: "4s", topic: topics[name] });
  return {
    persons: of("persons", {
      id: int,
      name: string,
      email: string,
      card: string,
      city: string,
      state: string,
      at,
      extra: string,
    }),
    auctions: of("auctions", {
      id: int,
      item: string,
      description: string,
      initialBid: int,
      reserve: int,
      at,
      expires: at,
      seller: int,
      category: int,
      extra: string,
    }),
    bids: of("bids", { auction: int, bidder: int, price: int, channel: string, at, extra: string }),
  };
}
