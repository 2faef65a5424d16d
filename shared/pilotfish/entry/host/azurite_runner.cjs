// Runs Azurite until standard input ends: node azurite_runner.cjs AZURITE_JS [OPTION...]
//
// The system ends that input however the parent ends, so Azurite saves and stops even after a kill, and
// needs no signal on Windows.
"use strict";
const SIGNALS = ["SIGINT", "SIGTERM"];
const [script] = process.argv.splice(2, 1);
let closedServices = 0;
let stopping = false;

// Azurite tells that it has saved only in what it prints.
const print = console.log;
console.log = (...words) => {
  print(...words);
  if (/^Azurite \w+ service successfully closed/.test(String(words[0])) && ++closedServices === 3) process.exit(0);
};

function stop() {
  if (stopping) return;
  // Azurite listens for "message" once all three services are up.
  if (process.listenerCount("message") === 0) return setTimeout(stop, 10);
  stopping = true;
  process.emit("message", "shutdown");
}

process.stdin.on("end", stop).resume();
for (const signal of SIGNALS) process.on(signal, stop);
// Azurite would answer them too, and a second shutdown ends it before the first has saved.
const once = process.once;
process.once = (event, listener) => (SIGNALS.includes(event) ? process : once.call(process, event, listener));
require("./azurite_tuning.cjs")(script);
require(script);
