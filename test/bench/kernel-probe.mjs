// Prints each value that a sysctl takes, and when it was read, by the monotonic clock that all processes share.
import { openSync, readFileSync, watch } from 'node:fs';

const path = process.argv[2];
// The kernel forgets an unopened file of /proc, and a watch on it then hears nothing.
openSync(path, 'r');
watch(path, () => console.log(`${readFileSync(path, 'utf8').trim()} ${process.hrtime.bigint()}`));
console.log('ready');
