"""A whole storage account as JSON, read and written with the Azure SDKs alone, unless it is a data folder."""

import base64
from contextlib import closing
from datetime import datetime
from pathlib import Path

from azure.data.tables import EdmType, EntityProperty, TableServiceClient
from azure.storage.blob import BlobServiceClient, ContentSettings
from azure.storage.queue import QueueServiceClient

from pilotfish.storage.locations import open_account
from pilotfish.storage.tables import Write

_QUEUES = ("alerts", "crawl-one", "targets")  # an account cannot list its own


def dump(storage):
    return _dump_folder(storage) if isinstance(storage, Path) else _dump_azure(storage)


def load(storage, stored):
    (_load_folder if isinstance(storage, Path) else _load_azure)(storage, stored)


def _dump_azure(connection):
    tables = TableServiceClient.from_connection_string(connection)
    blobs = BlobServiceClient.from_connection_string(connection)
    queues = QueueServiceClient.from_connection_string(connection)
    return {
        "tables": {
            table.name: [
                {name: _tagged(value) for name, value in entity.items()}
                for entity in tables.get_table_client(table.name).list_entities()
            ]
            for table in tables.list_tables()
        },
        "containers": {
            container.name: {
                blob.name: [
                    blob.content_settings.content_type,
                    _tagged(blobs.get_blob_client(container.name, blob.name).download_blob().readall()),
                ]
                for blob in blobs.get_container_client(container.name).list_blobs()
            }
            for container in blobs.list_containers()
        },
        "queues": {
            queue.name: [message.content for message in queues.get_queue_client(queue.name).peek_messages(32)]
            for queue in queues.list_queues()
        },
    }


def _load_azure(connection, stored):
    with TableServiceClient.from_connection_string(connection) as tables:
        for name, entities in stored["tables"].items():
            table = tables.create_table(name)
            for entity in entities:
                table.create_entity({column: _untagged(value) for column, value in entity.items()})
    with BlobServiceClient.from_connection_string(connection) as service:
        for name, blobs in stored["containers"].items():
            container = service.create_container(name)
            for blob, (content_type, data) in blobs.items():
                container.upload_blob(blob, _untagged(data), content_settings=ContentSettings(content_type))
    with QueueServiceClient.from_connection_string(connection) as service:
        for name, messages in stored["queues"].items():
            queue = service.create_queue(name)
            for message in messages:
                queue.send_message(message)


def _dump_folder(folder):
    with closing(open_account(folder)) as account:
        blobs = account.blobs

        def blob(container, name):
            data, content_type = blobs.get_with_type(container, name)
            return [content_type, _tagged(data)]

        def entity(partition, row):
            return {"PartitionKey": partition, "RowKey": row.key} | {name: _tagged(row[name]) for name in row}

        return {
            "tables": {
                table: [entity(*each) for rows in account.scan(table, 1000) for each in rows]
                for table in account.table_names()
            },
            "containers": {
                container: {name: blob(container, name) for name in blobs.names(container, "", 5000)[0]}
                for container in blobs.containers()
            },
            "queues": {name: account.queues.peek(name) for name in _QUEUES},
        }


def _load_folder(folder, stored):
    with closing(open_account(folder)) as account:
        for name, entities in stored["tables"].items():
            account.table(name).create()
            for entity in entities:
                values = {column: _untagged(value) for column, value in entity.items()}
                rows = account.partition(name, values.pop("PartitionKey"))
                rows.write(Write("create", values.pop("RowKey"), values))
        for name, blobs in stored["containers"].items():
            account.blobs.create_container(name)
            for blob, (content_type, data) in blobs.items():
                account.blobs.put(name, blob, _untagged(data), content_type)
        for name, messages in stored["queues"].items():
            for message in messages:
                account.queues.send(name, message)


def _tagged(value):
    """Text, booleans and 32-bit integers stand as they are."""
    match value:
        case bytes():
            return {"Binary": base64.b64encode(value).decode()}
        case datetime():
            return {"DateTime": value.isoformat()}
        case float():
            return {"Double": value}
        case EntityProperty(number, EdmType.INT64):
            return {"Int64": number}
    return value


def _untagged(value):
    match value:
        case {"Binary": text}:
            return base64.b64decode(text)
        case {"DateTime": text}:
            return datetime.fromisoformat(text)
        case {"Double": number}:
            return float(number)
        case {"Int64": number}:
            return EntityProperty(number, EdmType.INT64)
    return value
