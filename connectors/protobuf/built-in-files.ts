import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import type { SchemaSource } from "../schema-registry/message-schema.ts";

// A schema may import these files without a reference, since every registry has them. Those that protobufjs doesn't ship
// as text are declared here, by their fields' numbers and types.

const wrappers = {
  Double: "double",
  Float: "float",
  Int64: "int64",
  UInt64: "uint64",
  Int32: "int32",
  UInt32: "uint32",
};
const wrapperMessages = Object.entries({ ...wrappers, Bool: "bool", String: "string", Bytes: "bytes" })
  .map(([name, type]) => `message ${name}Value { ${type} value = 1; }`)
  .join("\n");

function numbered(name: string, values: string): string {
  return `enum ${name} { ${values
    .split(" ")
    .map((value, number) => `${value} = ${number};`)
    .join(" ")} }`;
}

/** By each file's path, whose folder is its package. */
const declarations = new Map(
  Object.entries({
    "google/protobuf/any.proto": "message Any { string type_url = 1; bytes value = 2; }",
    "google/protobuf/duration.proto": "message Duration { int64 seconds = 1; int32 nanos = 2; }",
    "google/protobuf/empty.proto": "message Empty {}",
    "google/protobuf/field_mask.proto": "message FieldMask { repeated string paths = 1; }",
    "google/protobuf/struct.proto": `message Struct { map<string, Value> fields = 1; }
      message ListValue { repeated Value values = 1; }
      enum NullValue { NULL_VALUE = 0; }
      message Value { oneof kind { NullValue null_value = 1; double number_value = 2; string string_value = 3;
        bool bool_value = 4; Struct struct_value = 5; ListValue list_value = 6; } }`,
    "google/protobuf/timestamp.proto": "message Timestamp { int64 seconds = 1; int32 nanos = 2; }",
    "google/protobuf/wrappers.proto": wrapperMessages,
    "confluent/meta.proto":
      "message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; }",
    "confluent/type/decimal.proto": "message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }",
    // Confluent's clients for Go and JavaScript give it this path.
    "confluent/types/decimal.proto": 'import "confluent/type/decimal.proto";',
    "google/type/calendar_period.proto": numbered(
      "CalendarPeriod",
      "CALENDAR_PERIOD_UNSPECIFIED DAY WEEK FORTNIGHT MONTH QUARTER HALF YEAR",
    ),
    "google/type/color.proto": `import "google/protobuf/wrappers.proto";
      message Color { float red = 1; float green = 2; float blue = 3; google.protobuf.FloatValue alpha = 4; }`,
    "google/type/date.proto": "message Date { int32 year = 1; int32 month = 2; int32 day = 3; }",
    "google/type/datetime.proto": `import "google/protobuf/duration.proto";
      message TimeZone { string id = 1; string version = 2; }
      message DateTime { int32 year = 1; int32 month = 2; int32 day = 3; int32 hours = 4; int32 minutes = 5;
        int32 seconds = 6; int32 nanos = 7;
        oneof time_offset { google.protobuf.Duration utc_offset = 8; TimeZone time_zone = 9; } }`,
    "google/type/dayofweek.proto": numbered(
      "DayOfWeek",
      "DAY_OF_WEEK_UNSPECIFIED MONDAY TUESDAY WEDNESDAY THURSDAY FRIDAY SATURDAY SUNDAY",
    ),
    "google/type/decimal.proto": "message Decimal { string value = 1; }",
    "google/type/expr.proto":
      "message Expr { string expression = 1; string title = 2; string description = 3; string location = 4; }",
    "google/type/fraction.proto": "message Fraction { int64 numerator = 1; int64 denominator = 2; }",
    "google/type/interval.proto": `import "google/protobuf/timestamp.proto";
      message Interval { google.protobuf.Timestamp start_time = 1; google.protobuf.Timestamp end_time = 2; }`,
    "google/type/latlng.proto": "message LatLng { double latitude = 1; double longitude = 2; }",
    "google/type/localized_text.proto": "message LocalizedText { string text = 1; string language_code = 2; }",
    "google/type/money.proto": "message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }",
    "google/type/month.proto": numbered(
      "Month",
      "MONTH_UNSPECIFIED JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER",
    ),
    "google/type/phone_number.proto": `message PhoneNumber {
      message ShortCode { string region_code = 1; string number = 2; }
      oneof kind { string e164_number = 1; ShortCode short_code = 2; } string extension = 3; }`,
    "google/type/postal_address.proto": `message PostalAddress { int32 revision = 1; string region_code = 2;
      string language_code = 3; string postal_code = 4; string sorting_code = 5; string administrative_area = 6;
      string locality = 7; string sublocality = 8; repeated string address_lines = 9; repeated string recipients = 10;
      string organization = 11; }`,
    "google/type/quaternion.proto": "message Quaternion { double x = 1; double y = 2; double z = 3; double w = 4; }",
    "google/type/timeofday.proto":
      "message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; }",
  }),
);

const shipped = /^google\/protobuf\/(?:api|descriptor|source_context|type)\.proto$/;

export function builtInFile(path: string): SchemaSource | undefined {
  const name = `the built-in ${path}`;
  if (shipped.test(path))
    return { name, text: readFileSync(createRequire(import.meta.url).resolve(`protobufjs/${path}`), "utf8") };
  const declared = declarations.get(path);
  const inPackage = path.split("/").slice(0, -1).join(".");
  return declared === undefined ? undefined : { name, text: `syntax = "proto3"; package ${inPackage}; ${declared}` };
}
