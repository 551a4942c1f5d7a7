import { avg, max } from "../../../app/index.ts";
import { auctionSecondsMax } from "./events.ts";
import { sideKeys } from "./extra-inputs.ts";

/** The bounds of a regular join in SQL, which has none. */
const anyTime = { before: "forever", after: "forever" };
const plainTime = (time) => `CAST(${time} AS TIMESTAMP_LTZ(3))`;

/** What q9 and q20 give of an auction, but for its id, its time and its `extra`. */
const listing = {
  of: ({ item, description, initialBid, reserve, expires, seller, category }) => ({
    ...{ item, description, initialBid, reserve, expires, seller, category },
  }),
  names: "item, description, initialBid, reserve, expires, seller, category",
  columns: `item STRING, description STRING, initialBid BIGINT, reserve BIGINT, expires TIMESTAMP_LTZ(3), seller BIGINT,
    category BIGINT`,
};

/** The queries that join two inputs, other than by window. */
export const joinQueries = {
  /** Who is selling in one category, in three states. */
  q3: {
    reads: ["auctions", "persons"],
    holdsAll: true,
    compared: "name, city, state, id",
    flow: ({ auctions, persons }) => {
      const locals = persons.where((person) => person.state.isIn(["OR", "ID", "CA"]));
      return auctions
        .where((auction) => auction.category.eq(10))
        .join("person", locals, { on: { seller: "id" }, within: anyTime })
        .select(({ person, id }) => ({ name: person.name, city: person.city, state: person.state, id }));
    },
    columns: "name STRING, city STRING, state STRING, id BIGINT",
    flink: `SELECT p.name, p.city, p.state, a.id FROM auctions a JOIN persons p ON a.seller = p.id
      WHERE a.category = 10 AND p.state IN ('OR', 'ID', 'CA')`,
    duckDb: `SELECT name, city, state, a.id FROM auctions a JOIN persons p ON seller = p.id
      WHERE category = 10 AND state IN ('OR', 'ID', 'CA')`,
  },
  /** The average winning bid of each category. */
  q4: {
    reads: ["auctions", "bids"],
    compared: "category, round(average::DOUBLE, 3)",
    flow: ({ auctions, bids }) =>
      auctions
        .join("bid", bids, { on: { id: "auction" }, within: { after: `${auctionSecondsMax}s` } })
        .where((auction) => auction.bid.at.lte(auction.expires))
        .groupBy("id", "category")
        .aggregate((auction) => ({ winning: max(auction.bid.price) }))
        .groupBy("category")
        .aggregate((auction) => ({ average: avg(auction.winning) })),
    columns: "category BIGINT, average DOUBLE, PRIMARY KEY (category) NOT ENFORCED",
    flink: `SELECT category, AVG(CAST(winning AS DOUBLE)) FROM (
      SELECT a.category, MAX(b.price) AS winning FROM auctions a JOIN bids b
      ON a.id = b.auction AND b.\`at\` BETWEEN a.\`at\` AND a.\`at\` + INTERVAL '${auctionSecondsMax}' SECOND
      WHERE CAST(b.\`at\` AS TIMESTAMP_LTZ(3)) <= a.expires GROUP BY a.id, a.category) GROUP BY category`,
    duckDb: `SELECT category, avg(winning) AS average FROM (SELECT category, max(price) AS winning
      FROM auctions a JOIN bids b ON id = auction AND b."at" BETWEEN a."at" AND expires GROUP BY id, category) GROUP BY ALL`,
  },
  /** Each auction with its winning bid. The earlier one wins a tie. */
  q9: {
    reads: ["auctions", "bids"],
    isUpdating: true,
    compared: `id, ${listing.names}, "at", extra, bidder, price, "bidAt", "bidExtra"`,
    flow: ({ auctions, bids }) =>
      auctions
        .join("bid", bids, { on: { id: "auction" }, within: { after: `${auctionSecondsMax}s` } })
        .where((auction) => auction.bid.at.lte(auction.expires))
        .select((auction) => ({
          ...{ id: auction.id, ...listing.of(auction), at: auction.at, extra: auction.extra },
          ...{
            bidder: auction.bid.bidder,
            price: auction.bid.price,
            bidAt: auction.bid.at,
            bidExtra: auction.bid.extra,
          },
        }))
        .groupBy("id")
        .top(1, { by: (row) => row.price.mul(1e4).sub(row.bidAt.since(row.at)) }),
    columns: `id BIGINT, ${listing.columns}, \`at\` TIMESTAMP_LTZ(3), extra STRING,
      bidder BIGINT, price BIGINT, bidAt TIMESTAMP_LTZ(3), bidExtra STRING`,
    flink: `SELECT id, ${listing.names}, \`at\`, extra, bidder, price, bidAt, bidExtra FROM (
      SELECT *, ROW_NUMBER() OVER (PARTITION BY id ORDER BY price DESC, bidAt) AS place FROM (
        SELECT id, ${listing.names}, ${plainTime("a.`at`")} AS \`at\`, a.extra,
          bidder, price, ${plainTime("b.`at`")} AS bidAt, b.extra AS bidExtra
        FROM auctions a JOIN bids b
        ON a.id = b.auction AND b.\`at\` BETWEEN a.\`at\` AND a.\`at\` + INTERVAL '${auctionSecondsMax}' SECOND
        WHERE ${plainTime("b.`at`")} <= a.expires))
      WHERE place <= 1`,
    duckDb: `SELECT a.*, bidder, price, b."at" AS "bidAt", b.extra AS "bidExtra"
      FROM auctions a JOIN bids b ON id = auction AND b."at" BETWEEN a."at" AND expires
      QUALIFY row_number() OVER (PARTITION BY id ORDER BY price DESC, b."at") = 1`,
  },
  /** Each bid with a value from a small table that doesn't change. */
  q13: {
    reads: ["bids"],
    looksUp: "sideInput",
    compared: `auction, bidder, price, "at", label`,
    flow: ({ bids, sideInput }) =>
      bids
        .extend((bid) => ({ id: bid.auction.mod(sideKeys) }))
        .join("side", sideInput, { on: { id: "id" } })
        .select(({ auction, bidder, price, at, side }) => ({ auction, bidder, price, at, label: side.label })),
    columns: "auction BIGINT, bidder BIGINT, price BIGINT, `at` TIMESTAMP_LTZ(3), label STRING",
    flink: `SELECT auction, bidder, price, \`at\`, label
      FROM bids, LATERAL TABLE(side_input(MOD(auction, CAST(${sideKeys} AS BIGINT)))) AS side(label)`,
    duckDb: `SELECT b.*, label FROM bids b JOIN sideInput ON id = auction % ${sideKeys}`,
  },
  /** Each bid in one category, with its auction. */
  q20: {
    reads: ["webBids", "auctions"],
    holdsAll: true,
    compared: `auction, bidder, price, channel, url, "at", extra, ${listing.names}, "listedAt", "listedExtra"`,
    flow: ({ webBids, auctions }) => {
      const inCategory = auctions.where((auction) => auction.category.eq(10));
      return webBids
        .join("listed", inCategory, { on: { auction: "id" }, within: anyTime })
        .select(({ auction, bidder, price, channel, url, at, extra, listed }) => ({
          ...{ auction, bidder, price, channel, url, at, extra },
          ...{ ...listing.of(listed), listedAt: listed.at, listedExtra: listed.extra },
        }));
    },
    columns: `auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING, \`at\` TIMESTAMP_LTZ(3), extra STRING,
      ${listing.columns}, listedAt TIMESTAMP_LTZ(3), listedExtra STRING`,
    flink: `SELECT auction, bidder, price, channel, url, ${plainTime("b.`at`")}, b.extra,
        ${listing.names}, ${plainTime("a.`at`")}, a.extra
      FROM webBids b JOIN auctions a ON b.auction = a.id WHERE a.category = 10`,
    duckDb: `SELECT b.*, ${listing.names}, a."at" AS "listedAt", a.extra AS "listedExtra"
      FROM webBids b JOIN auctions a ON auction = id WHERE category = 10`,
  },
};
