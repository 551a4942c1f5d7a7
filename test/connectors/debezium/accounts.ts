import fc from "fast-check";
import type pg from "pg";

/** `notes` is never compressed, so a long one is stored out of line, and an update that leaves it doesn't log it. */
export const createAccounts = `
  CREATE TABLE accounts (
    id int PRIMARY KEY, region text NOT NULL, balance numeric(12, 2) NOT NULL, rate numeric, serial bigint NOT NULL,
    born date, t0 timestamp(0), t3 timestamp(3), t6 timestamp(6), zoned timestamptz, tags jsonb, notes text
  );
  ALTER TABLE accounts ALTER notes SET STORAGE EXTERNAL`;

const fields = "region, balance, rate, serial, born, t0, t3, t6, zoned, tags, notes";
const id = fc.integer({ min: 1, max: 30 });
const cents = fc.bigInt(1n - 10n ** 11n, 10n ** 11n - 1n).map((units) => `${units}e-2`);
const notes = fc.nat(999).map((number) => `note ${number} `.repeat(400));
const region = fc.constantFrom("north", "south", "east");

/** With no schema, a timestamp near 1970 needs its column to give the unit, and these columns don't. */
const time = fc
  .tuple(fc.oneof(fc.integer({ min: 2e8, max: 4e9 }), fc.integer({ min: -2e9, max: -2e8 })), fc.nat(999_999))
  .map(([seconds, micros]) => new Date(seconds * 1000).toISOString().replace(".000", `.${micros}`));

const values = fc.tuple(
  region,
  cents,
  fc.option(fc.tuple(fc.integer(), fc.nat(6)).map(([units, scale]) => `${units}e-${scale}`)),
  fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n).map(String),
  ...Array.from({ length: 5 }, () => fc.option(time)),
  fc.option(fc.nat().map((n) => JSON.stringify({ n }))),
  fc.option(notes),
);

const isFree = "NOT EXISTS (SELECT FROM accounts WHERE id = $2)";
const query = (text: string, ...parts: fc.Arbitrary<unknown>[]): fc.Arbitrary<pg.QueryConfig> =>
  fc.tuple(...parts).map((given) => ({ text, values: given.flat() }));

const parameters = Array.from({ length: 11 }, (_, at) => `$${at + 2}`).join();

/** The ids are few, so an insert often brings back a row that was deleted. */
export const insert = query(`INSERT INTO accounts VALUES ($1, ${parameters}) ON CONFLICT DO NOTHING`, id, values);

export const write = fc.oneof(
  insert,
  insert,
  query(`UPDATE accounts SET (${fields}) = (${parameters}) WHERE id = $1`, id, values),
  query("UPDATE accounts SET balance = $2, region = $3 WHERE id = $1", id, cents, region),
  query("UPDATE accounts SET balance = balance + 0.01 WHERE region = $1", region),
  query(`UPDATE accounts SET id = $2, notes = $3 WHERE id = $1 AND ${isFree}`, id, id, notes),
  query("DELETE FROM accounts WHERE id = $1", id),
);

const isoText = (name: string, value = name): string => `to_char(${value}, 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"') AS ${name}`;

/** The rows as `query --format jsonl` spells them. */
export const selectRows = `
  SELECT id, region, balance, rate::numeric(16, 6), serial, ${isoText("born", "born::timestamp")}, ${isoText("t0")},
    ${isoText("t3")}, ${isoText("t6")}, ${isoText("zoned", "zoned AT TIME ZONE 'UTC'")}, tags, notes
  FROM accounts ORDER BY id`;

export const selectTotals = `
  SELECT region, count(*)::int AS accounts, sum(balance) AS balance, ${isoText("latest", "max(t6)")},
    count(DISTINCT notes)::int AS notes
  FROM accounts GROUP BY region ORDER BY region`;
