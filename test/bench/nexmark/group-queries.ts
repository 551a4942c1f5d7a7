import { avg, count, countDistinct, last, max, min, sum, tumbling, when } from "../../../app/index.ts";
import { minuteText } from "./time-text.ts";

/** The reports count all bids, and then those in each of three ranges of price. */
const ranges = [
  { name: "all", of: (_price, value) => value, filter: "" },
  { name: "low", of: (price, value) => when(price.lt(1e4), value, null), filter: "FILTER (WHERE price < 10000)" },
  {
    name: "middle",
    of: (price, value) => when(price.gte(1e4).and(price.lt(1e6)), value, null),
    filter: "FILTER (WHERE price >= 10000 AND price < 1000000)",
  },
  { name: "high", of: (price, value) => when(price.gte(1e6), value, null), filter: "FILTER (WHERE price >= 1000000)" },
];

const bids = { name: "Bids", aggregate: count, column: "price", sql: "COUNT(*)" };
const bidders = { name: "Bidders", aggregate: countDistinct, column: "bidder", sql: "COUNT(DISTINCT bidder)" };
const auctions = { name: "Auctions", aggregate: countDistinct, column: "auction", sql: "COUNT(DISTINCT auction)" };

/** Some counts for each range: for the builder, as names, as Flink's columns, and in SQL that both dialects take. */
function countsOf(...counts) {
  const all = counts.flatMap((each) => ranges.map((range) => ({ ...each, range, name: range.name + each.name })));
  return {
    of: (bid) =>
      Object.fromEntries(
        all.map(({ name, aggregate, column, range }) => [name, aggregate(range.of(bid.price, bid[column]))]),
      ),
    names: all.map(({ name }) => name).join(),
    columns: all.map(({ name }) => `${name} BIGINT`).join(),
    sql: all.map(({ name, sql, range }) => `${sql} ${range.filter} AS ${name}`).join(),
  };
}
const allCounts = countsOf(bids, bidders, auctions);
const bidCounts = countsOf(bids);

const inFlinkByDay = (table) => `(SELECT *, FLOOR(CAST(\`at\` AS TIMESTAMP(3)) TO DAY) AS windowStart FROM ${table})`;
const day = `make_timestamptz(epoch_us("at") // 86400000000 * 86400000000) AS "windowStart"`;

const wholeBid = {
  compared: `auction, bidder, price, channel, url, "at", extra`,
  columns:
    "auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING, `at` TIMESTAMP_LTZ(3), extra STRING",
};
const firstInFlink = (rows, partition, order) =>
  `SELECT auction, bidder, price, channel, url, CAST(\`at\` AS TIMESTAMP_LTZ(3)), extra
    FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY ${partition} ORDER BY ${order}) AS place FROM webBids)
    WHERE place <= ${rows}`;
/** The bids of one millisecond share a partition, so both engines meet them in the generator's order. */
const numberedBids = "(SELECT *, row_number() OVER () AS number FROM webBids)";

/** The queries whose groups last a day or for ever, so that their rows keep changing. */
export const groupQueries = {
  /** Each day's bids, bidders and auctions, by range of price. */
  q15: {
    reads: ["bids"],
    isUpdating: true,
    compared: `"windowStart", ${allCounts.names}`,
    flow: ({ bids }) => bids.window(tumbling("1d")).aggregate(allCounts.of),
    columns: `windowStart TIMESTAMP(3), ${allCounts.columns}`,
    flink: `SELECT windowStart, ${allCounts.sql} FROM ${inFlinkByDay("bids")} GROUP BY windowStart`,
    duckDb: `SELECT ${day}, ${allCounts.sql} FROM bids GROUP BY ALL`,
  },
  /** The same for each channel, with the minute of its last bid. */
  q16: {
    reads: ["webBids"],
    isUpdating: true,
    compared: `"windowStart", channel, hm, ${allCounts.names}`,
    flow: ({ webBids }) =>
      webBids
        .window(tumbling("1d"))
        .groupBy("channel")
        .aggregate((bid) => ({ hm: max(minuteText(bid.at)), ...allCounts.of(bid) })),
    columns: `windowStart TIMESTAMP(3), channel STRING, hm STRING, ${allCounts.columns}`,
    flink: `SELECT windowStart, channel, MAX(DATE_FORMAT(\`at\`, 'HH:mm')), ${allCounts.sql}
      FROM ${inFlinkByDay("webBids")} GROUP BY windowStart, channel`,
    duckDb: `SELECT ${day}, channel, strftime(max("at")::TIMESTAMP, '%H:%M') AS hm, ${allCounts.sql} FROM webBids GROUP BY ALL`,
  },
  /** Each day's bids and prices for each auction. */
  q17: {
    reads: ["bids"],
    isUpdating: true,
    compared: `"windowStart", auction, ${bidCounts.names}, lowest, highest, average, total`,
    flow: ({ bids }) =>
      bids
        .window(tumbling("1d"))
        .groupBy("auction")
        .aggregate((bid) => ({
          ...bidCounts.of(bid),
          ...{ lowest: min(bid.price), highest: max(bid.price), average: avg(bid.price), total: sum(bid.price) },
        })),
    columns: `windowStart TIMESTAMP(3), auction BIGINT, ${bidCounts.columns},
      lowest BIGINT, highest BIGINT, average DOUBLE, total BIGINT`,
    flink: `SELECT windowStart, auction, ${bidCounts.sql}, MIN(price), MAX(price), AVG(CAST(price AS DOUBLE)), SUM(price)
      FROM ${inFlinkByDay("bids")} GROUP BY windowStart, auction`,
    duckDb: `SELECT ${day}, auction, ${bidCounts.sql}, min(price) AS lowest, max(price) AS highest,
      sum(price)::DOUBLE / count(*) AS average, sum(price)::BIGINT AS total FROM bids GROUP BY ALL`,
  },
  /** Each person's last bid in each auction. */
  q18: {
    ...wholeBid,
    reads: ["webBids"],
    isUpdating: true,
    flow: ({ webBids }) =>
      webBids.groupBy("bidder", "auction").aggregate(({ price, channel, url, at, extra }) => ({
        ...{ price: last(price), channel: last(channel), url: last(url), at: last(at), extra: last(extra) },
      })),
    flink: firstInFlink(1, "bidder, auction", "`at` DESC"),
    duckDb: `FROM ${numberedBids} QUALIFY row_number() OVER (PARTITION BY bidder, auction ORDER BY number DESC) = 1`,
  },
  /** The ten highest bids of each auction. The earlier one wins a tie. */
  q19: {
    ...wholeBid,
    reads: ["webBids"],
    isUpdating: true,
    flow: ({ webBids }) => webBids.groupBy("auction").top(10, { by: "price" }),
    flink: firstInFlink(10, "auction", "price DESC, `at`"),
    duckDb: `FROM ${numberedBids} QUALIFY row_number() OVER (PARTITION BY auction ORDER BY price DESC, number) <= 10`,
  },
};
