// Saves CPU in the tests' Azurite, and changes none of its answers: node --require quick_azurite.cjs RUNNER AZURITE_JS
"use strict";
const { createRequire } = require("module");

const load = createRequire(process.argv[2]);

// Telemetry and the SQL stores are never used, and take much of the time to start.
const sql = ["./blob/persistence/SqlBlobMetadataStore", "./common/persistence/SqlExtentMetadataStore"];
for (const unused of ["applicationinsights", ...sql]) {
  require.cache[load.resolve(unused)] = { loaded: true, exports: {} };
}

// Each request has every operation's URI template parsed and matched again.
for (const service of ["blob", "queue", "table"]) {
  const utils = load(`./${service}/generated/utils/utils`);
  const [matches, known] = [utils.isURITemplateMatch, new Map()];
  utils.isURITemplateMatch = (url, template) => {
    const key = `${template} ${url}`;
    if (known.size > 10000) known.clear();
    if (!known.has(key)) known.set(key, matches(url, template));
    return known.get(key);
  };
}
