import { parentPort } from 'node:worker_threads';
import { readTuning } from '../../source/tuning.js';

parentPort?.on('message', (text: string) => parentPort?.postMessage(readTuning(text)));
