const byMinute = (table) =>
  `FROM TABLE(TUMBLE(TABLE ${table}, DESCRIPTOR(\`at\`), INTERVAL '1' MINUTE)) GROUP BY window_start, window_end, region`;

/** Rollup and Reconcile in Flink SQL. */
export const inFlink = {
  rollup: {
    columns: "windowStart TIMESTAMP(3), region BIGINT, orders BIGINT, cents BIGINT",
    sql: `SELECT window_start, region, COUNT(*), SUM(cents) ${byMinute("orders")}`,
  },
  reconcile: {
    columns: "windowStart TIMESTAMP(3), region BIGINT, orders BIGINT, paid BIGINT",
    sql: `WITH joined AS (SELECT o.\`at\`, o.region, p.orderId FROM orders o LEFT JOIN payments p
        ON o.id = p.orderId AND p.\`at\` BETWEEN o.\`at\` AND o.\`at\` + INTERVAL '15' MINUTE)
      SELECT window_start, region, COUNT(*), COUNT(orderId) ${byMinute("joined")}`,
  },
};

const minuteOf = (time) => `FLOOR(CAST(${time} AS TIMESTAMP(3)) TO MINUTE)`;

/** The same for batch mode, where a plain hash join and hash aggregates are the fastest operators. */
export const inFlinkBatch = {
  rollup: {
    columns: inFlink.rollup.columns,
    sql: `SELECT began, region, COUNT(*), SUM(cents)
      FROM (SELECT ${minuteOf("`at`")} AS began, region, cents FROM orders) GROUP BY began, region`,
  },
  reconcile: {
    columns: inFlink.reconcile.columns,
    sql: `SELECT began, region, COUNT(*), COUNT(orderId)
      FROM (SELECT /*+ SHUFFLE_HASH(p) */ ${minuteOf("o.`at`")} AS began, o.region, p.orderId FROM orders o LEFT JOIN payments p
        ON o.id = p.orderId AND p.\`at\` BETWEEN o.\`at\` AND o.\`at\` + INTERVAL '15' MINUTE)
      GROUP BY began, region`,
  },
};

/** The jobs whose latency is measured. Each gives a result at once, without waiting for a watermark, as ours do. */
export const liveInFlink = {
  aggregate: {
    columns:
      "windowStart TIMESTAMP_LTZ(3), region BIGINT, orders BIGINT, PRIMARY KEY (windowStart, region) NOT ENFORCED",
    sql: `SELECT began, region, COUNT(*)
      FROM (SELECT FLOOR(\`at\` TO MINUTE) AS began, region FROM orders) GROUP BY began, region`,
  },
  rollup: {
    columns: `windowStart TIMESTAMP_LTZ(3), region BIGINT, orders BIGINT, cents BIGINT,
      PRIMARY KEY (windowStart, region) NOT ENFORCED`,
    sql: `SELECT began, region, COUNT(*), SUM(cents)
      FROM (SELECT FLOOR(\`at\` TO MINUTE) AS began, region, cents FROM orders) GROUP BY began, region`,
  },
  // It is a regular join, since an interval join would hold an unpaid order back until its 15 minutes were over.
  join: {
    columns: `windowStart TIMESTAMP_LTZ(3), region BIGINT, orders BIGINT, paid BIGINT,
      PRIMARY KEY (windowStart, region) NOT ENFORCED`,
    sql: `SELECT began, region, COUNT(*), COUNT(orderId)
      FROM (SELECT FLOOR(o.\`at\` TO MINUTE) AS began, o.region, p.orderId FROM orders o LEFT JOIN payments p
        ON o.id = p.orderId AND p.\`at\` BETWEEN o.\`at\` AND o.\`at\` + INTERVAL '15' MINUTE)
      GROUP BY began, region`,
  },
  process: {
    columns: "id BIGINT, spent BIGINT",
    sql: `SELECT id, SUM(cents) OVER (PARTITION BY customer ORDER BY arrived ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW)
      FROM orders`,
  },
};
