import { count, hopping, session, tumbling } from "../../../app/index.ts";

const windowed = (kind, table, ...sizes) =>
  `TABLE(${kind}(TABLE ${table}, DESCRIPTOR(\`at\`), ${sizes.map((size) => `INTERVAL '${size}' SECOND`)}))`;
const firstOfWindow = (rows, order) =>
  `(SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY ${order}) AS place FROM ${rows}) WHERE place <= 1`;
const bucket = (seconds) => `time_bucket(INTERVAL ${seconds} SECOND, "at")`;

/** The queries over windows of event time. */
export const windowQueries = {
  /** The auction with the most bids in the last 10 seconds, every 2 seconds. The newer one wins a tie. */
  q5: {
    reads: ["bids"],
    compared: `"windowStart", auction, bids`,
    flow: ({ bids }) =>
      bids
        .window(hopping("10s", "2s"))
        .groupBy("auction")
        .aggregate(() => ({ bids: count() }))
        .top(1, { by: (row) => row.bids.mul(1e9).add(row.auction) }),
    columns: "windowStart TIMESTAMP(3), auction BIGINT, bids BIGINT",
    flink: `SELECT window_start, auction, bids FROM ${firstOfWindow(
      `(SELECT window_start, window_end, auction, COUNT(*) AS bids FROM ${windowed("HOP", "bids", 2, 10)}
        GROUP BY window_start, window_end, auction)`,
      "bids DESC, auction DESC",
    )}`,
    duckDb: `FROM (SELECT make_timestamptz((epoch_ms("at") // 2000 - back) * 2000000) AS "windowStart", auction, count(*) AS bids
      FROM bids, range(5) r(back) GROUP BY ALL)
      QUALIFY row_number() OVER (PARTITION BY "windowStart" ORDER BY bids DESC, auction DESC) = 1`,
  },
  /** The highest bid of every 10 seconds. The earlier one wins a tie. */
  q7: {
    reads: ["bids"],
    compared: `auction, bidder, price, "at", extra`,
    flow: ({ bids }) => bids.window(tumbling("10s")).top(1, { by: "price" }),
    columns: "auction BIGINT, bidder BIGINT, price BIGINT, `at` TIMESTAMP_LTZ(3), extra STRING",
    flink: `SELECT auction, bidder, price, \`at\`, extra FROM ${firstOfWindow(windowed("TUMBLE", "bids", 10), "price DESC, `at`")}`,
    duckDb: `FROM bids QUALIFY row_number() OVER (PARTITION BY ${bucket(10)} ORDER BY price DESC, "at") = 1`,
  },
  /** The people who opened an auction in the same 10 seconds in which they joined. */
  q8: {
    reads: ["persons", "auctions"],
    compared: `"windowStart", id, name`,
    flow: ({ persons, auctions }) => {
      const seen = (flow, ...keys) =>
        flow
          .window(tumbling("10s"))
          .groupBy(...keys)
          .aggregate(() => ({ events: count() }));
      return seen(persons, "id", "name")
        .join("selling", seen(auctions, "seller"), { on: { id: "seller" }, within: {} })
        .select(({ windowStart, id, name }) => ({ windowStart, id, name }));
    },
    columns: "windowStart TIMESTAMP(3), id BIGINT, name STRING",
    flink: `SELECT p.window_start, p.id, p.name
      FROM (SELECT window_start, window_end, id, name FROM ${windowed("TUMBLE", "persons", 10)}
        GROUP BY window_start, window_end, id, name) p
      JOIN (SELECT window_start, window_end, seller FROM ${windowed("TUMBLE", "auctions", 10)}
        GROUP BY window_start, window_end, seller) a
      ON p.id = a.seller AND p.window_start = a.window_start AND p.window_end = a.window_end`,
    duckDb: `FROM (SELECT DISTINCT ${bucket(10)} AS "windowStart", id, name FROM persons)
      JOIN (SELECT DISTINCT ${bucket(10)} AS "windowStart", seller AS id FROM auctions) USING ("windowStart", id)`,
  },
  /** How many bids each person made in each session, which ends after 10 quiet seconds. */
  q11: {
    reads: ["bids"],
    compared: `"windowStart", "windowEnd", bidder, bids`,
    flow: ({ bids }) =>
      bids
        .window(session("10s"))
        .groupBy("bidder")
        .aggregate(() => ({ bids: count() })),
    columns: "windowStart TIMESTAMP(3), windowEnd TIMESTAMP(3), bidder BIGINT, bids BIGINT",
    flink: `SELECT SESSION_START(\`at\`, INTERVAL '10' SECOND), SESSION_END(\`at\`, INTERVAL '10' SECOND), bidder, COUNT(*)
      FROM bids GROUP BY bidder, SESSION(\`at\`, INTERVAL '10' SECOND)`,
    duckDb: `SELECT min("at") AS "windowStart", make_timestamptz(epoch_us(max("at")) + 10000000) AS "windowEnd", bidder, count(*) AS bids
      FROM (SELECT bidder, "at", count(*) FILTER (opens) OVER (PARTITION BY bidder ORDER BY "at") AS run
        FROM (SELECT bidder, "at", epoch_ms("at") - lag(epoch_ms("at")) OVER (PARTITION BY bidder ORDER BY "at") >= 10000 AS opens FROM bids))
      GROUP BY bidder, run`,
  },
};
