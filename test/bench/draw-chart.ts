import { writeFileSync } from "node:fs";
import { figure, readResults } from "./report.ts";

// Draws the latest result of each ratio that has an id, from a file of results.
// Usage: npm run bench:chart -- [RESULTS] [SVG]
const [input = ".bench/results.jsonl", output = "docs/performance.svg"] = process.argv.slice(2);

const all = readResults(input).filter((result) => "ratio" in result && /^[BLS]\d\. /.test(result.title));
if (all.length === 0) throw new Error(`${input} holds no ratios. Run "npm run bench" first.`);
// A quick trial at a smaller scale must not end up beside the real figures.
const scale = Math.max(...all.map((result) => result.scale));
const latest = new Map(all.filter((result) => result.scale === scale).map((result) => [result.title, result]));
const results = [...latest.values()].sort((a, b) => a.title.localeCompare(b.title, "en", { numeric: true }));

const [width, left, barsWidth, top, rowHeight] = [1140, 700, 320, 78, 24];
const bottom = top + results.length * rowHeight;
/** Longer bars are cut at the edge, so that one bad ratio doesn't flatten the rest. */
const axisMax = Math.min(Math.ceil(2 * Math.max(...results.flatMap(({ high, atMost = 1 }) => [high, atMost]))) / 2, 3);
const x = (ratio) => Math.round(left + (Math.min(ratio, axisMax) / axisMax) * barsWidth);
const text = (x, y, words, style = "") =>
  `<text x="${x}" y="${y}" class="${style}">${words.replaceAll("&", "&amp;").replaceAll("<", "&lt;")}</text>`;
const bar = (x, y, length, style) => `<rect x="${x}" y="${y - 7}" width="${length}" height="14" class="${style}"/>`;
const range = (from, to, y) => `<path d="M${from} ${y - 3}v6m0-3H${to}m0-3v6" class="range"/>`;
const target = (x, y) => `<path d="M${x} ${y - 10}v20" class="target"/>`;

const axis = Array.from({ length: 2 * axisMax + 1 }, (_, at) => at / 2).flatMap((ratio) => [
  `<path d="M${x(ratio)} ${top}V${bottom}" class="grid"/>`,
  text(x(ratio), bottom + 16, String(ratio), "middle"),
]);

const rows = results.flatMap(({ title, ratio, low, high, atMost }, at) => {
  const y = top + (at + 0.5) * rowHeight;
  const outcome = atMost === undefined ? "plain" : ratio <= atMost ? "met" : "missed";
  return [
    text(16, y + 4, title),
    bar(left, y, Math.max(x(ratio) - left, 1), outcome),
    range(x(low), x(high), y),
    ...(atMost === undefined ? [] : [target(x(atMost), y)]),
    text(left + barsWidth + 14, y + 4, `${figure(ratio)}${outcome === "missed" ? " missed" : ""}`),
  ];
});

const key = [
  ...[
    ["met", "Target met"],
    ["missed", "Target missed"],
    ["plain", "No target"],
  ].flatMap(([style, words], at) => [bar(16 + 130 * at, 54, 14, style), text(36 + 130 * at, 58, words)]),
  target(414, 54),
  text(424, 58, "Target"),
  range(490, 512, 54),
  text(520, 58, "Range of the runs"),
];

const heading = "Continuum's time or memory, as a ratio to what it is compared with. Shorter is better.";
// It paints its own background, since a page's theme need not be the system's.
const svg = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${bottom + 30}" role="img">
<title>${heading}</title>
<style>
text { font: 12px system-ui, sans-serif; fill: #1f2328 }
.heading { font-size: 15px; font-weight: 600 } .middle { text-anchor: middle }
.page { fill: #fff } .grid { stroke: #d8dee4 } .range, .target { stroke: #1f2328; fill: none } .target { stroke-width: 3 }
.met { fill: #4493f8 } .missed { fill: #e8801a } .plain { fill: #8c959f }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .page { fill: #0d1117 } .grid { stroke: #30363d } .range, .target { stroke: #e6edf3 }
}
</style>
<rect width="100%" height="100%" class="page"/>
${[text(16, 28, heading, "heading"), ...key, ...axis, ...rows].join("\n")}
</svg>
`;
writeFileSync(output, svg);
