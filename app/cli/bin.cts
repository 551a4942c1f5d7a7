#!/usr/bin/env node
// Each DuckDB query holds one of libuv's threads, and with the default four, files and DNS wait behind them.
// This file is CommonJS because the pool's size is fixed on first use, and loading an ES module uses it.
process.env.UV_THREADPOOL_SIZE ??= "16";
void import("./main.js");
