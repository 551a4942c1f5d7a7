import { sql, t, when } from "../../../app/index.ts";
import { hotChannels } from "./extra-inputs.ts";
import { dayText, minuteText } from "./time-text.ts";

const channelId = "(&|^)channel_id=([^&]*)";
const hotNames = hotChannels.map((channel) => channel.toLowerCase());
const hotList = hotNames.map((name) => `'${name}'`).join();
const hotCases = hotNames.map((name, id) => `WHEN '${name}' THEN '${id}'`).join(" ");
const timeOfDay = (hour) =>
  `CASE WHEN ${hour} BETWEEN 8 AND 18 THEN 'day' WHEN ${hour} <= 6 OR ${hour} >= 20 THEN 'night' ELSE 'other' END`;

function countChar(text, char) {
  let found = 0;
  for (let at = 0; at < text.length; at++) if (text[at] === char) found++;
  return found;
}

/** The queries that take each bid on its own. */
export const rowQueries = {
  /** Every bid as it is. */
  q0: {
    reads: ["bids"],
    compared: `auction, bidder, price, "at", extra`,
    flow: ({ bids }) => bids.select(({ auction, bidder, price, at, extra }) => ({ auction, bidder, price, at, extra })),
    columns: "auction BIGINT, bidder BIGINT, price BIGINT, `at` TIMESTAMP_LTZ(3), extra STRING",
    flink: "SELECT auction, bidder, price, `at`, extra FROM bids",
    duckDb: "FROM bids",
  },
  /** Every bid, in another currency. */
  q1: {
    reads: ["bids"],
    compared: `auction, bidder, round(price, 3), "at", extra`,
    flow: ({ bids }) =>
      bids.select(({ auction, bidder, price, at, extra }) => ({ auction, bidder, price: price.mul(0.908), at, extra })),
    columns: "auction BIGINT, bidder BIGINT, price DOUBLE, `at` TIMESTAMP_LTZ(3), extra STRING",
    flink: "SELECT auction, bidder, price * 0.908E0, `at`, extra FROM bids",
    duckDb: `SELECT auction, bidder, price * 0.908::DOUBLE AS price, "at", extra FROM bids`,
  },
  /** The bids for a few auctions. */
  q2: {
    reads: ["bids"],
    compared: "auction, price",
    flow: ({ bids }) =>
      bids.where((bid) => bid.auction.mod(123).eq(0)).select(({ auction, price }) => ({ auction, price })),
    columns: "auction BIGINT, price BIGINT",
    flink: "SELECT auction, price FROM bids WHERE MOD(auction, 123) = 0",
    duckDb: "FROM bids WHERE auction % 123 = 0",
  },
  /** Every bid, written to files with its day and its minute. */
  q10: {
    reads: ["bids"],
    compared: `auction, bidder, price, "at", extra, dt, hm`,
    flow: ({ bids }) =>
      bids.select(({ auction, bidder, price, at, extra }) => ({
        ...{ auction, bidder, price, at, extra },
        dt: dayText(at),
        hm: minuteText(at),
      })),
    columns: "auction BIGINT, bidder BIGINT, price BIGINT, `at` TIMESTAMP_LTZ(3), extra STRING, dt STRING, hm STRING",
    flink: `SELECT auction, bidder, price, \`at\`, extra, DATE_FORMAT(\`at\`, 'yyyy-MM-dd'), DATE_FORMAT(\`at\`, 'HH:mm')
      FROM bids`,
    duckDb: `SELECT *, strftime("at"::TIMESTAMP, '%Y-%m-%d') AS dt, strftime("at"::TIMESTAMP, '%H:%M') AS hm FROM bids`,
  },
  /** The bids in a range of prices, with their time of day and the answer of a function of the user's. */
  q14: {
    reads: ["bids"],
    compared: `auction, bidder, round(price, 3), "timeOfDay", "at", extra, letters`,
    flow: ({ bids }) =>
      bids
        .extend(({ price, at }) => ({ price: price.mul(0.908), hour: at.part("hour") }))
        .where(({ price }) => price.gt(1e6).and(price.lt(50e6)))
        .select(({ auction, bidder, price, hour, at, extra }) => ({
          ...{ auction, bidder, price, at, extra },
          timeOfDay: when(hour.gte(8).and(hour.lte(18)), "day", when(hour.lte(6).or(hour.gte(20)), "night", "other")),
        }))
        .map(
          {
            ...{ auction: t.int(), bidder: t.int(), price: t.float(), at: t.timestamp(), extra: t.string() },
            timeOfDay: t.string(),
            letters: t.int(),
          },
          (bid) => ({ ...bid, letters: countChar(bid.extra, "c") }),
        ),
    columns: `auction BIGINT, bidder BIGINT, price DOUBLE, timeOfDay STRING, \`at\` TIMESTAMP_LTZ(3), extra STRING,
      letters BIGINT`,
    flink: `SELECT auction, bidder, price * 0.908E0, ${timeOfDay("HOUR(`at`)")}, \`at\`, extra, count_char(extra, 'c')
      FROM bids WHERE price * 0.908E0 > 1E6 AND price * 0.908E0 < 50E6`,
    duckDb: `FROM (SELECT * REPLACE (price * 0.908::DOUBLE AS price), ${timeOfDay(`hour("at"::TIMESTAMP)`)} AS "timeOfDay",
      length(extra) - length(replace(extra, 'c', '')) AS letters FROM bids) WHERE price > 1e6 AND price < 50e6`,
  },
  /** The bids whose channel has an id, which is in the URL unless the channel is a hot one. */
  q21: {
    reads: ["webBids"],
    compared: `auction, bidder, price, channel, "channelId"`,
    flow: ({ webBids }) =>
      webBids
        .where(({ url, channel }) => url.matches(channelId).or(channel.lower().isIn(hotNames)))
        .select(({ auction, bidder, price, channel, url }) => ({
          ...{ auction, bidder, price, channel },
          channelId: hotNames.reduceRight(
            (otherwise, name, id) => when(channel.lower().eq(name), String(id), otherwise),
            sql`regexp_extract(${url}, ${channelId}, 2)`,
          ),
        })),
    columns: "auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, channelId STRING",
    flink: `SELECT auction, bidder, price, channel,
        CASE LOWER(channel) ${hotCases} ELSE REGEXP_EXTRACT(url, '${channelId}', 2) END
      FROM webBids WHERE REGEXP_EXTRACT(url, '${channelId}', 2) IS NOT NULL OR LOWER(channel) IN (${hotList})`,
    duckDb: `SELECT *, CASE lower(channel) ${hotCases} ELSE split_part(url, '&channel_id=', 2) END AS "channelId"
      FROM webBids WHERE "channelId" <> ''`,
  },
  /** The three directories of each bid's URL. */
  q22: {
    reads: ["webBids"],
    compared: "auction, bidder, price, channel, dir1, dir2, dir3",
    flow: ({ webBids }) =>
      webBids.select(({ auction, bidder, price, channel, url }) => ({
        ...{ auction, bidder, price, channel },
        dir1: sql`split_part(${url}, '/', 4)`,
        dir2: sql`split_part(${url}, '/', 5)`,
        dir3: sql`split_part(${url}, '/', 6)`,
      })),
    columns: "auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, dir1 STRING, dir2 STRING, dir3 STRING",
    flink: `SELECT auction, bidder, price, channel, SPLIT_INDEX(url, '/', 3), SPLIT_INDEX(url, '/', 4), SPLIT_INDEX(url, '/', 5)
      FROM webBids`,
    duckDb: `SELECT *, parts[4] AS dir1, parts[5] AS dir2, parts[6] AS dir3
      FROM (SELECT *, string_split(url, '/') AS parts FROM webBids)`,
  },
};
