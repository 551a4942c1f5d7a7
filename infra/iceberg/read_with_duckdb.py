from importlib.resources import files
from itertools import count
from urllib.parse import urlparse

import duckdb
from answers import answer_each, plain_rows


def quote(text):
    return "'" + text.replace("'", "''") + "'"


def ident(name):
    return '"' + name.replace('"', '""') + '"'


def connect(s3):
    db = duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})
    for name in ["httpfs", "avro", "iceberg"]:
        folder = files(f"duckdb_extension_{name}") / "extensions" / f"v{duckdb.__version__}"
        db.execute(f"LOAD {quote(str(folder / f'{name}.duckdb_extension'))}")
    db.execute("SET TimeZone = 'UTC'")
    endpoint = urlparse(s3["endpoint"])
    db.execute(
        f"""CREATE SECRET (TYPE s3, URL_STYLE 'path', USE_SSL {endpoint.scheme == "https"},
            ENDPOINT {quote(endpoint.netloc)}, REGION {quote(s3["region"])},
            KEY_ID {quote(s3["credentials"]["accessKeyId"])}, SECRET {quote(s3["credentials"]["secretAccessKey"])})"""
    )
    return db


def reader_for(s3):
    db = connect(s3)
    numbers = count()

    def attach(rest):
        name = f"rest_{next(numbers)}"
        login = f"TOKEN {quote(rest['token'])}" if "token" in rest else "AUTHORIZATION_TYPE 'none'"
        db.execute(
            f"ATTACH '' AS {name} (TYPE iceberg, ENDPOINT {quote(rest['uri'])}, {login}, ACCESS_DELEGATION_MODE 'none')"
        )
        return name

    def source(read):
        snapshot = read.get("snapshotId")
        if "metadataLocation" in read:
            option = f", snapshot_from_id = {int(snapshot)}" if snapshot else ""
            return f"iceberg_scan({quote(read['metadataLocation'])}{option})"
        table = f"{attach(read['rest'])}.{ident(read['namespace'])}.{ident(read['table'])}"
        return f"{table} AT (VERSION => {int(snapshot)})" if snapshot else table

    def answer(read):
        rows = db.execute(f"SELECT * FROM {source(read)} WHERE {read.get('filter', 'true')}")
        return {"rows": plain_rows(rows.to_arrow_table())}

    return answer


answer_each(reader_for)
