// Lets Azurite 3.35 and 3.37 hold a crawl: lookups that do not scan, and saves that are whole at any size.
// Its answers stay the same, and so does its files' JSON.
"use strict";
const fs = require("fs");
const { createRequire } = require("module");
const { setTimeout: sleep } = require("timers/promises");

const SAVE_EVERY_MS = 5000;
const SAVE_SHARE = 0.1; // of the time, which spaces out the saves of a large store
const ROWS_A_LINE = 100;

// The replacement gets a function that makes the original call, and then that call's arguments.
function wrap(owner, name, replacement) {
  const original = owner[name];
  if (!original) throw new Error(`this Azurite has no ${name}`);
  owner[name] = function (...given) {
    return replacement.call(this, () => original.apply(this, given), ...given);
  };
}

// One partition's rows, by key and in the order of their keys.
class Partition {
  constructor(rows = []) {
    this.rows = new Map(rows.map((row) => [row.RowKey, row]));
    this.keys = [...this.rows.keys()].sort();
    this.removals = 0;
  }

  position(key) {
    let [low, high] = [0, this.keys.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.keys[middle] < key) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  set(row) {
    if (!this.rows.has(row.RowKey)) this.keys.splice(this.position(row.RowKey), 0, row.RowKey);
    this.rows.set(row.RowKey, row);
  }

  // The key stays for a while, since Azurite replaces a row by removing and adding it.
  remove(key) {
    this.rows.set(key, null);
    if (++this.removals * 4 < this.keys.length) return;
    for (const each of this.keys) if (!this.rows.get(each)) this.rows.delete(each);
    this.keys = this.keys.filter((each) => this.rows.has(each));
    this.removals = 0;
  }
}

// Loki renumbers its indices at each removal, and Azurite's queries use none of them: they scan and sort.
function indexTables(load, Loki) {
  const Store = load("./table/persistence/LokiTableMetadataStore").default;
  const filters = load("./table/persistence/LokiTableStoreQueryGenerator").default;
  const parse = load("./table/persistence/QueryInterpreter/QueryParser").default;
  const tables = new WeakMap();

  function partition(table, name, create = false) {
    const partitions = tables.get(table);
    if (create && !partitions.has(name)) partitions.set(name, new Partition());
    return partitions.get(name) ?? new Partition();
  }

  wrap(Store.prototype, "getEntityCollection", (original) => {
    const table = original();
    if (tables.has(table)) return table;
    const groups = new Map();
    for (const row of table.data) {
      if (!groups.has(row.PartitionKey)) groups.set(row.PartitionKey, []);
      groups.get(row.PartitionKey).push(row);
    }
    tables.set(table, new Map([...groups].map(([name, rows]) => [name, new Partition(rows)])));
    table.binaryIndices = {};
    return table;
  });
  for (const method of ["add", "update", "remove"]) {
    wrap(Loki.Collection.prototype, method, function (original, row) {
      const done = original();
      if (done && tables.has(this)) {
        const rows = partition(this, row.PartitionKey, true);
        method === "remove" ? rows.remove(row.RowKey) : rows.set(row);
      }
      return done;
    });
  }
  wrap(Loki.Collection.prototype, "findOne", function (original, query) {
    if (!tables.has(this)) return original();
    return partition(this, query.PartitionKey).rows.get(query.RowKey) ?? null;
  });

  // The bounds only narrow the search: Azurite's own filter still judges each row.
  function bounds(node, found = {}) {
    const [key, value] = [node.left?.identifier, node.right?.value];
    if (node.name === "and") return bounds(node.right, bounds(node.left, found));
    if (node.right?.name !== "constant" || typeof value !== "string") return found;
    if (key === "PartitionKey" && node.name === "eq") found.name = value;
    if (key === "RowKey" && ["eq", "ge", "gt"].includes(node.name)) found.first = value;
    if (key === "RowKey" && ["eq", "le", "lt"].includes(node.name)) found.last = value;
    return found;
  }

  wrap(Store.prototype, "queryTableEntities", async function (original, ...given) {
    const [context, account, table, query, ...token] = given;
    const collection = this.getEntityCollection(account, table, context);
    const matches = filters.generateQueryForPersistenceLayer(query, context);
    const { name, first = "", last } = query.filter ? bounds(parse(query.filter)) : {};
    const [nextName, nextKey] = token.map(this.decodeContinuationHeader);
    if (name === undefined || ((nextName ?? nextKey) !== undefined && nextName !== name)) return original();
    const rows = partition(collection, name);
    const most = this.getMaxResultsOption(query);
    const found = [];
    let at = rows.position(nextKey > first ? nextKey : first);
    for (; at < rows.keys.length && found.length <= most && !(rows.keys[at] > last); at++) {
      const row = rows.rows.get(rows.keys[at]);
      if (row && matches(row)) found.push(row);
    }
    const following = this.adjustQueryResultforTop(found, most);
    return [found, following.nextPartitionKeyResponse, following.nextRowKeyResponse];
  });
}

function indexBlobs(load, Loki) {
  // The garbage collector lists all blobs in pages, and each page would scan and sort them anew.
  const store = load("./blob/persistence/LokiBlobMetadataStore").default.prototype;
  const list = store.listAllBlobs;
  store.listAllBlobs = function (most = Infinity, ...others) {
    return list.call(this, most, ...others);
  };
  // Loki uses only the index of a query's first key, and Azurite names the account first.
  const findOne = Loki.Collection.prototype.findOne;
  Loki.Collection.prototype.findOne = function (query) {
    return findOne.call(this, this.name === "$BLOBS_COLLECTION$" ? { name: query.name, ...query } : query);
  };
}

// A save writes a whole file anew. All are taken at one moment and written in the order in which the
// services start, so that a saved row never names a blob that is not saved.
function saveTogether(Loki) {
  const stores = new Set();
  let writing = Promise.resolve();
  wrap(Loki.prototype, "autosaveEnable", function () {
    this.autosave = true;
    stores.add(this);
  });
  wrap(Loki.prototype, "close", function (original) {
    stores.delete(this);
    if (this.throttledSavePending) this.collections[0].dirty = true; // or Loki would not wait for that save
    original();
  });
  wrap(Loki.prototype, "saveDatabase", function (original, done) {
    const isNeeded = this.autosaveDirty() || this.throttledSavePending || this.throttledCallbacks.length > 0;
    return isNeeded ? original() : done?.(); // Azurite saves each store that it has just loaded
  });
  wrap(Loki.LokiFsAdapter.prototype, "saveDatabase", (original, path, lines, done) => {
    writing = writing
      .then(() => fs.promises.writeFile(`${path}~`, lines))
      .then(() => fs.promises.rename(`${path}~`, path))
      .then(done, done);
  });
  (async function keepSaving() {
    for (let took = 0; ; ) {
      await sleep(Math.max(SAVE_EVERY_MS, took / SAVE_SHARE), null, { ref: false });
      const began = performance.now();
      for (const store of [...stores].filter((each) => each.autosaveDirty())) {
        store.saveDatabase((error) => {
          if (!error) return;
          console.error(`Cannot save ${store.filename}, and will try again: ${error.message}`);
          store.collections[0].dirty = true;
        });
      }
      await writing;
      took = performance.now() - began;
    }
  })();
}

// Loki saves a store as one string, and Node's longest is 512 MB. This is the same JSON in lines:
// one that opens the store, and for each collection one that opens it and indented ones with its rows.
function saveInLines(Loki) {
  function opening(settings, list) {
    const others = JSON.stringify({ ...settings, [list]: undefined }, Loki.prototype.serializeReplacer);
    return `${others.slice(0, -1)},"${list}":[\n`;
  }
  function* lines(start, collections) {
    yield start;
    for (const [number, { start, rows }] of collections.entries()) {
      yield number ? `]},${start}` : start;
      for (let at = 0; at < rows.length; at += ROWS_A_LINE) {
        yield `\t${at ? "," : " "}${JSON.stringify(rows.slice(at, at + ROWS_A_LINE)).slice(1, -1)}\n`;
      }
    }
    yield collections.length ? "]}]}" : "]}";
  }
  // Requests are served between the lines. A row's values are never changed in place, but Loki takes
  // the id off one that it removes, so a shallow copy keeps this moment.
  wrap(Loki.prototype, "serialize", function () {
    const collections = this.collections.map((collection) => ({
      start: opening({ ...collection, idIndex: null }, "data"),
      rows: collection.data.map((row) => ({ ...row })),
    }));
    return lines(opening(this, "collections"), collections);
  });

  // A file that Loki itself saved is a frame of one line.
  function read(file) {
    const [frame, rowsOf] = [[], []];
    for (let start = 0, end; start < file.length; start = end) {
      end = file.indexOf("\n", start) + 1 || file.length;
      const line = file.toString("utf8", start, end);
      if (line.startsWith("\t")) (rowsOf[frame.length - 2] ??= []).push(...JSON.parse(`[${line.slice(2)}]`));
      else frame.push(line);
    }
    const store = JSON.parse(frame.join("") || "{}");
    rowsOf.forEach((rows, number) => (store.collections[number].data = rows));
    return store;
  }
  wrap(Loki.LokiFsAdapter.prototype, "loadDatabase", (original, path, done) => {
    fs.promises.readFile(path).then(read).then(done, done);
  });
}

module.exports = function tune(script) {
  const load = createRequire(script);
  const Loki = load("lokijs");
  indexTables(load, Loki);
  indexBlobs(load, Loki);
  saveTogether(Loki);
  saveInLines(Loki);
};
