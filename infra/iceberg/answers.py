"""What the Python engines share: a request in one JSON file, and the answers in another."""

import base64
import datetime
import decimal
import json
import math
import sys
import uuid

import pyarrow as pa


def answer_each(reader_for):
    """`reader_for(s3)` gives a function from one read to its answer."""
    with open(sys.argv[1], encoding="utf-8") as file:
        request = json.load(file)
    read = reader_for(request["s3"])
    answers = [read(each) for each in request["reads"]]
    with open(sys.argv[2], "w", encoding="utf-8") as file:
        json.dump(answers, file)


def plain_rows(table):
    row = pa.struct(list(table.schema))
    return [plain(values, row) for values in table.to_pylist()]


def plain(value, kind):
    """Spells a value as SparkIceberg.java does."""
    if value is None:
        return None
    if pa.types.is_struct(kind):
        return {field.name: plain(value[field.name], field.type) for field in kind}
    if pa.types.is_map(kind):
        return {str(plain(key, kind.key_type)): plain(item, kind.item_type) for key, item in value}
    if isinstance(value, list):
        return [plain(item, kind.value_type) for item in value]
    if isinstance(value, datetime.datetime):
        utc = value.astimezone(datetime.timezone.utc) if value.tzinfo else value
        return utc.replace(tzinfo=None).isoformat(timespec="milliseconds") + "Z"
    if isinstance(value, (datetime.date, datetime.time, uuid.UUID)):
        return str(value)
    if isinstance(value, decimal.Decimal):
        return format(value, "f")
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    if isinstance(value, int) and abs(value) >= 2**53:
        return str(value)
    return value
