// The Avro schemas of manifests and manifest lists in version 2 of Iceberg. Readers go by the ids, which its
// specification fixes. Optional fields that we never fill are left out.

function required(id: number, name: string, type: unknown): object {
  return { name, type, "field-id": id };
}

function optional(id: number, name: string, type: unknown): object {
  return { name, type: ["null", type], default: null, "field-id": id };
}

function record(name: string, fields: readonly object[]): object {
  return { type: "record", name, fields };
}

/** An Avro map has only text for keys, so a map from field ids is a list of pairs. */
function byFieldId(keyId: number, valueId: number, valueType: string): object {
  const pair = record(`k${keyId}_v${valueId}`, [required(keyId, "key", "int"), required(valueId, "value", valueType)]);
  return { type: "array", logicalType: "map", items: pair };
}

const dataFile = record("r2", [
  required(134, "content", "int"),
  required(100, "file_path", "string"),
  required(101, "file_format", "string"),
  required(102, "partition", record("r102", [])),
  required(103, "record_count", "long"),
  required(104, "file_size_in_bytes", "long"),
  optional(108, "column_sizes", byFieldId(117, 118, "long")),
  optional(109, "value_counts", byFieldId(119, 120, "long")),
  optional(110, "null_value_counts", byFieldId(121, 122, "long")),
  optional(125, "lower_bounds", byFieldId(126, 127, "bytes")),
  optional(128, "upper_bounds", byFieldId(129, 130, "bytes")),
  optional(143, "referenced_data_file", "string"),
]);

export const manifestEntrySchema = record("manifest_entry", [
  required(0, "status", "int"),
  optional(1, "snapshot_id", "long"),
  optional(3, "sequence_number", "long"),
  optional(4, "file_sequence_number", "long"),
  required(2, "data_file", dataFile),
]);

const partitionSummary = record("r508", [required(509, "contains_null", "boolean")]);

export const manifestFileSchema = record("manifest_file", [
  required(500, "manifest_path", "string"),
  required(501, "manifest_length", "long"),
  required(502, "partition_spec_id", "int"),
  required(517, "content", "int"),
  required(515, "sequence_number", "long"),
  required(516, "min_sequence_number", "long"),
  required(503, "added_snapshot_id", "long"),
  required(504, "added_files_count", "int"),
  required(505, "existing_files_count", "int"),
  required(506, "deleted_files_count", "int"),
  required(512, "added_rows_count", "long"),
  required(513, "existing_rows_count", "long"),
  required(514, "deleted_rows_count", "long"),
  optional(507, "partitions", { type: "array", items: partitionSummary, "element-id": 508 }),
]);

/** The ids of the two columns of a file of position deletes. */
export const deleteFieldIds = { file_path: 2147483546, pos: 2147483545 };
