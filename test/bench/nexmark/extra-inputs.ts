import { stream, t, table } from "../../../app/index.ts";
import { draw, start } from "../workload.ts";
import { bidsSql } from "./events.ts";

export const hotChannels = ["Apple", "Google", "Facebook", "Baidu"];
export const sideKeys = 10_000;

/**
 * The bids again, with NEXMark's channels and URLs. Half come from a hot channel, and the rest from 10,000 others.
 * A channel has one URL, which for nine in ten of those others names its id.
 */
export function webBidsSql(from, to) {
  const hot = hotChannels.length;
  const number = `CASE WHEN ${draw(0, 2)} = 0 THEN ${draw(1, hot)} ELSE ${hot} + ${draw(1, 10_000)} END`;
  const channel = `coalesce([${hotChannels.map((name) => `'${name}'`)}][number + 1], 'channel-' || number)`;
  const directories = [1, 6, 11].map((from) => `substring(md5(number::VARCHAR), ${from}, 5)`).join(" || '/' || ");
  const id = `CASE WHEN number >= ${hot} AND number % 10 > 0 THEN '&channel_id=' || number ELSE '' END`;
  return `(SELECT auction, bidder, price, ${channel} AS channel,
    'https://www.example.com/' || ${directories} || '/item.htm?query=1' || ${id} AS url, "at", extra
    FROM (SELECT *, ${number} AS number FROM (SELECT *, hash(extra) >> 8 AS i FROM ${bidsSql(from, to)})))`;
}

/** The side input has the same rows however many events there are, and all are older than the first event. */
export function sideInputSql() {
  return `(SELECT i AS id, 'label ' || i AS label, make_timestamptz((${start} - 1 - i) * 1000) AS "at"
    FROM range(${sideKeys}) r(i))`;
}

export const extraGenerators = { webBids: webBidsSql, sideInput: sideInputSql };

/** The inputs that only some queries need, on these topics. */
export function extraStreams(topics) {
  const [int, string, at] = [t.int(), t.string(), t.timestamp()];
  const options = (name) => ({ time: "at", lateness: "4s", topic: topics[name] });
  return {
    webBids: stream("webBids", {
      ...options("webBids"),
      columns: { auction: int, bidder: int, price: int, channel: string, url: string, at, extra: string },
    }),
    sideInput: table("sideInput", { ...options("sideInput"), columns: { id: int, label: string, at }, key: "id" }),
  };
}
