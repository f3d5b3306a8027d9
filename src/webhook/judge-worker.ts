import { parentPort } from 'node:worker_threads';
import { type Case, judge } from './judge.js';

parentPort?.on('message', (matter: Case) => {
  for (const judgement of judge(matter)) parentPort?.postMessage(judgement);
});
