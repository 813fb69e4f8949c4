// Node's end of hosts.py.

import { pathToFileURL } from "node:url";
import { perform } from "./helpers.js";

const pumice = await import(pathToFileURL(process.argv[2]));
let unread = "";
for await (const chunk of process.stdin.setEncoding("utf8")) {
    unread += chunk;
    if (!unread.endsWith("\0")) continue;
    process.stdout.write(`${await perform(pumice, unread.slice(0, -1))}\0`);
    unread = "";
}
