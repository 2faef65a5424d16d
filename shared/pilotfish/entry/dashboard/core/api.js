// Requests to the API, with a token of `serve` or the key of an app in Azure.

import { problemInWords } from "./wording.js";

const ROOT = new URL("../../", import.meta.url);
const KEY = "pilotfish-key";
const PATIENCE_MS = 45_000; // a cold start may take 30 s
const MOST_FILE_BYTES = 750_000; // in base64, it must fit a request of 1 MiB
const WRITE_PATIENCE_MS = 230_000; // as long as Azure waits

/** Its status is 0 when no answer came. A problem is a text, or has a `message`, a `field` and a `place`. */
export class ApiError extends Error {
  constructor(status, problems) {
    const details = problems.map((problem) => (problem.message ? problem : { message: problem }));
    const texts = details.map(problemInWords);
    super(texts.join("\n"));
    Object.assign(this, { status, details, problems: texts });
  }
}

/** Of any error. */
export const detailsOf = (error) => error.details ?? [{ message: error.message }];

// A browser that blocks storage throws on any use of it. The key then lasts until the page is reloaded.
function stored(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}

let key = stored((storage) => storage.getItem(KEY));

let wantsToken = false;
let signingIn;

export const hasKey = () => Boolean(key);
export const isToken = (text) => /^pf_[\w-]{43}$/.test(text);
export const hasToken = () => isToken(key ?? "");
/** What the app called it, when it last refused a request. */
export const keyName = () => (wantsToken ? "token" : "key");

export function forgetKey() {
  key = null;
  stored((storage) => storage.removeItem(KEY));
}

export function useKey(given) {
  key = given.replace(/[^!-~]|"/g, ""); // what comes along with a paste cannot go in a header
  stored((storage) => storage.setItem(KEY, key));
}

/** For the first token, or with "" after the last. The server changes what it asks for before this tab knows. */
export function signInWith(promised) {
  const done = promised.then(useKey);
  signingIn = done.catch(() => {});
  return done;
}

export async function request(method, path, query = {}, body = undefined) {
  const url = new URL(path, ROOT);
  for (const [name, value] of Object.entries(query)) if (value) url.searchParams.set(name, value);
  const sentKey = key;
  const isFile = body instanceof Blob;
  const headers = {
    ...(key && (isToken(key) ? { authorization: `Bearer ${key}` } : { "x-functions-key": key })),
    ...(body && { "content-type": isFile ? "application/octet-stream" : "application/json" }),
  };
  const signal = AbortSignal.timeout(method === "GET" ? PATIENCE_MS : WRITE_PATIENCE_MS);
  const options = { method, headers, body: isFile ? body : JSON.stringify(body), signal };
  const response = await fetch(url, options).catch(cutOff);
  if (response.ok) return response;
  if (response.status === 401) {
    if (method === "GET") await signingIn;
    if (key !== null && key !== sentKey) return request(method, path, query, body);
    wantsToken = /^Bearer/i.test(response.headers.get("www-authenticate"));
  }
  const answer = await response.json().catch(() => ({}));
  const fallback = response.status === 401 ? "the key was refused" : `the app answered ${response.status}`;
  throw new ApiError(response.status, answer.details ?? [answer.error ?? fallback]);
}

export const send = async (...given) => (await request(...given)).json().catch(cutOff);
export const get = (path, query) => send("GET", path, query);
export const post = (path, body) => send("POST", path, {}, body);

/** For what a page may or may not have. */
export const orNothing = (asked) =>
  asked.catch((error) => {
    if (error.status !== 404) throw error;
    return null;
  });

/** A link could not carry the key. */
export async function download(path, query) {
  const response = await request("GET", path, query);
  const [, name] = /filename="(.+)"/.exec(response.headers.get("content-disposition"));
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export async function base64Of(file) {
  if (file.size > MOST_FILE_BYTES) {
    throw new ApiError(413, [`${file.name} is over 750 kB: split it into smaller files`]);
  }
  return btoa(Array.from(new Uint8Array(await file.arrayBuffer()), (byte) => String.fromCharCode(byte)).join(""));
}

function cutOff() {
  throw new ApiError(0, ["the app does not answer"]);
}
