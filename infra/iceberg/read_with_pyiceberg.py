from answers import answer_each, plain_rows
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.table import StaticTable


def reader_for(s3):
    properties = {
        "py-io-impl": "pyiceberg.io.pyarrow.PyArrowFileIO",
        "s3.endpoint": s3["endpoint"],
        "s3.region": s3["region"],
        "s3.resolve-region": "false",
        "s3.access-key-id": s3["credentials"]["accessKeyId"],
        "s3.secret-access-key": s3["credentials"]["secretAccessKey"],
    }

    def load(read):
        if "metadataLocation" in read:
            return StaticTable.from_metadata(read["metadataLocation"], properties)
        catalog = RestCatalog("rest", **read["rest"], **properties)
        return catalog.load_table((read["namespace"], read["table"]))

    def answer(read):
        snapshot = int(read["snapshotId"]) if "snapshotId" in read else None
        scan = load(read).scan(row_filter=read.get("filter", "true"), snapshot_id=snapshot)
        return {"rows": plain_rows(scan.to_arrow()), "plannedFiles": len(list(scan.plan_files()))}

    return answer


answer_each(reader_for)
