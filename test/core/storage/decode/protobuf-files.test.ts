import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { protobuf, t } from "continuum-pipeline";
import { expect, onTestFinished, test } from "vitest";
import { layoutOf } from "../../../../core/plan/table-spec.ts";
import { testProject } from "../../project.ts";
import { fixture, frame, hex } from "./protobuf-frames.ts";
import { events, outcomes, read, send } from "./reading.ts";

type Files = Record<string, string | Buffer>;

function writeFiles(root: string, files: Files): void {
  for (const [name, contents] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), contents);
  }
}

/** Opens the format for a column `id`, in a folder with these files. */
async function opened(files: Files, options = {}) {
  const root = mkdtempSync(join(tmpdir(), "continuum-proto-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  writeFiles(root, files);
  const format = protobuf({ file: "a.proto", message: "A", ...options });
  const stream = layoutOf(events({ id: t.int() }).spec);
  await format.open?.({ root, stream, notes: { once: (_, make) => make() } });
  return format;
}

const proto3 = (...lines: string[]): string => ['syntax = "proto3";', ...lines].join("\n");

test("messages are read by a file and its imports, with or without a registry's frame", async () => {
  const format = protobuf({ file: fixture("shop/v1/order.proto"), message: "Order", keyMessage: "OrderKey" });
  const { value } = frame("full");
  const messages = [
    { value: value.subarray(7), key: hex("0807") },
    { value, key: frame("key").value },
    hex(""),
    hex("0a"),
  ];
  const columns = {
    name: t.string().from("buyer", "displayName").nullable(),
    key: t.int().fromKey("orderId").nullable(),
  };
  expect(await read(columns, messages, { format })).toEqual([
    { name: "Zoë", key: 7 },
    { name: "Zoë", key: 7 },
    { name: null, key: null },
    "The value can't be read as shop.v1.Order: it ends too soon, or a length in it is wrong.",
  ]);
});

test("history is decoded again when a file beside the config changes, and for an added column", async () => {
  const project = await testProject({ streams: [events({})] });
  const format = protobuf({ file: "protos/a.proto", message: "A" });
  const stream = events({ kind: t.string() }, { format });
  const runWith = async (streams: (typeof stream)[], kinds: string) => {
    writeFiles(project.root, {
      "protos/a.proto": proto3(`enum K { ${kinds} } message A { K kind = 1; int32 n = 2; }`),
    });
    await project.closeAll();
    project.app = await project.another({ streams });
    await project.run();
    await project.app.archive();
    return outcomes(project, 1);
  };
  await send(project, [hex("08011005")]);
  expect(await runWith([stream], "OLD = 0;")).toEqual([{ kind: "1" }]);
  expect(await runWith([stream], "OLD = 0; NEW = 1;")).toEqual([{ kind: "NEW" }]);
  const wider = events({ kind: t.string(), n: t.int() }, { format });
  expect(await runWith([wider], "OLD = 0; NEW = 1;")).toEqual([{ kind: "NEW", n: 5 }]);
});

test("how a file was saved, its comments and its unused parts change nothing", async () => {
  const text = proto3("// Größe", "message A {", "  int32 id = 1; // a comment", "}");
  const utf16 = Buffer.from(`\ufeff${text}`, "utf16le");
  const saved = [
    `\ufeff${text}`,
    text.replaceAll("\n", "\r\n"),
    text.replaceAll("\n", "\r"),
    Buffer.from(text, "latin1"),
    utf16,
    Buffer.from(utf16).swap16(),
    proto3(
      'import "buf/validate/validate.proto";',
      "message Other {}",
      "message A { int32 id = 1 [(buf.validate.field).required = true]; }",
    ),
  ];
  const { identity } = await opened({ "a.proto": text });
  for (const contents of saved) expect((await opened({ "a.proto": contents })).identity).toBe(identity);
  expect((await opened({ "a.proto": text.replace("int32", "sint32") })).identity).not.toBe(identity);
});

test("imports are found beside a file, above it and in importPaths, and each is read once", async () => {
  const files = {
    "p/x/a.proto": proto3(
      'import "b.proto"; import "x/b.proto"; import "c.proto";',
      "message A { int32 id = 1; B b = 2; C c = 3; }",
    ),
    "p/x/b.proto": proto3('import "x/a.proto";', "message B { A a = 1; }"),
    "vendor/c.proto": readFileSync(fixture("legacy.proto"), "utf8").replace("Reading", "C"),
  };
  const format = await opened(files, { file: "p/x/a.proto", importPaths: ["vendor"] });
  const results = await format.decode([{ key: null, headers: [], value: hex("12040a020803") }], { readsKey: false });
  expect(results).toEqual([{ json: '{"id":0,"b":{"a":{"id":3}}}' }]);
});

test.for<[string, Files, RegExp]>([
  ["no file", {}, /There is no file at .*a\.proto.*config's folder/s],
  [
    "a bad token",
    { "a.proto": proto3("message A {", "int32 id 1;", "}") },
    /a\.proto, line 3: illegal token '1'.*protoc/s,
  ],
  ["an open brace", { "a.proto": proto3("message A {") }, /a\.proto, line 2: it ends too soon/],
  [
    "a number used twice",
    { "a.proto": proto3("message A {", "int32 id = 1;", "int32 b = 1;", "}") },
    /line 4: duplicate id 1/,
  ],
  [
    "an unknown type",
    { "a.proto": proto3("// int id", "message A {", "int id = 1;", "}") },
    /line 4: .*unknown type "int"/,
  ],
  [
    "a missing import",
    { "a.proto": proto3('import "b.proto";') },
    /line 2: the import "b.proto" is not found.*importPaths/s,
  ],
  ["a bad import", { "a.proto": proto3('import "b.proto";'), "b.proto": "\n\nnonsense" }, /b\.proto, line 3/],
  ["a compiled file", { "a.proto": hex("0a00ff") }, /not UTF-8 text/],
  [
    "no such message",
    { "a.proto": proto3("package p; message B { message C {} }") },
    /no message called "A".*p\.B, p\.B\.C/s,
  ],
  [
    "two such messages",
    { "a.proto": proto3("message B { message A {} } message C { message A {} }") },
    /several.*B\.A, C\.A/s,
  ],
  ["no such field", { "a.proto": proto3("message A { int32 key = 1; }") }, /"id", and A has none.*fields are: key/s],
])("%s is refused with its place and the remedy", async ([, files, message]) => {
  await expect(opened(files)).rejects.toMatchObject({ kind: "invalid", message: expect.stringMatching(message) });
});

test("options that name no one schema are refused", () => {
  expect(() => protobuf({})).toThrow(/either a registry or a file/);
  expect(() => protobuf({ file: "a.proto", message: "A", registry: { url: "http://127.0.0.1" } })).toThrow(/either/);
  expect(() => protobuf({ file: "a.proto" })).toThrow(/"message": expected the name of a message/);
});
